"""What `tune` and `compare` share: the score to go by, and the warnings of many fits."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from margrave.cli.console import say
from margrave.cli.methods import METHODS

if TYPE_CHECKING:
    from margrave.io.training_set import TrainingSet

SUPERVISED = [name for name, method in METHODS.items() if method.task != "one-class"]

_SCORES = {
    "classify": ["accuracy", "balanced_accuracy", "f1_macro", "roc_auc"],
    "regress": ["r2"],
}

scoring_option = click.option(
    "--scoring",
    type=click.Choice([name for names in _SCORES.values() for name in names]),
    help="Default: accuracy, or r2 for regression.",
)


def scoring_for(data: TrainingSet, scoring: str | None) -> str:
    """The name of a scikit-learn scorer that suits the data."""
    if data.task not in _SCORES:
        raise click.UsageError("held-out scores need a target, and --task one-class has none")
    if scoring not in (None, *_SCORES[data.task]):
        raise click.UsageError(f"--scoring {scoring} does not go with --task {data.task}")
    if scoring == "roc_auc" and len(data.classes()) != 2:
        raise click.UsageError("--scoring roc_auc needs exactly two classes")
    return scoring or _SCORES[data.task][0]


def show_once(caught: Iterable[warnings.WarningMessage]) -> None:
    """Show one warning from each place that gave any, as many fits say much the same."""
    from sklearn.exceptions import FitFailedWarning

    for each in {(each.filename, each.lineno): each for each in caught}.values():
        text = str(each.message).strip()
        if each.category is FitFailedWarning:  # whole tracebacks, of which the last line matters
            say(f"Warning: some candidates failed: {text.rpartition('Error: ')[2]}")
        elif "scores are non-finite" not in text:
            say(f"Warning: {text}")
