"""The progress line of a verbose job."""

from collections.abc import Mapping


class Progress:
    """Phase, figures and elapsed time on one line of standard error, redrawn in place."""

    def __init__(self) -> None:
        from tqdm import tqdm

        class Line(tqdm):
            monitor_interval = 0  # its watchdog thread would outlive the job

        self._line = Line(bar_format="[{elapsed}] {desc}", miniters=0)
        self._phases: set[str] = set()

    def show(self, phase: str, figures: Mapping[str, float]) -> None:
        cells = (
            f"{name.replace('_', ' ')} {value:{'.3g' if isinstance(value, float) else ','}}"
            for name, value in figures.items()
        )
        self._line.set_description_str(", ".join([phase, *cells]), refresh=False)
        if phase in self._phases:
            self._line.update()  # redraws ten times a second at most
        else:
            self._phases.add(phase)
            self._line.refresh()

    def close(self) -> None:
        self._line.close()
