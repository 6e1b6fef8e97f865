"""`margrave demo`."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

import click

import margrave
from margrave.cli.console import aligned, say

if TYPE_CHECKING:
    import numpy as np

_TEST_ROWS = 5_000


@click.command("demo", epilog="\b\nExample:\n  margrave demo --rows 20000")
@click.option(
    "--rows", type=click.IntRange(100), default=40_000, show_default=True, help="To train on."
)
def command(rows: int) -> None:
    """Race scikit-learn's SVC on a generated problem."""
    from sklearn import datasets, svm

    X, y = datasets.make_classification(
        rows + _TEST_ROWS, n_informative=10, n_clusters_per_class=6, flip_y=0.03, random_state=0
    )
    X_train, y_train, X_test, y_test = X[:rows], y[:rows], X[rows:], y[rows:]
    say(f"Two overlapping classes: {rows:,} rows of {X.shape[1]} features. SVC's defaults.")
    # Compiling, or loading the compiled code, is no part of the race.
    margrave.SVC().fit(X_test, y_test).predict(X_test)

    table = [["", "fit", "predict", "accuracy", "support vectors", "gap"]]
    seconds = []
    for name, model in ("margrave", margrave.SVC()), ("scikit-learn", svm.SVC()):
        say(f"Training with {name} ...")
        started = time.perf_counter()
        model.fit(X_train, y_train)
        fitted = time.perf_counter()
        accuracy = model.score(X_test, y_test)
        seconds.append((fitted - started, time.perf_counter() - fitted))
        figures = (
            f"{accuracy:.2%}",
            f"{len(model.support_):,}",
            f"{_gap(model, X_train, y_train):.1e}",
        )
        table.append([name, *(f"{each:.2f} s" for each in seconds[-1]), *figures])
    fit, predict = (theirs / ours for ours, theirs in zip(*seconds, strict=True))
    click.echo("\n".join(aligned(table)))
    click.echo(f"margrave fitted {fit:.1f} and predicted {predict:.1f} times as fast.")


def _gap(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """The largest violation of the optimality conditions, measured alike for both models."""
    import numpy as np

    solution = model.support_vectors_, model.dual_coef_, model.intercept_
    copy = margrave.SVC.from_solution(
        *solution,
        classes=model.classes_,
        n_support=model.n_support_,
        gamma=1 / X.shape[1] / X.var(),
    )
    signs, coef = 2.0 * y - 1, np.zeros(len(y))
    coef[model.support_] = model.dual_coef_[0]
    residual = signs - copy.decision_function(X)
    can_rise, can_fall = coef < model.C * (signs > 0), coef > -model.C * (signs < 0)
    return max(0.0, float(residual[can_rise].max() - residual[can_fall].min()))
