"""`margrave svm-scale`."""

import click

from margrave.cli import options
from margrave.cli.console import emit, say
from margrave.cli.startup import importing


@click.command(
    "svm-scale",
    epilog="""\b
Examples:
  margrave svm-scale -s ranges train > train.scaled
  margrave svm-scale -r ranges test > test.scaled""",
)
@click.option("-l", "lower", default=-1.0, help="The features' lower limit. Default: -1.")
@click.option("-u", "upper", default=1.0, help="The features' upper limit. Default: 1.")
@click.option("-y", "y_limits", type=(float, float), help="Scale the target to these limits too.")
@click.option("-s", "save", type=options.OUTPUT, help="Save the ranges to this file.")
@click.option("-r", "restore", type=options.MODEL, help="Take the ranges from this file.")
@click.argument("path", metavar="DATA", type=options.DATA)
def command(
    lower: float,
    upper: float,
    y_limits: tuple[float, float] | None,
    save: str | None,
    restore: str | None,
    path: str,
) -> None:
    """Scale LIBSVM text, as LIBSVM's svm-scale does."""
    with importing():
        import numpy as np

        from margrave.io import libsvm_text
        from margrave.io.libsvm_ranges import Ranges

    if not all(-np.inf < low < high < np.inf for low, high in [(lower, upper), y_limits or (0, 1)]):
        raise click.UsageError("a lower limit must be below its upper limit, and both finite")
    if save and restore:
        raise click.UsageError("-r and -s cannot be used together")
    if save:
        options.check_output(save, path)
    lines = libsvm_text.read_file(path)
    ranges = Ranges.measure(lines, (lower, upper), y_limits)
    if restore:
        varying, ranges = ranges.indices, ranges.restored(restore)
        for index in np.setdiff1d(varying, ranges.indices):
            say(f"WARNING: feature index {index} has no range in {restore}, and is scaled to 0.")
    if save:
        ranges.save(save)
    entries = 0
    for y, X in ranges.scaled(lines):
        emit(libsvm_text.formatted(y[:, None], X, 0, "%.17g", "%g"))
        entries += X.nnz
    if entries > lines.X.nnz:
        say(f"WARNING: {lines.X.nnz} non-zeros became {entries}. With -l 0, zeros may stay zeros.")
