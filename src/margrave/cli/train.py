"""`margrave train`."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

import click

from margrave.cli import methods, options, plotting, workers
from margrave.cli.console import say, watched
from margrave.cli.methods import METHODS
from margrave.cli.startup import importing
from margrave.io.options import Reading, Roles
from margrave.io.words import UNKNOWN, listed, positions, printable

if TYPE_CHECKING:
    from margrave.io.training_set import TrainingSet

class_weight_option = click.option(
    "--class-weight", multiple=True, metavar="LABEL=WEIGHT|balanced", help="Multiply C for a class."
)


@click.command(
    "train",
    epilog="""\b
Examples:
  margrave train people.csv --target income -o income.model
  margrave train a9a.xz -o adult.model -C 1 --gamma 0.05
  margrave train big.npz -o big.model --method cure --refine 1
  margrave train big.npz -o big.model --max-time 60
  margrave train big.npz -o big.model --resume big.model
  margrave train folder/ --target y -o big.model --method local --workers 8""",
)
@click.argument("path", metavar="DATA", type=options.DATA_OR_FOLDER)
@click.option("-o", "--output", required=True, type=options.OUTPUT, help="The model to write.")
@click.option(
    "--method",
    type=click.Choice(list(METHODS)),
    metavar="NAME",
    help=f"One of {', '.join(METHODS)}. Default: svc or svr, by the target.",
)
@click.option("--resume", type=options.MODEL, help="Go on from this model, with its settings.")
@options.role_options
@class_weight_option
@methods.parameter_options
@options.reading_options
@plotting.plot_option
@options.quiet_option
@workers.on_a_cluster
def command(
    path: str,
    output: str,
    method: str | None,
    resume: str | None,
    roles: Roles,
    class_weight: tuple[str, ...],
    settings: dict[str, Any],
    reading: Reading,
    plot: str | None,
    quiet: bool,
) -> None:
    """Train a model on a table, NPZ or LIBSVM text.

    DATA may be CSV, TSV, Parquet, ARFF, NPZ or LIBSVM text, plain or compressed; a folder of
    Parquet files; or - for standard input. A table's preparation is stored in the model.
    """
    with importing():
        from margrave.io.model_file import save
        from margrave.io.training_set import read_training_set

    options.check_output(output, path)
    plotting.check_plot(plot, path, output, resume)
    if spread := workers.are_asked_for():
        workers.check_method(method)
        if plot:
            raise click.UsageError("--plot needs the rows here, so it does not go with a cluster")
    tell = (lambda *_: None) if quiet else say
    if resume:
        estimator, data = _resumed(resume, path, method, reading, roles, spread)
    else:
        data = read_training_set(path, reading, with_task_of(method, roles), spread=spread)
        estimator = METHODS[method or methods.default_method(data.task)].build()
    tell(*describe(data))
    if spread:
        data.X = workers.handed_out(estimator, data.X)
    plotting.check_drawable(plot, data)
    if class_weight:
        settings["class_weight"] = class_weights(class_weight, data)
    methods.configure(estimator, {"verbose": watched() and not quiet} | settings)

    started = time.perf_counter()
    data.fit(estimator)
    seconds = time.perf_counter() - started
    # These belong to this run, and not to whoever loads the model.
    methods.configure(estimator, {"verbose": False, "n_jobs": None})
    save(data.model(estimator), output)
    figures = "".join(f", {name} {value}" for name, value in fit_figures(estimator).items())
    tell(f"Trained {methods.method_name(estimator)} in {seconds:.2f} s{figures}", f"Saved {output}")
    if plot:
        plotting.save_plot(plotting.draw_model(estimator, data), plot)
        tell(f"Saved {plot}")


def with_task_of(method: str | None, roles: Roles) -> Roles:
    """The roles, with the task that the method implies."""
    if method is None:
        return roles
    if roles.task not in (None, METHODS[method].task):
        raise click.UsageError(f"--method {method} does not go with --task {roles.task}")
    return roles._replace(task=METHODS[method].task)


def describe(data: TrainingSet) -> list[str]:
    """What was read, how it was prepared, and what is to be learnt."""
    import numpy as np

    lines = ["Read {:,} rows of {:,} features".format(*data.X.shape)]
    lines += [f"  {note}" for note in data.notes]
    target = printable(data.target.name or "the target")
    if data.y is None:
        return [*lines, "Task: one-class, to tell outliers (-1) from rows like these (1)"]
    if data.task == "regress":
        return [*lines, f"Task: regress {target} (--task classify changes that)"]
    counts = zip(data.classes(), np.unique(data.y, return_counts=True)[1], strict=True)
    classes = listed(f"{label} ({count:,})" for label, count in counts)
    return [*lines, f"Task: classify {target} into {classes}"]


def fit_figures(estimator: Any) -> dict[str, str]:
    """The size and precision of a fitted model, as far as its method has them."""
    import numpy as np

    figures = {}
    for name in "C", "nu", "delta", "epsilon":
        if getattr(estimator, name, None) == "auto":
            figures[f"chosen {name}"] = f"{getattr(estimator, name + '_'):.3g}"
    if getattr(estimator, "landmarks_", None) is not None:
        figures["landmarks"] = f"{estimator.landmarks_.shape[0]:,}"
    if hasattr(estimator, "n_rows_"):
        figures["rows trained on"] = " then ".join(f"{rows:,}" for rows in estimator.n_rows_)
    if hasattr(estimator, "estimators_"):
        vectors = sum(len(cell.support_) for cell in estimator.estimators_ if cell is not None)
        figures |= {"cells": f"{len(estimator.estimators_):,}", "support vectors": f"{vectors:,}"}
    if hasattr(estimator, "support_"):
        figures["support vectors"] = f"{len(estimator.support_):,}"
    if np.isfinite(gap := getattr(estimator, "kkt_gap_", getattr(estimator, "gap_", np.nan))):
        figures["gap"] = f"{gap:.3g}"
    elif hasattr(estimator, "n_rows_"):
        figures["gap on its rows"] = f"{estimator.estimator_.kkt_gap_:.3g}"
    return figures


def _resumed(
    saved: str, path: str, method: str | None, reading: Reading, roles: Roles, spread: bool
) -> tuple[Any, TrainingSet]:
    from margrave.io.model_file import load
    from margrave.io.prepared_model import unwrapped
    from margrave.io.training_set import read_as_before

    model = load(saved)
    estimator, *_ = unwrapped(model)
    name = methods.method_name(estimator)
    if "warm_start" not in estimator.get_params(deep=False):
        raise click.UsageError(f"{saved} was trained by {name}, which cannot resume")
    if method not in (None, name):
        raise click.UsageError(f"{saved} was trained by {name}, not by {method}")
    estimator.set_params(warm_start=True, max_time=None)
    return estimator, read_as_before(path, reading, with_task_of(name, roles), model, spread)


def class_weights(items: tuple[str, ...], data: TrainingSet) -> str | dict[Any, float]:
    if items == ("balanced",):
        return "balanced"
    classes = data.classes() if data.task == "classify" else {}
    weights = {}
    for item in items:
        label, _, weight = item.rpartition("=")
        [position] = positions([label], list(classes))
        if position == UNKNOWN or type(methods.literal(weight)) not in (int, float):
            raise click.UsageError(
                f"--class-weight {item} is not LABEL=WEIGHT. The labels are: {listed(classes)}"
            )
        weights[list(classes.values())[position]] = float(weight)
    return weights
