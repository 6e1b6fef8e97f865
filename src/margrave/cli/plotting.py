"""The option `--plot`, and saving its picture."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from margrave.cli import options

_FORMATS = "png", "svg", "pdf"


def _prepare(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    """Refuse now, and not after the work, a picture that could not be made."""
    if path is None:
        return None
    if _format(path) not in _FORMATS:
        raise click.BadParameter(f"{path} must end in .{', .'.join(_FORMATS)}")
    from margrave.plot.style import require_matplotlib

    try:
        require_matplotlib()
    except ImportError as error:
        raise click.ClickException(str(error)) from error
    import matplotlib

    matplotlib.use("agg")  # needs no screen
    return path


plot_option = click.option(
    "--plot", type=options.OUTPUT, callback=_prepare, help="Save a picture: .png, .svg or .pdf."
)


def check_plot(path: str | None, *others: str | None) -> None:
    """Refuse a picture that cannot be written, or that would replace the command's other files."""
    if path is not None:
        options.check_output(path, *filter(None, others))


def save_plot(display: Any, path: str) -> None:
    """Write a drawn display's figure, all or nothing, and close it."""
    from matplotlib import pyplot

    from margrave.io.files import replaced

    with replaced(path) as file:
        display.figure_.savefig(file, format=_format(path), dpi=150)
    pyplot.close(display.figure_)


def _format(path: str) -> str:
    return Path(path).suffix[1:].lower()
