"""Stored columns, for kernels so dear that fetching beats computing."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from margrave.kernels.operator import Operator
from margrave.runtime.arrays import Floats, Indices, Precision
from margrave.runtime.jit import compiled
from margrave.runtime.job import in_any_slices
from margrave.runtime.memory import FIRST_TOUCH, aligned
from margrave.runtime.simd import accumulate, lane_count, load, padded, splat

_TILE = 896  # rows and columns filled at a time; no power of two, so that it transposes quickly


def is_dear(source: Operator) -> bool:
    """Whether computing a value takes longer than touching the memory to hold it."""
    return source.is_computed and source.cost >= 4 * FIRST_TOUCH


class Cached(Operator):
    """A symmetric `source` with some columns stored, in up to `memory` bytes.

    The columns span only the rows in *focus*, and belong to the first of those. Other rows, and
    any precision but `dtype`, go to the source.
    """

    is_computed = False

    def __init__(self, source: Operator, dtype: Precision, memory: float) -> None:
        self.shape, self.cost, self.is_local = source.shape, source.cost, source.is_local
        self._source, self._dtype = source, dtype
        self._capacity = int(memory / np.dtype(dtype).itemsize)
        self._store(np.empty(0, np.intp))

    def focus(self, rows: Indices, coef: Floats) -> None:
        # Shorter columns let more fit. That is worth a refill once misses have cost as much.
        too_long = self._missed > self._capacity and len(rows) < 0.6 * self._matrix.shape[1]
        if too_long or not self._serves(self._dtype, rows):
            busy = np.unique(rows[coef != 0])
            ranked = np.concatenate([busy, np.setdiff1d(rows, busy)])
            fits = len(ranked) * padded(len(ranked), self._dtype) <= self._capacity
            if fits or not self._source.has_cheap_sums:
                self._store(ranked)

    def _store(self, rows: Indices) -> None:
        self._places, self._missed = np.full(self.shape[0], -1), 0
        self._places[rows] = np.arange(len(rows))
        length = padded(len(rows), self._dtype)
        count = min(self._capacity // max(length, 1), len(rows))
        self._matrix = matrix = aligned(count, length, self._dtype)
        cuts = [*range(0, count, _TILE), *range(count, len(rows), _TILE), len(rows)]
        spans = [slice(*pair) for pair in pairwise(cuts)]
        tiles = [(a, b) for a in spans for b in spans if a.start <= min(b.start, count - 1)]

        def fill(part: slice) -> None:
            for a, b in tiles[part]:
                if a == b:
                    matrix[a, a] = self._source.square(rows[a], self._dtype)[:, : a.stop - a.start]
                    continue
                matrix[a, b] = values = self._source.block(rows[b], rows[a], self._dtype).T
                if b.start < count:
                    matrix[b, a] = values.T

        in_any_slices(fill, len(tiles), _TILE**2 * self.cost)
        matrix[:, len(rows) :] = 0

    def block(self, rows: Indices, columns: Indices, dtype: Precision = np.float64) -> Floats:
        return self._source.block(rows, columns, dtype)

    def apply_segments(
        self, rows: Indices, columns: Indices, coef: Floats, cuts: Indices, dtype: Precision
    ) -> Floats:
        return self._source.apply_segments(rows, columns, coef, cuts, dtype)

    def rounding(self, columns: Indices, coef: Floats, dtype: Precision) -> float:
        return self._source.rounding(columns, coef, dtype)

    def work(self, rows: int, columns: int) -> float:
        return self._source.work(rows, columns)

    def apply(
        self, rows: Indices, columns: Indices, coef: Floats, dtype: Precision = np.float64
    ) -> Floats:
        if not self._serves(dtype, rows, columns):
            return self._source.apply(rows, columns, coef, dtype)
        kept, mirrored = self._is_stored(columns), self._is_stored(rows)
        out = self._sum_columns(columns[kept], coef[kept])[self._places[rows]]
        if not kept.all():
            rest = columns[~kept], coef[~kept]
            out[mirrored] += self._sum_rows(rows[mirrored], *rest)
            out[~mirrored] += self._source.apply(rows[~mirrored], *rest, dtype)
            self._missed += int(np.count_nonzero(~mirrored)) * len(rest[0])
        return out

    def square(self, rows: Indices, dtype: Precision = np.float64) -> Floats:
        if not self._serves(dtype, rows):
            return self._source.square(rows, dtype)
        stored, places = self._is_stored(rows), self._places[rows]
        kept, others = np.flatnonzero(stored), np.flatnonzero(~stored)
        out = aligned(len(rows), padded(len(rows), dtype), dtype)
        out[:, len(rows) :] = 0
        in_any_slices(
            lambda part: _gather(self._matrix, places, kept[part], out), len(kept), 2 * len(rows)
        )
        if len(others):
            _complete(self._source.square(rows[others], dtype), others, kept, out)
        return out

    def has_neighbourhoods(self) -> bool:
        return self._source.has_neighbourhoods()

    def nearest(self, rows: Indices, column: int, count: int) -> Indices:
        if not (self._serves(self._dtype, rows) and self._is_stored(column)):
            return self._source.nearest(rows, column, count)
        values = self._matrix[self._places[column], self._places[rows]]
        return np.argpartition(-values, count - 1)[:count]

    def _serves(self, dtype: Precision, *indices: Indices) -> bool:
        return dtype is self._dtype and all((self._places[each] >= 0).all() for each in indices)

    def _is_stored(self, columns: Indices | int) -> NDArray[np.bool_]:
        return self._places[columns] < len(self._matrix)

    def _sum_columns(self, columns: Indices, coef: Floats) -> Floats:
        sums, places = np.zeros(self._matrix.shape[1]), self._places[columns]
        coef = coef.astype(self._dtype)
        in_any_slices(
            lambda part: _add_columns(self._matrix, places, coef, part.start, part.stop, sums),
            len(sums),
            len(columns) / 5,
            2048,
        )
        return sums

    def _sum_rows(self, rows: Indices, columns: Indices, coef: Floats) -> Floats:
        """By symmetry, a stored column is also a row."""
        sums, lines, places = np.empty(len(rows)), self._places[rows], self._places[columns]
        in_any_slices(
            lambda part: _dot_rows(self._matrix, lines[part], places, coef, sums[part]),
            len(rows),
            2 * len(columns),
        )
        return sums


@compiled
def _add_columns(
    matrix: Floats, lines: Indices, coef: Floats, first: int, last: int, sums: Floats
) -> None:
    for start in range(0, len(lines), 8):
        for at in range(first, last, lane_count(matrix)):
            partial = splat(matrix, 0)
            for j in range(start, min(start + 8, len(lines))):
                partial += coef[j] * load(matrix, lines[j] * matrix.shape[1] + at)
            accumulate(sums, at, partial)


@compiled
def _dot_rows(matrix: Floats, lines: Indices, places: Indices, coef: Floats, sums: Floats) -> None:
    for i in range(len(lines)):
        line, total = matrix[lines[i]], 0.0
        for j in range(len(places)):
            total += coef[j] * line[np.uintp(places[j])]
        sums[i] = total


@compiled
def _gather(matrix: Floats, places: Indices, kept: Indices, out: Floats) -> None:
    for i in kept:
        line = matrix[places[i]]
        for j in range(len(places)):
            out[i, j] = line[np.uintp(places[j])]


@compiled
def _complete(rest: Floats, others: Indices, kept: Indices, out: Floats) -> None:
    for a, i in enumerate(others):
        for j in kept:
            out[np.uintp(i), np.uintp(j)] = out[np.uintp(j), np.uintp(i)]
        for b, j in enumerate(others):
            out[np.uintp(i), np.uintp(j)] = rest[a, b]
