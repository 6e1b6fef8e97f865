"""`margrave predict`."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from margrave.cli import methods, options
from margrave.cli.console import csv_cell, emit, say, watched
from margrave.cli.startup import importing
from margrave.io.options import Reading
from margrave.io.words import listed

if TYPE_CHECKING:
    import numpy as np

    from margrave.io.new_rows import Batch, NewRows


@click.command(
    "predict",
    epilog="""\b
Examples:
  margrave predict income.model new.csv > predictions.csv
  margrave predict income.model new.csv --probabilities --keep id --output-header
  margrave predict adult.model a9a.t --metrics scores.json""",
)
@click.argument("model_path", metavar="MODEL", type=options.MODEL)
@click.argument("path", metavar="DATA", type=options.DATA_OR_FOLDER)
@click.option("--probabilities", is_flag=True, help="Add the probability of each class.")
@click.option("--decision-values", is_flag=True, help="Add the decision values.")
@click.option(
    "--keep", multiple=True, callback=options.commas, metavar="A,B", help="Add these input columns."
)
@click.option("--output-header", is_flag=True, help="Start with a row that names the columns.")
@click.option("--target", metavar="COLUMN", help="The true values. Default: as in training.")
@click.option("--metrics", type=options.OUTPUT, help="Write the scores here, as JSON.")
@options.jobs_option
@options.device_option
@options.reading_options
@options.quiet_option
def command(
    model_path: str,
    path: str,
    probabilities: bool,
    decision_values: bool,
    keep: tuple[str, ...],
    output_header: bool,
    target: str | None,
    metrics: str | None,
    n_jobs: int | None,
    device: str | None,
    reading: Reading,
    quiet: bool,
) -> None:
    """Write a prediction for each row of DATA to standard output.

    A table's columns are matched by name. If DATA holds the true values, the scores go to standard
    error.
    """
    with importing():
        from tqdm import tqdm

        from margrave.io.files import replaced
        from margrave.io.model_file import load
        from margrave.io.new_rows import NewRows
        from margrave.runtime.device import on_device

    if metrics:
        options.check_output(metrics, model_path, path)
    rows = NewRows(load(model_path))
    methods.configure(rows.estimator, {"n_jobs": n_jobs})
    if probabilities and not hasattr(rows.estimator, "predict_proba"):
        raise click.UsageError(
            "the model has no probabilities: train it with --probability, if its method has that"
        )
    if decision_values and not hasattr(rows.estimator, "decision_function"):
        raise click.UsageError("a regression has no decision values besides its predictions")

    started, run = time.perf_counter(), _Run(rows, probabilities, decision_values)
    bar = tqdm(unit=" rows", unit_scale=True, leave=False, disable=quiet or not watched())
    with bar, on_device(device or "cpu"):
        for batch in rows.read(path, reading, target, keep):
            columns = run.columns(batch)
            names = [name for name, _ in columns] + list(keep)
            if output_header and not run.count:
                emit(",".join(map(csv_cell, names)) + "\n")
            cells = [column for _, column in columns] + [map(csv_cell, k) for k in batch.kept]
            lines = map(",".join, zip(*cells, strict=True)) if cells[1:] else cells[0]
            with bar.external_write_mode():
                emit("\n".join(lines) + "\n")
            run.count += batch.X.shape[0]
            bar.update(batch.X.shape[0])

    say(*(f"Note: {note}" for note in rows.notes))
    if metrics:
        with replaced(metrics) as file:
            file.write(json.dumps(run.figures()).encode() + b"\n")
    if not quiet:
        say(f"Predicted {run.count:,} rows in {time.perf_counter() - started:.2f} s", *run.lines())
        if len(names) > 1 and not output_header:
            say(f"Columns: {listed(names)}")


class _Run:
    """The output's columns for each batch, and the scores so far."""

    def __init__(self, rows: NewRows, probabilities: bool, decision_values: bool) -> None:
        from margrave.cli.metrics import Confusion, Residuals

        self.rows, self.probabilities, self.decision_values = rows, probabilities, decision_values
        self.score = Residuals() if rows.task == "regress" else Confusion(rows.labels)
        self.count = self.outliers = 0

    def columns(self, batch: Batch) -> list[tuple[str, Iterable[str]]]:
        import numpy as np

        rows, words = self.rows, None
        predicted = batch.estimator.predict(batch.X)
        if rows.task == "regress":
            predicted = predicted * rows.target.scale + rows.target.centre
        else:
            order = np.argsort(rows.classes)
            predicted = order[np.searchsorted(rows.classes[order], predicted)]
            words = np.array(list(map(csv_cell, rows.labels)), object)[predicted].tolist()
            self.outliers += int((predicted == 0).sum())
        if batch.truth is not None and (known := ~np.isnan(batch.truth)).any():
            self.score.add(batch.truth[known], predicted[known])

        columns = [("prediction", words or _numbers(predicted))]
        if self.probabilities:
            columns += self._named("probability", batch.estimator.predict_proba(batch.X))
        if self.decision_values:
            columns += self._named("decision", batch.estimator.decision_function(batch.X))
        return columns

    def figures(self) -> dict[str, Any]:
        outliers = {"outliers": self.outliers} if self.rows.task == "one-class" else {}
        return {"rows": self.count, **outliers, **self.score.figures()}

    def lines(self) -> list[str]:
        if self.rows.task != "one-class":
            return self.score.lines()
        share = f"Outliers {self.outliers / self.count:.2%} ({self.outliers:,} of {self.count:,})"
        # Labels other than 1 and -1 say nothing about outliers.
        labelled = len(self.score.figures().get("confusion_matrix", ())) == 2
        return [share, *(self.score.lines() if labelled else ())]

    def _named(self, kind: str, values: np.ndarray) -> list[tuple[str, Iterable[str]]]:
        if values.ndim == 1:
            return [(kind, _numbers(values))]
        labels = self.rows.labels
        names = labels if len(labels) == values.shape[1] else range(1, values.shape[1] + 1)
        return [(f"{kind} {n}", _numbers(each)) for n, each in zip(names, values.T, strict=True)]


def _numbers(values: np.ndarray) -> Iterable[str]:
    return map(repr, values.tolist())
