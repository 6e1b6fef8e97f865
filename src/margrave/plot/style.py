"""What the pictures share: axes, colours that survive grey print, and users' words kept as text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe & Ito's colours for the colour-blind (their yellow darkened, to show on white).
COLOURS = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#000000", "#56B4E9", "#D55E00", "#F0C800"
MARKERS = "o^svDPX<>*pdh"
LINES = "-", "--", "-.", ":"


class Display:
    """A picture that `plot` draws, on the axes given or on new ones.

    Attributes
    ----------
    ax_ : Axes
    figure_ : Figure
    """

    def _begin(self, ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
        if ax is None:
            require_matplotlib()
            from matplotlib import pyplot

            _, ax = pyplot.subplots(figsize=size, layout="constrained")
        self.ax_: Axes = ax
        self.figure_: Any = ax.figure
        return ax


def require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise ImportError("pictures need matplotlib: pip install 'margrave[plot]'") from error


def series(number: int) -> dict[str, Any]:
    """A colour and a marker, either of which tells one series from the next."""
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def plain(label: object, longest: int = 40) -> str:
    """A label on one short line, in which matplotlib finds no formula."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    if len(text) > longest:
        text = text[: longest - 9] + "…" + text[-8:]
    return text.replace("$", r"\$")
