"""`margrave compare`."""

from __future__ import annotations

import math
import shlex
import time
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from margrave.cli import methods, options, train
from margrave.cli.console import aligned, emit, say
from margrave.cli.methods import METHODS
from margrave.cli.plotting import check_plot, plot_option, save_plot
from margrave.cli.startup import importing
from margrave.cli.trials import (
    SUPERVISED,
    scoring_for,
    scoring_option,
    show_once,
)
from margrave.io.options import Reading, Roles

if TYPE_CHECKING:
    from margrave.cli.contest import Entry

_FINISHING = 0.03  # of the budget, kept back to stop a method, draw and exit


@click.command(
    "compare",
    epilog="""\b
Examples:
  margrave compare people.csv --target income
  margrave compare big.npz --scale -C 10 --budget 300 --plot methods.png
  margrave compare big.npz --methods svc,local,rsvm""",
)
@click.argument("path", metavar="DATA", type=options.DATA_OR_FOLDER)
@click.option(
    "--budget",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=60,
    metavar="SECONDS",
    help="For the whole command. Default: 60.",
)
@click.option(
    "--methods",
    "asked",
    multiple=True,
    callback=options.commas,
    metavar="A,B",
    help=f"Some of {', '.join(SUPERVISED)}. Default: all that suit the target, but nu-svc.",
)
@scoring_option
@plot_option
@options.role_options
@train.class_weight_option
@methods.parameter_options
@options.reading_options
@options.quiet_option
def command(
    path: str,
    budget: float,
    asked: tuple[str, ...],
    scoring: str | None,
    plot: str | None,
    roles: Roles,
    class_weight: tuple[str, ...],
    settings: dict[str, Any],
    reading: Reading,
    quiet: bool,
) -> None:
    """Try every method within a time budget, and recommend one.

    Each is trained on the same rows and scored on the rest. An option such as --gamma goes to
    every method that has that parameter. The planes keep their own C, which is on another scale.
    """
    deadline = time.monotonic() + budget * (1 - _FINISHING)
    with importing():
        from margrave.cli import contest
        from margrave.io.training_set import read_training_set

    if unknown := [name for name in asked if name not in SUPERVISED]:
        raise click.UsageError(f"--methods {unknown[0]} is not one of {', '.join(SUPERVISED)}")
    if "max_time" in settings:
        raise click.UsageError("compare shares out the time itself: give --budget")
    check_plot(plot, path)
    for name in asked:
        roles = train.with_task_of(name, roles)
    tell = (lambda *_: None) if quiet else say
    data = read_training_set(path, reading, roles)
    scoring = scoring_for(data, scoring)
    if class_weight:
        settings["class_weight"] = train.class_weights(class_weight, data)
    names = [name for name in contest.ORDER if METHODS[name].task == data.task]
    names = [name for name in names if (name in asked if asked else name != "nu-svc")]
    taken = {name: _applicable(name, settings) for name in names}
    if unused := set(settings).difference(["random_state"], *taken.values()):
        raise click.UsageError(f"none of these methods takes {', '.join(sorted(unused))}")

    training, held_out = contest.divided(data, settings["random_state"])
    tell(*train.describe(data))
    tell(f"Training on {training.X.shape[0]:,} rows, and scoring on {held_out.X.shape[0]:,}")
    estimators = {name: methods.configure(METHODS[name].build(), taken[name]) for name in names}
    entries = contest.run(estimators, training, held_out, scoring, deadline, tell)
    show_once(warning for entry in entries for warning in entry.caught)
    entries.sort(key=lambda entry: math.inf if math.isnan(entry.score) else -entry.score)
    emit("\n".join([*_table(entries, scoring), ""]))

    if math.isnan(entries[0].score):
        raise click.ClickException(f"no method gave a model ({entries[0].remark})")
    if plot:
        _draw(entries, scoring, plot)
    best, reason = contest.recommended(entries, held_out.X.shape[0])
    line = _train_command(path, best, dropped=set(settings) - set(taken[best.name]))
    emit(f"\nRecommended: {best.name}, {reason}. To train it on all the rows:\n{line}\n")


def _applicable(method: str, settings: dict[str, Any]) -> dict[str, Any]:
    paths = METHODS[method].build().get_params()
    known = {*paths, *(path.rpartition("__")[2] for path in paths)}
    if "n_landmarks" in known:
        known -= {"C"}
    return {name: value for name, value in settings.items() if name in known}


def _table(entries: list[Entry], scoring: str) -> list[str]:
    rows = [["method", scoring, "fit (s)", "predict (s)", "rows kept", "support vectors"]]
    for each in entries:
        figures = each.score, each.fit_seconds, each.predict_seconds
        cells = map("{:.{}f}".format, figures, (4, 3, 3), strict=True)
        rows.append([each.name, *("-" if cell == "nan" else cell for cell in cells), *each.sizes])
    remarks = ["", *(each.remark for each in entries)]
    return [
        f"{line}  {remark}".rstrip() for line, remark in zip(aligned(rows), remarks, strict=True)
    ]


def _draw(entries: list[Entry], scoring: str, path: str) -> None:
    from margrave.plot import TradeOffDisplay

    display = TradeOffDisplay(
        [each.name for each in entries],
        [each.fit_seconds for each in entries],
        [each.score for each in entries],
        score_name=f"Held-out {scoring}",
        cut_short=[each.cut_short for each in entries],
    )
    save_plot(display.plot(), path)


def _train_command(path: str, entry: Entry, dropped: set[str]) -> str:
    """`margrave train` with those of the user's options that the method took."""
    context = click.get_current_context()
    words = ["margrave", "train", path, "-o", f"{entry.name}.model", "--method", entry.name]
    for option in train.command.params:
        name = str(option.name)
        is_given = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if is_given and name not in {"path", "plot", "quiet", *dropped}:
            words += _spelt(option, context.params[name], dropped)
    if entry.cut_short and "max_time" in METHODS[entry.name].build().get_params():
        words += ["--max-time", str(math.ceil(entry.fit_seconds))]
    return shlex.join(words)


def _spelt(option: Any, value: Any, dropped: set[str]) -> list[str]:
    if option.is_flag:
        return (option.opts if value else option.secondary_opts)[-1:]
    if isinstance(value, dict):
        value = tuple(f"{name}={each}" for name, each in value.items() if name not in dropped)
    values = value if isinstance(value, tuple) else [value]
    return [word for each in values for word in (option.opts[-1], str(each))]
