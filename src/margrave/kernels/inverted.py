"""The RBF kernel of a large set of texts with itself, through an inverted index.

Two texts share few of their words, but a panel pays for every word of each column. Here a rare word
costs only the rows that have it. The commonest words keep dense vectors.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from margrave.kernels import tiles
from margrave.kernels.computed import Computed
from margrave.kernels.panel import Side
from margrave.kernels.rows import spread_sample
from margrave.runtime.arrays import Floats, Indices, Precision
from margrave.runtime.jit import compiled
from margrave.runtime.job import in_slices, time_left
from margrave.runtime.memory import aligned
from margrave.runtime.simd import accumulate, exp2, lane_count, load, prefetch, splat, store

_CHUNK = 2048  # rows indexed together: their products stay in the first-level cache
_COMMON = 64  # words with vectors, which stay in the second
_CROWDED = 3000  # distinct words in a panel, past which it outgrows that
_COLUMNS_PER_CALL = 8192


def is_like_text(gram: Computed) -> bool:
    points = gram.left
    if gram.formula.kind != tiles.GAUSSIAN or points.rows.dense or len(points) < 2 * _CHUNK:
        return False
    if not _CROWDED < points.rows.width < 4 * _CHUNK * points.mean_entries:  # bounds the index
        return False
    sample = points.side(np.float64).take(spread_sample(np.arange(len(points))))
    return len(np.unique(sample.rows.features)) > _CROWDED


class Index(NamedTuple):
    """Of one chunk. A rare word w is in `rows[starts[w]:starts[w + 1]]`, with those `values`."""

    starts: NDArray[np.uint32]
    rows: NDArray[np.uint16]
    values: Floats
    slots: NDArray[np.int8]  # of each word among the common ones, or -1
    vectors: Floats  # by slot
    squares: Floats


class Inverted(Computed):
    """The index covers all the rows, so it serves when most of them are asked for."""

    def apply(
        self, rows: Indices, columns: Indices, coef: Floats, dtype: Precision = np.float64
    ) -> Floats:
        if dtype is not np.float32 or 2 * len(rows) < self.shape[0]:
            return super().apply(rows, columns, coef, dtype)
        chunks, side, coef = self._chunks, self.left.side(dtype), coef.astype(dtype)
        sums = np.zeros((len(chunks), _CHUNK))

        def add(part: slice) -> None:
            products, scale = aligned(1, _CHUNK, dtype)[0], self.formula.scale
            for index, total in zip(chunks[part], sums[part], strict=True):
                for first in range(0, len(columns), _COLUMNS_PER_CALL):
                    time_left()
                    some = slice(first, first + _COLUMNS_PER_CALL)
                    _add(scale, index, side, columns[some], coef[some], products, total)

        in_slices(add, len(sums), _CHUNK * len(columns) * self.cost)
        return sums.ravel()[rows]

    @cached_property
    def _chunks(self) -> list[Index]:
        (values, starts, words, width, _), squares, _ = self.left.side(np.float32)
        common = np.argsort(-np.bincount(words, minlength=width), kind="stable")[:_COMMON]
        slots = np.full(width, -1, np.int8)
        slots[common] = np.arange(_COMMON)
        chunks = []
        for first in range(0, len(squares), _CHUNK):
            time_left()
            ends = starts[first : first + _CHUNK + 1]
            entries = values[ends[0] : ends[-1]].copy(), words[ends[0] : ends[-1]].copy()
            part = sparse.csr_array((*entries, ends - ends[0]), (len(ends) - 1, width))
            chunks.append(_index_chunk(part, squares[first : first + _CHUNK], common, slots))
        return chunks


def _index_chunk(
    part: sparse.csr_array, squares: Floats, common: Indices, slots: NDArray[np.int8]
) -> Index:
    vectors = aligned(_COMMON, _CHUNK + 16, np.float32)  # no power of two strides through the cache
    vectors[:] = 0
    vectors[:, : len(squares)] = part[:, common].toarray().T
    part.data[slots[part.indices] >= 0] = 0
    part.eliminate_zeros()
    rare = part.tocsc()
    starts, rows = rare.indptr.astype(np.uint32), rare.indices.astype(np.uint16)
    return Index(
        starts, rows, rare.data, slots, vectors, np.pad(squares, (0, _CHUNK - len(squares)))
    )


@compiled
def _add(
    scale: float,
    index: Index,
    side: Side,
    columns: Indices,
    coef: Floats,
    products: Floats,
    sums: Floats,
) -> None:
    """Add coef[j] * k(row, columns[j]) to the sum of each row of the chunk."""
    rows, lanes = side.rows, lane_count(products)
    starts, vectors = index.starts, index.vectors
    slots, factors = np.empty(_COMMON + 1, np.intp), np.empty(_COMMON + 1, np.float32)
    for j, column in enumerate(columns):
        words = rows.features[rows.starts[column] : rows.starts[column + 1]]
        values, common = rows.values[rows.starts[column] :], 0
        for k, word in enumerate(words):
            prefetch(index.rows, starts[np.uint32(word)])
            prefetch(index.values, starts[np.uint32(word)])
            slots[common], factors[common] = index.slots[np.uint32(word)], values[k]
            common += slots[common] >= 0
        for at in range(0, _CHUNK, lanes):
            product = splat(products, 0)
            for k in range(common):
                product += load(vectors, slots[k] * vectors.shape[1] + at) * factors[k]
            store(products, at, product)
        for k, word in enumerate(words):
            place, end = np.uintp(starts[np.uint32(word)]), np.uintp(starts[np.uint32(word) + 1])
            value = values[k]
            while place < end:
                products[index.rows[place]] += index.values[place] * value
                place += np.uintp(1)
        for at in range(0, _CHUNK, lanes):
            own = load(index.squares, at)
            kernel = exp2(tiles.exponent(scale, load(products, at), own, side.squares[column]))
            accumulate(sums, at, coef[j] * kernel)
