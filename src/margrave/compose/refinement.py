"""Refinement: add the rows that violate the margin, and solve again from the last solution.

The loop holds only the rows that it trains on. The others are behind a `Scan`, wherever they are.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.kernels.nearest import rows_at
from margrave.reduce.base import stack
from margrave.runtime.arrays import Floats, Indices, Matrix
from margrave.runtime.job import report, time_left
from margrave.svm import SVC
from margrave.svm.one_against_one import least_margins

_ROUGH_TOL = 0.1  # good enough for a model whose only use is to find violators
_UNSETTLED_GAP = 1.0  # a round cut short this far from its optimum is worse than the one before
_BAND = 0.1  # rows this near the margin join too, as the next model may move it past them
_BATCH_VALUES = 2**22


class Rows(NamedTuple):
    """Training rows, with the numbers by which their scan knows them."""

    numbers: Indices
    X: Matrix
    y: NDArray[Any]
    weights: Floats

    def take(self, chosen: Indices) -> Rows:
        return Rows(*(each[chosen] for each in self))

    def joined(self, other: Rows) -> Rows:
        """Both sets of rows, in the order of their numbers."""
        both = Rows(*(stack([ours, theirs]) for ours, theirs in zip(self, other, strict=True)))
        return both.take(np.argsort(both.numbers, kind="stable"))


# Given a model and the numbers of the rows in hand: those of the others for which `is_wanted`,
# and their shortfalls.
Scan = Callable[[SVC, Indices], tuple[Rows, Floats]]


def refine(
    model: SVC, rows: Rows, scan: Scan, rounds: float, negligible: float, roughly: bool = True
) -> Iterator[Rows]:
    """Improve the fitted `model` in place, and yield its training rows after each round.

    It ends after `rounds`, or when the violations by the rows left out sum to at most `negligible`
    per support vector. Where that is zero, the result is the optimum over all rows. Solving the
    early rounds `roughly` saves the solver's time, and costs a scan or two.
    """
    is_tight, done = False, 0
    while done < rounds and not is_out_of_time(model):
        report("scanning", round=done + 1, rows=len(rows.numbers))
        found, shortfalls = scan(model, rows.numbers)
        violations = shortfalls[shortfalls > model.tol].sum()
        if is_tight and violations == 0:
            return
        rows = rows.joined(found)
        # The first model may rest on made-up rows, so its scan cannot vouch for the next.
        is_settled = done > 0 and violations <= negligible * len(model.support_)
        done += 1
        is_tight = is_settled or done == rounds or not roughly
        before = vars(model).copy()
        retrain(model, rows, roughly=not is_tight)
        if is_out_of_time(model) and model.kkt_gap_ > _UNSETTLED_GAP:
            model.__dict__ = before | {"fit_status_": 1}
            return
        yield rows
        if is_settled and negligible:
            return


def retrain(model: SVC, rows: Rows, roughly: bool = False) -> None:
    """Fit, starting from the model's last solution if it has one."""
    before = {"tol": model.tol, "warm_start": model.warm_start}
    tol = max(model.tol, _ROUGH_TOL) if roughly else model.tol
    model.set_params(tol=tol, warm_start=True).fit(rows.X, rows.y, rows.weights)
    model.set_params(**before)


def is_out_of_time(model: SVC) -> bool:
    """The solver stops a little before the deadline, so a fit cut short counts too."""
    return time_left() <= 0 or (time_left() < math.inf and model.fit_status_ != 0)


def is_wanted(shortfalls: Floats) -> NDArray[np.bool_]:
    return shortfalls > -_BAND


def margin_shortfalls(model: SVC, X: Matrix, chosen: Indices, codes: Indices) -> Floats:
    """1 - y f(x) for each chosen row, in the worst of its class's pairs; exact near the margin.

    X is a checked matrix, and `codes` are the chosen rows' places in `model.classes_`.
    """
    step = max(512, _BATCH_VALUES // (X.size // X.shape[0] + 1))
    batches = [slice(start, start + step) for start in range(0, len(chosen), step)]
    margins = [least_margins(model, rows_at(X, chosen[some]), codes[some]) for some in batches]
    return 1 - np.concatenate([np.empty(0), *margins])
