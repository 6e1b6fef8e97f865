"""Finding equal rows, by their content alone."""

import numpy as np
from numpy.typing import NDArray

from margrave.kernels import rows as layout
from margrave.kernels.rows import Origin, Rows, read_row
from margrave.runtime.arrays import Floats, Indices, Matrix
from margrave.runtime.jit import compiled, inlined
from margrave.runtime.job import in_slices

Keys = NDArray[np.uint64]


def fingerprints(X: Matrix, chosen: Indices, labels: Floats) -> Keys:
    """A hash of each chosen row and its label, the same for a dense and a sparse container."""
    rows, zero = layout.view(X), layout.origin_at(np.zeros(X.shape[1]))
    keys = (labels + 0.0).view(np.uint64)  # the sum makes a copy, with -0.0 as 0.0

    def mix(part: slice) -> None:
        features, values = layout.row_buffers(rows)
        _mix_rows(rows, chosen[part], zero, keys[part], features, values, values.view(np.uint64))

    in_slices(mix, len(chosen), layout.reading_cost(rows))
    return keys


def group_duplicates(X: Matrix, chosen: Indices, labels: Floats) -> tuple[Indices, Indices]:
    """The chosen rows, with copies of equal label side by side, and where each run starts.

    The order is a shuffle that depends on nothing but the rows' content.
    """
    keys = fingerprints(X, chosen, labels)
    order = np.argsort(keys)
    keys, labels, ordered = keys[order], labels[order], chosen[order]
    repeats = np.flatnonzero((keys[1:] == keys[:-1]) & (labels[1:] == labels[:-1])) + 1
    is_new = np.ones(len(order), bool)
    if len(repeats):
        rows = layout.view(X)
        in_slices(
            lambda part: _compare(rows, ordered, repeats[part], is_new),
            len(repeats),
            layout.reading_cost(rows),
        )
    return ordered, np.flatnonzero(is_new)


@inlined
def _scramble(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(29))) * np.uint64(0xD1342543DE82EF95)
    return word ^ (word >> np.uint64(32))


@compiled
def _mix_rows(
    rows: Rows,
    chosen: Indices,
    zero: Origin,
    keys: Keys,
    features: Indices,
    values: Floats,
    bits: Keys,
) -> None:
    for i in range(len(chosen)):
        key = _scramble(keys[i])
        for k in range(read_row(rows, chosen[i], zero, features, values)):
            key += _scramble(bits[k] + np.uint64(features[k] + 1) * np.uint64(0xA0761D6478BD642F))
        keys[i] = _scramble(key)


@compiled
def _compare(rows: Rows, ordered: Indices, repeats: Indices, is_new: NDArray[np.bool_]) -> None:
    """Confirm each suspected repeat of the row before it, as hashes can collide."""
    for place in repeats:
        a, b = rows.starts[ordered[place]], rows.starts[ordered[place - 1]]
        length = rows.starts[ordered[place] + 1] - a
        differs = length != rows.starts[ordered[place - 1] + 1] - b
        for k in range(0 if differs else length):
            differs |= rows.values[np.uintp(a + k)] != rows.values[np.uintp(b + k)]
            differs |= not rows.dense and rows.features[a + k] != rows.features[b + k]
        is_new[place] = differs
