"""The exact SVC: refinement here, on the rows that the workers find violating the margin."""

import copy
import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from distributed import system
from numpy.typing import NDArray

from margrave.cluster.partitions import Part, Partitions
from margrave.cluster.tasks import total
from margrave.compose import refinement
from margrave.compose.base import pin_to_all_rows
from margrave.compose.refinement import Rows
from margrave.estimator.convergence import warn_short, why_stopped
from margrave.kernels.duplicates import Keys, fingerprints
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.job import time_left
from margrave.solver import Status
from margrave.svm import SVC

_FIRST_ROWS, _FIRST_SHARE, _FIRST_PER_CLASS = 20_000, 0.1, 50
_LEAST_BATCH = 50_000  # rows that a round may bring; later, as many as are in hand
_PATIENCE = 3  # scans before the rate of errors is believed


class _Found(NamedTuple):
    rows: Rows
    shortfalls: Floats
    worst: float  # the largest shortfall of any row that is not in hand
    errors: float  # misclassified rows


class _Scanned(NamedTuple):
    model: SVC
    numbers: Indices  # of the rows that it was trained on
    gap: float  # over all rows
    errors: float


def check(model: SVC) -> None:
    if callable(model.kernel) or model.kernel == "precomputed":
        raise ValueError("On Dask input SVC needs a named kernel: linear, poly, rbf or sigmoid.")
    if hasattr(model, "predict_proba"):
        raise ValueError(
            "SVC cannot fit probabilities to Dask input, as calibration needs all rows in one "
            "place. Use LocalSVC(SVC(probability=True)), or calibrate on a sample."
        )


def fit(model: SVC, rows: Partitions) -> None:
    classes, everyone = rows.labels.classes, rows.counts.sum()
    shares = np.maximum(min(_FIRST_ROWS / everyone, _FIRST_SHARE), _FIRST_PER_CLASS / rows.counts)
    moments, hand = rows.survey(partial(_draw, classes, shares), Rows.joined)

    # Half of tol is for the rows in hand, and half for the others.
    parameters = {name: getattr(model, name) for name in SVC().get_params()}
    inner = SVC(**parameters).set_params(tol=model.tol / 2)
    pin_to_all_rows(inner, model, rows.labels, lambda: moments)
    scan = _Scan(rows, hand)
    if (earlier := _earlier(model, rows)) is not None:
        vars(inner).update(earlier)
        hand = hand.joined(scan.find(inner, hand.numbers).rows)
    refinement.retrain(inner, hand, roughly=True)
    scan.history.append(_Scanned(copy.copy(inner), hand.numbers, math.inf, math.inf))
    for _ in refinement.refine(inner, hand, scan, math.inf, 0, roughly=False):
        pass

    best = scan.history[-1]
    if best.gap > model.tol and refinement.is_out_of_time(inner):
        best = min(reversed(scan.history), key=lambda each: each.errors)
        cause = why_stopped(model, Status.TIME_LIMIT, f"a KKT gap of {best.gap:.3g} over all rows")
        warn_short(f"{cause} The model is usable; with warm_start=True another fit resumes.")
    model.__dict__.update(_fitted(best.model))
    index = np.int32 if rows.shape[0] < 2**31 else np.int64
    model.support_, model.shape_fit_ = best.numbers[model.support_].astype(index), rows.shape
    model.kkt_gap_, model.fit_status_ = best.gap, int(best.gap > model.tol)


class _Scan:
    """Looks at every row, and remembers what it learns about each model."""

    def __init__(self, rows: Partitions, sample: Rows) -> None:
        self.history: list[_Scanned] = []
        # The solver keeps about four copies of a row, and thirty numbers for each of its pairs.
        size = 8 * (4 * sample.X.size / len(sample.y) + 30 * (len(rows.labels.classes) - 1))
        self._rows, self._room = rows, int(system.MEMORY_LIMIT / 2 / size)

    def __call__(self, model: SVC, in_hand: Indices) -> tuple[Rows, Floats]:
        found = self.find(model, in_hand)
        # The intercept lies between the extreme residuals in hand, and a row left out has a
        # residual that differs from the intercept by its shortfall.
        gap = max(model.kkt_gap_, found.worst) + found.worst
        self.history.append(_Scanned(copy.copy(model), in_hand, gap, found.errors))
        errors = min(each.errors for each in self.history)  # each is a support vector
        if len(self.history) > _PATIENCE and self._room < errors < math.inf:
            raise self._refusal(f"about {errors:,}")
        if found.worst > model.tol and len(in_hand) >= self._room:
            raise self._refusal(f"more than {len(in_hand):,}")
        return found.rows, found.shortfalls

    def find(self, model: SVC, in_hand: Indices) -> _Found:
        most = max(min(max(len(in_hand), _LEAST_BATCH), self._room - len(in_hand)), 0)
        tasks = self._rows.map(_scan, model, in_hand, most)
        return total(tasks, partial(_add_found, model.tol, most))

    def _refusal(self, needed: str) -> MemoryError:
        return MemoryError(
            f"SVC needs its support vectors to fit on this machine, which has room for about "
            f"{self._room:,} rows. This problem needs {needed}, as every row on the wrong side of "
            "the margin counts. Use LocalSVC or IGEPSVM."
        )


def _fitted(model: SVC) -> dict[str, object]:
    return {name: value for name, value in vars(model).items() if "_" in (name[0], name[-1])}


def _earlier(model: SVC, rows: Partitions) -> dict[str, object] | None:
    """For a warm start, the last fit, if it can judge these rows."""
    if not (
        model.warm_start and np.array_equal(getattr(model, "classes_", ()), rows.labels.classes)
    ):
        return None
    is_alike = model.support_vectors_.shape[1] == rows.shape[1]
    return _fitted(model) if is_alike else None


def _lots(numbers: Indices) -> Keys:
    """A random key for each row, by its place among all rows."""
    return fingerprints(numbers[:, None] + 0.0, np.arange(len(numbers)), np.zeros(len(numbers)))


def _rows(classes: NDArray[Any], part: Part, chosen: Indices) -> Rows:
    rows = part.rows.take(chosen)
    return Rows(part.numbers[chosen], rows.X, classes[rows.codes], rows.weights)


def _draw(classes: NDArray[Any], shares: Floats, part: Part) -> Rows:
    is_drawn = _lots(part.numbers) / 2**64 <= shares[part.rows.codes]
    return _rows(classes, part, np.flatnonzero(is_drawn))


def _scan(model: SVC, in_hand: Indices, most: int, part: Part) -> _Found:
    every = np.arange(len(part.rows))
    if time_left() <= 0:
        return _Found(_rows(model.classes_, part, every[:0]), np.empty(0), math.inf, math.inf)
    shortfalls = refinement.margin_shortfalls(model, part.rows.X, every, part.rows.codes)
    wanted = np.flatnonzero(refinement.is_wanted(shortfalls))
    wanted = wanted[~np.isin(part.numbers[wanted], in_hand)]
    worst, errors = shortfalls[wanted].max(initial=0), np.count_nonzero(shortfalls > 1)
    wanted = wanted[_first(part.numbers[wanted], shortfalls[wanted], model.tol, most)]
    return _Found(
        _rows(model.classes_, part, wanted), shortfalls[wanted], float(worst), int(errors)
    )


def _add_found(tol: float, most: int, first: _Found, second: _Found) -> _Found:
    rows = first.rows.joined(second.rows)
    shortfalls = np.append(first.shortfalls, second.shortfalls)  # in order, like the partitions
    kept = _first(rows.numbers, shortfalls, tol, most)
    worst, errors = max(first.worst, second.worst), first.errors + second.errors
    return _Found(rows.take(kept), shortfalls[kept], worst, errors)


def _first(numbers: Indices, shortfalls: Floats, tol: float, most: int) -> Indices:
    """Violators first, and a fair draw of them: the worst alone would all be outliers."""
    if len(numbers) <= most:
        return np.arange(len(numbers))
    return np.sort(np.lexsort((_lots(numbers), shortfalls <= tol))[:most])
