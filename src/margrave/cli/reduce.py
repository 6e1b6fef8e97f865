"""`margrave reduce`."""

import time
from pathlib import Path
from typing import Any

import click

from margrave.cli import methods, options, plotting
from margrave.cli.console import csv_cell, say, watched
from margrave.cli.methods import METHODS
from margrave.cli.startup import importing
from margrave.cli.train import describe, with_task_of
from margrave.io.options import Reading, Roles

_REDUCERS = [name for name, method in METHODS.items() if method.reducer]
_NAMED_FORMATS = {"csv", "tsv", "npz", "libsvm", "parquet", "arff", "gz", "xz", "bz2", "zst"}


@click.command(
    "reduce",
    epilog="""\b
Examples:
  margrave reduce a9a -o a9a.small
  margrave reduce people.csv --target income --method cure --size 0.1 -o few.csv""",
)
@click.argument("path", metavar="DATA", type=options.DATA)
@click.option("-o", "--output", required=True, type=options.OUTPUT, help="The file to write.")
@click.option("--method", type=click.Choice(_REDUCERS), default=_REDUCERS[0], show_default=True)
@click.option("--weights-output", type=options.OUTPUT, help="Write each row's weight here.")
@options.bundle(
    "settings",
    methods.given,
    methods.size_option,
    options.jobs_option,
    options.device_option,
    methods.seed_option,
    methods.set_option,
)
@options.role_options
@options.reading_options
@plotting.plot_option
@options.quiet_option
def command(
    path: str,
    output: str,
    method: str,
    weights_output: str | None,
    settings: dict[str, Any],
    roles: Roles,
    reading: Reading,
    plot: str | None,
    quiet: bool,
) -> None:
    """Write a smaller training set, for other tools.

    LIBSVM text and NPZ keep their format, and any table becomes CSV.
    """
    with importing():
        from margrave.io import reduced_file
        from margrave.io.files import replaced
        from margrave.io.training_set import read_training_set

    options.check_output(output, path)
    if weights_output:
        options.check_output(weights_output, path, output)
    plotting.check_plot(plot, path, output, weights_output)
    tell = (lambda *_: None) if quiet else say
    reducer = METHODS[method].build_reducer()
    methods.configure(reducer, {"verbose": watched() and not quiet} | settings)
    data = read_training_set(path, reading, with_task_of(method, roles), keep_original=True)
    format = data.format if data.format in ("libsvm", "npz") else "csv"
    if Path(output).suffix[1:].lower() in _NAMED_FORMATS - {format}:
        raise click.UsageError(
            f"the output will be plain {format.upper()}, unlike the name {output}"
        )
    tell(*describe(data))
    plotting.check_drawable(plot, data)

    started = time.perf_counter()
    reduced = reduced_file.Reduced.by(reducer, data)
    seconds = time.perf_counter() - started
    with replaced(output) as file:
        if format == "csv":
            for row in reduced_file.table_rows(data, reduced):
                file.write(",".join(map(csv_cell, row)).encode() + b"\n")
        else:
            reduced_file.write_arrays(file, data, reduced)
    if weights_output:
        with replaced(weights_output) as file:
            file.writelines(b"%r\n" % weight for weight in reduced.weights.tolist())
    elif format != "npz" and not roles.weight and (reduced.weights != 1).any():
        say("Note: the rows differ in weight, which --weights-output would write")
    counts = f"{len(reduced.kept):,} rows and made {reduced.made.shape[0]:,}"
    tell(f"Kept {counts} in {seconds:.2f} s", f"Saved {output}")
    if plot:
        plotting.save_plot(plotting.draw_reduction(reduced, data), plot)
        tell(f"Saved {plot}")
