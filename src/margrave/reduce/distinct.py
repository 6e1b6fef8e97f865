"""Labelled rows with their copies merged, in an order set by their geometry."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from margrave.estimator.inputs import Labels
from margrave.kernels.duplicates import group_duplicates
from margrave.runtime.arrays import Floats, Indices, Matrix
from margrave.runtime.blas import serial_blas

_MOST_COPIES = 1e9  # that one row counts for, so that sums of counts stay exact


class Distinct:
    """*Points* are the distinct rows of positive weight, sorted along a fixed direction.

    So what is drawn from them by position is the same if rows are repeated in place of weights,
    shuffled, or all moved by an offset.
    """

    def __init__(self, X: Matrix, labels: Labels) -> None:
        chosen = np.flatnonzero(labels.weights)
        self._copies, self._starts = group_duplicates(X, chosen, labels.codes[chosen].astype(float))
        rows = self._copies[self._starts]
        with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
            heights = (X @ np.random.default_rng(0).normal(size=X.shape[1]))[rows]
        self._order = _stable_order(heights)
        self.X, self.labels = X, labels
        self.rows = rows[self._order]  # the caller's row that stands for each point
        self.codes = labels.codes[self.rows]
        self.weights = self._totals(labels.weights)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def counts(self) -> Floats:
        """How many rows each point counts for: a row's weight, but at least one."""
        return self._totals(self.labels.weights.clip(1, _MOST_COPIES))

    @cached_property
    def point_of_row(self) -> Indices:
        """Each row's point, or -1 for a row of no weight."""
        numbers, points = np.empty_like(self._order), np.full(self.X.shape[0], -1)
        numbers[self._order] = np.arange(len(self))
        points[self._copies] = np.repeat(numbers, np.diff(self._starts, append=len(self._copies)))
        return points

    def rows_of(self, is_chosen: NDArray[np.bool_]) -> Indices:
        """Every copy of the chosen points, in the caller's order."""
        return np.flatnonzero(np.append(is_chosen, False)[self.point_of_row])

    def _totals(self, values: Floats) -> Floats:
        return np.add.reduceat(values[self._copies], self._starts)[self._order]


def groups(numbers: Indices) -> list[Indices]:
    """The places of the zeros, of the ones, and so on."""
    narrow = numbers.astype(np.min_scalar_type(numbers.max()))  # which NumPy sorts in linear time
    return np.split(np.argsort(narrow, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])


def _stable_order(values: Floats) -> Indices:
    """As a stable argsort, but at the speed of the other kind where ties are few."""
    order = np.argsort(values)
    repeats = np.diff(values[order]) == 0
    tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
    order[tied] = order[tied][np.lexsort((order[tied], values[order[tied]]))]
    return order
