"""Kernel values that the user supplies, as a matrix or as a function."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from margrave.kernels.operator import ROUNDOFF, Operator
from margrave.runtime.arrays import Floats, Indices, Precision
from margrave.runtime.jit import compiled
from margrave.runtime.job import in_slices, time_left
from margrave.runtime.memory import aligned
from margrave.runtime.simd import padded

_CALL_VALUES = 2**21  # the most that a kernel function is asked for at once


class _Supplied(Operator):
    """The values are float64, and there is nothing to gain by rounding them."""

    def rounding(self, columns: Indices, coef: Floats, dtype: Precision) -> float:
        if dtype is np.float32:
            return math.inf
        return 2 * ROUNDOFF[dtype] * self._largest() * math.sqrt(np.einsum("i,i", coef, coef))

    @abstractmethod
    def _largest(self) -> float:
        """The size of the largest value."""


class Precomputed(_Supplied):
    """K as a matrix in memory."""

    cost, is_computed = 1.0, False

    def __init__(self, matrix: Floats, symmetric: bool = False) -> None:
        self.symmetric = symmetric
        self.matrix = np.ascontiguousarray(matrix).view()
        self.matrix.flags.writeable = False
        self.shape = matrix.shape[0], matrix.shape[1]

    def block(self, rows: Indices, columns: Indices, dtype: Precision = np.float64) -> Floats:
        return np.asfortranarray(self.matrix[np.ix_(rows, columns)], dtype)

    def square(self, rows: Indices, dtype: Precision = np.float64) -> Floats:
        out = aligned(len(rows), padded(len(rows), dtype), dtype)
        in_slices(
            lambda part: _gather(self.matrix, rows[part], rows, out[part]), len(rows), 2 * len(rows)
        )
        return out

    def apply(
        self, rows: Indices, columns: Indices, coef: Floats, dtype: Precision = np.float64
    ) -> Floats:
        if not self.symmetric:
            return super().apply(rows, columns, coef, dtype)
        out = np.zeros(len(rows))  # a column can be read as a row, which is contiguous
        in_slices(
            lambda part: _add_rows(self.matrix, columns, coef, rows[part], out[part]),
            len(rows),
            len(columns) / 2,
            512,
        )
        return out

    def apply_segments(
        self, rows: Indices, columns: Indices, coef: Floats, cuts: Indices, dtype: Precision
    ) -> Floats:
        out, coef = np.zeros((len(rows), len(cuts) - 1, len(coef))), np.array(coef, order="C")
        in_slices(
            lambda part: _sums(self.matrix, rows[part], columns, coef, cuts, out[part]),
            len(rows),
            self.cost * coef.size,
        )
        return out.transpose(1, 2, 0)

    def _largest(self) -> float:
        return self._extreme

    @cached_property
    def _extreme(self) -> float:
        def extreme(part: slice) -> float:
            return max(self.matrix[part].max(initial=0), -self.matrix[part].min(initial=0))

        return float(max(in_slices(extreme, *self.shape)))

    @classmethod
    def for_training(cls, matrix: Floats) -> Precomputed:
        """The matrix's symmetric part, which is all that the objective sees of it."""
        given, size = cls(matrix, symmetric=True), len(matrix)
        skews = in_slices(lambda part: _skew(given.matrix, part.start, part.stop), size, size, 16)
        return given if max(skews) <= 1e-12 * given._extreme else cls((matrix + matrix.T) / 2, True)


class Called(_Supplied):
    """K[i, j] = function(left[i], right[j]), where the function takes two batches of objects."""

    cost = 10.0

    def __init__(self, function: Callable[..., Any], left: Any, right: Any) -> None:
        self.function, self.left, self.right = function, left, right
        self.shape = length(left), length(right)
        self._seen = 0.0

    def block(self, rows: Indices, columns: Indices, dtype: Precision = np.float64) -> Floats:
        values = self.function(take(self.left, rows), take(self.right, columns))
        values = np.asarray(values.toarray() if sparse.issparse(values) else values, float)
        if values.shape != (len(rows), len(columns)):
            raise ValueError(
                f"The kernel function returned shape {values.shape} for {len(rows)} and "
                f"{len(columns)} rows; it must return one value for each pair."
            )
        if not np.isfinite(values).all():
            raise ValueError("The kernel function returned NaN or infinity.")
        self._seen = max(self._seen, np.abs(values).max(initial=0))
        return np.array(values, dtype, order="F")

    def apply_segments(
        self, rows: Indices, columns: Indices, coef: Floats, cuts: Indices, dtype: Precision
    ) -> Floats:
        out = np.zeros((len(cuts) - 1, len(coef), len(rows)))
        step = max(1, _CALL_VALUES // max(len(columns), 1))
        for first in range(0, len(rows) if len(columns) else 0, step):
            time_left()
            values = self.block(rows[first : first + step], columns).T
            for segment, (a, b) in enumerate(pairwise(cuts)):
                out[segment, :, first : first + step] = np.einsum(
                    "oj,ji", coef[:, a:b], values[a:b]
                ).T
        return out

    def _largest(self) -> float:
        return self._seen


def length(objects: Any) -> int:
    return objects.shape[0] if hasattr(objects, "shape") else len(objects)


def take(objects: Any, chosen: Indices) -> Any:
    """The chosen rows of an array, a CSR matrix, a data frame or a list."""
    if hasattr(objects, "shape"):
        return getattr(objects, "iloc", objects)[chosen]
    return [objects[i] for i in chosen]


@compiled
def _sums(
    matrix: Floats, rows: Indices, columns: Indices, coef: Floats, cuts: Indices, out: Floats
) -> None:
    for i in range(len(rows)):
        for segment in range(len(cuts) - 1):
            for output in range(len(coef)):
                total = 0.0
                for j in range(cuts[segment], cuts[segment + 1]):
                    total += matrix[rows[i], columns[j]] * coef[output, j]
                out[i, segment, output] = total


@compiled
def _gather(matrix: Floats, rows: Indices, columns: Indices, out: Floats) -> None:
    for i in range(len(rows)):
        source = matrix[rows[i]]
        for j in range(len(columns)):
            out[i, j] = source[np.uintp(columns[j])]
        for j in range(len(columns), out.shape[1]):
            out[i, j] = 0


@compiled
def _add_rows(matrix: Floats, rows: Indices, coef: Floats, columns: Indices, out: Floats) -> None:
    for i in range(len(rows)):
        source, factor = matrix[rows[i]], coef[i]
        for j in range(len(columns)):
            out[j] += factor * source[np.uintp(columns[j])]


@compiled
def _skew(matrix: Floats, first: int, last: int) -> float:
    """The most that an entry of these rows, left of the diagonal, differs from its mirror."""
    skew = 0.0
    for start in range(first, last, 16):
        for j in range(min(start + 16, last)):
            for i in range(start, min(start + 16, last)):
                difference = abs(matrix[np.uintp(i), j] - matrix[j, np.uintp(i)])
                if difference > skew:
                    skew = difference
    return skew
