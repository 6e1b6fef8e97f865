"""Stored values, for kernels so dear that fetching beats computing."""

from __future__ import annotations

import numpy as np

from margrave.kernels.operator import Operator
from margrave.kernels.supplied import Precomputed
from margrave.runtime.arrays import Floats, Indices, Precision

_DEAR = 3  # nanoseconds per value: enough to repay the first touch of the memory


def cached(source: Operator, rows: Indices, memory: float) -> Operator:
    """`source` with the block of `rows` stored, if that pays and fits. It then serves no others."""
    if source.cost < _DEAR or not source.is_computed:
        return source
    dtype = source.quickest_precision(rows)
    distinct = np.flatnonzero(np.bincount(rows))
    fits = np.dtype(dtype).itemsize * len(distinct) ** 2 <= memory
    return _Cached(source, distinct, dtype) if fits else source


class _Cached(Operator):
    """Whatever is asked in another precision goes to the source."""

    is_computed = False

    def __init__(self, source: Operator, rows: Indices, dtype: Precision) -> None:
        self.shape, self.cost, self.is_local = source.shape, source.cost, source.is_local
        self._source, self._dtype = source, dtype
        self._stored = Precomputed(source.square(rows, dtype), symmetric=True)
        self._places = np.empty(source.shape[0], np.intp)
        self._places[rows] = np.arange(len(rows))

    def block(self, rows: Indices, columns: Indices, dtype: Precision = np.float64) -> Floats:
        return self._source.block(rows, columns, dtype)

    def apply_segments(
        self, rows: Indices, columns: Indices, coef: Floats, cuts: Indices, dtype: Precision
    ) -> Floats:
        return self._source.apply_segments(rows, columns, coef, cuts, dtype)

    def rounding(self, columns: Indices, coef: Floats, dtype: Precision) -> float:
        return self._source.rounding(columns, coef, dtype)

    def square(self, rows: Indices, dtype: Precision = np.float64) -> Floats:
        if dtype is self._dtype:
            return self._stored.square(self._places[rows], dtype)
        return self._source.square(rows, dtype)

    def apply(
        self, rows: Indices, columns: Indices, coef: Floats, dtype: Precision = np.float64
    ) -> Floats:
        if dtype is self._dtype:
            return self._stored.apply(self._places[rows], self._places[columns], coef)
        return self._source.apply(rows, columns, coef, dtype)

    def nearest(self, rows: Indices, column: int, count: int) -> Indices:
        values = self._stored.matrix[self._places[column], self._places[rows]]
        return np.argpartition(-values, count - 1)[:count]
