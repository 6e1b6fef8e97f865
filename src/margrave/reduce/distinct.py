"""Labelled rows with their copies merged."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from margrave.estimator.inputs import Labels
from margrave.kernels.duplicates import fingerprints, group_duplicates
from margrave.runtime.arrays import Floats, Indices, Matrix
from margrave.runtime.blas import serial_blas

_MOST_COPIES = 1e9  # that one row counts for, so that sums of counts stay exact


class Distinct:
    """*Points* are the distinct rows of positive weight, in the order in which they first occur.

    What is drawn from them by position is the same if rows are repeated in place of weights, or
    all moved by an offset. With `by_geometry` they are sorted along a fixed direction instead, and
    the order of the rows does not matter either.
    """

    def __init__(self, X: Matrix, labels: Labels, by_geometry: bool = True) -> None:
        self.X, self.labels = X, labels
        suspects = _possible_copies(X, labels)
        self._copies, self._starts = group_duplicates(X, suspects, labels.codes[suspects] + 0.0)
        self._firsts = np.minimum.reduceat(self._copies, self._starts)
        is_point = labels.weights > 0
        is_point[self._copies], is_point[self._firsts] = False, True
        self.rows = np.flatnonzero(is_point)  # the caller's row that stands for each point
        if by_geometry:
            self.rows = _along_a_line(X, self.rows, labels.codes)
        self.codes = labels.codes[self.rows]
        self.weights = self._totals(labels.weights.copy())

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def counts(self) -> Floats:
        """How many rows each point counts for: a row's weight, but at least one."""
        return self._totals(self.labels.weights.clip(1, _MOST_COPIES))

    @cached_property
    def point_of_row(self) -> Indices:
        """Each row's point, or -1 for a row of no weight."""
        points, sizes = (
            np.full(self.X.shape[0], -1),
            np.diff(self._starts, append=len(self._copies)),
        )
        points[self.rows] = np.arange(len(self))
        points[self._copies] = np.repeat(points[self._firsts], sizes)
        return points

    def rows_of(self, is_chosen: NDArray[np.bool_]) -> Indices:
        """Every copy of the chosen points, in the caller's order."""
        return np.flatnonzero(np.append(is_chosen, False)[self.point_of_row])

    def _totals(self, values: Floats) -> Floats:
        values[self._firsts] = np.add.reduceat(values[self._copies], self._starts)
        return values[self.rows]


def groups(numbers: Indices) -> list[Indices]:
    """The places of the zeros, of the ones, and so on."""
    narrow = numbers.astype(np.min_scalar_type(numbers.max()))  # which NumPy sorts in linear time
    return np.split(np.argsort(narrow, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])


def _possible_copies(X: Matrix, labels: Labels) -> Indices:
    """The rows that share most of a hash with another row.

    Each key's low bits give way to its row number, as sorting is far faster than an argsort.
    """
    rows, low = np.flatnonzero(labels.weights), np.uint64(2 ** X.shape[0].bit_length() - 1)
    keys = fingerprints(X, rows, labels.codes[rows])
    keys &= ~low
    keys |= rows.astype(np.uint64)
    keys.sort()
    return (keys[_in_a_tie(keys[1:] ^ keys[:-1] <= low)] & low).astype(np.intp)


def _along_a_line(X: Matrix, rows: Indices, codes: Indices) -> Indices:
    with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
        heights = X @ np.random.default_rng(0).normal(size=X.shape[1])
        rows = rows[np.argsort(heights[rows])]
        is_tied = _in_a_tie(np.diff(heights[rows]) == 0)
    tied = rows[is_tied]
    rows[is_tied] = tied[np.lexsort((tied, codes[tied], heights[tied]))]
    return rows


def _in_a_tie(equals_next: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.append(equals_next, False) | np.append(False, equals_next)
