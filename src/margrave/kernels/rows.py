"""Points as compiled code reads them: one layout for dense and sparse data alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Floats, Indices, Matrix
from margrave.runtime.jit import compiled, inlined
from margrave.runtime.job import in_slices

_NO_FEATURES = np.empty(0, np.int32)
_SAMPLE = 127  # rows that a centre and a layout are judged from


class Rows(NamedTuple):
    """Row i is `values[starts[i]:starts[i + 1]]`; unless `dense`, `features` names the columns."""

    values: Floats
    starts: Indices
    features: NDArray[np.int32]
    width: int
    dense: bool


class Origin(NamedTuple):
    """A point to measure from, and the columns in which it is not zero."""

    point: Floats
    features: Indices


def origin_at(point: Floats) -> Origin:
    return Origin(np.array(point), np.flatnonzero(point))


def view(X: Matrix) -> Rows:
    """The rows of a float64 array or a canonical CSR matrix, without a copy of the values."""
    count, width = X.shape
    if isinstance(X, np.ndarray):
        return Rows(
            _frozen(X.ravel()), np.arange(count + 1) * width, _frozen(_NO_FEATURES), width, True
        )
    features = _frozen(X.indices.astype(np.int32, copy=False))
    return Rows(_frozen(X.data), X.indptr.astype(np.intp), features, width, False)


def _frozen(array: NDArray) -> NDArray:
    """Read-only whatever the caller's array is, so that one compiled version serves all."""
    array = np.ascontiguousarray(array).view()
    array.flags.writeable = False
    return array


def canonical(X: Matrix) -> Matrix:
    """X with each sparse row's features sorted and distinct. The caller's matrix is untouched."""
    if isinstance(X, np.ndarray):
        return X
    X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)  # trusts no stale flag
    X.check_format(full_check=True)  # compiled code trusts the indices
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def spread_sample(chosen: Indices) -> Indices:
    """A few of the chosen rows, evenly spaced."""
    return np.ascontiguousarray(chosen[:: len(chosen) // _SAMPLE + 1])


def median(X: Matrix, sample: Indices) -> Floats:
    """Each column's middle value in the sample, or zero if that is common and no rarer.

    As an origin it removes offsets, which would eat the digits of a dot product, and it turns any
    value that fills most of a column into zero, which sparse arithmetic then skips.
    """
    middle, point = len(sample) // 2, np.zeros(X.shape[1])
    if isinstance(X, np.ndarray) and len(sample):
        some = np.sort(X[sample], axis=0)
        zeros, equals = (some == 0).sum(axis=0), (some == some[middle]).sum(axis=0)
        return np.where(zeros >= np.maximum(equals, len(sample) / 8), 0.0, some[middle])
    if len(sample) == 0:
        return point
    some = X[sample]
    crowded = np.flatnonzero(np.bincount(some.indices) >= len(sample) - middle)
    if len(crowded):
        point[crowded] = median(some[:, crowded].toarray(), np.arange(len(sample)))
    return point


def count_entries(rows: Rows, chosen: Indices, origin: Origin) -> Indices:
    """How many features of each chosen row differ from the origin's."""
    counts = np.empty(len(chosen), np.intp)
    in_slices(
        lambda part: _count(rows, chosen[part], origin, counts[part], *row_buffers(rows)),
        len(chosen),
        reading_cost(rows),
    )
    return counts


def gather(rows: Rows, chosen: Indices, origin: Origin, dense: bool) -> tuple[Rows, Floats]:
    """A copy of the chosen rows as seen from `origin`, and their squared lengths."""
    if dense:
        starts = np.arange(len(chosen) + 1) * rows.width
    else:
        starts = np.concatenate([[0], np.cumsum(count_entries(rows, chosen, origin))])
    features = _NO_FEATURES if dense else np.empty(starts[-1], np.int32)
    copy = Rows(np.empty(starts[-1]), starts, features, rows.width, dense)
    squares = np.empty(len(chosen))
    in_slices(
        lambda part: _copy(
            rows, chosen, part.start, part.stop, origin, copy, squares, *row_buffers(rows)
        ),
        len(chosen),
        reading_cost(rows),
    )
    return copy, squares


def column_moments(X: Matrix, chosen: Indices, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's weighted mean and variance over the chosen rows."""
    rows, origin = view(X), origin_at(median(X, spread_sample(chosen)))
    sums = np.zeros((2, rows.width))
    step = int(1e8 / reading_cost(rows)) + 1
    for first in range(0, len(chosen), step):  # in one sequence, so any container sums alike
        part = slice(first, first + step)
        _add_moments(rows, chosen[part], weights[part], origin, sums, *row_buffers(rows))
    with np.errstate(over="ignore", invalid="ignore"):
        shift, square = sums / weights.sum()
        return origin.point + shift, np.maximum(square - shift**2, 0)


def reading_cost(rows: Rows) -> float:
    return 10 + len(rows.values) / len(rows.starts)


def row_buffers(rows: Rows) -> tuple[NDArray[np.int32], Floats]:
    """Room for the output of `read_row`."""
    return np.empty(rows.width + 1, np.int32), np.empty(rows.width + 1)


@inlined
def read_row(rows: Rows, row: int, origin: Origin, features: Indices, values: Floats) -> int:
    """List the non-zero entries of a row minus the origin, and return their number."""
    entry, end, count = rows.starts[row], rows.starts[row + 1], 0
    if rows.dense:
        for feature in range(rows.width):
            value = rows.values[np.uintp(entry + feature)] - origin.point[feature]
            features[np.uintp(count)], values[np.uintp(count)] = feature, value
            count += value != 0
        return count
    for moved in origin.features:  # merged into the row's own, in order
        while entry < end and rows.features[entry] < moved:
            features[count], values[count] = rows.features[entry], rows.values[entry]
            count, entry = count + (rows.values[entry] != 0), entry + 1
        is_stored = entry < end and rows.features[entry] == moved
        value = (rows.values[entry] if is_stored else 0.0) - origin.point[moved]
        features[count], values[count] = moved, value
        count, entry = count + (value != 0), entry + is_stored
    for rest in range(entry, end):
        value = rows.values[np.uintp(rest)]
        features[np.uintp(count)], values[np.uintp(count)] = rows.features[np.uintp(rest)], value
        count += value != 0
    return count


@compiled
def _count(
    rows: Rows, chosen: Indices, origin: Origin, counts: Indices, features: Indices, values: Floats
) -> None:
    for i in range(len(chosen)):
        counts[i] = read_row(rows, chosen[i], origin, features, values)


@compiled
def _copy(
    rows: Rows,
    chosen: Indices,
    first: int,
    last: int,
    origin: Origin,
    copy: Rows,
    squares: Floats,
    features: Indices,
    values: Floats,
) -> None:
    for i in range(first, last):
        count = read_row(rows, chosen[i], origin, features, values)
        start, square = copy.starts[i], 0.0
        if copy.dense:
            for feature in range(copy.width):
                copy.values[np.uintp(start + feature)] = 0
        for k in range(count):
            square += values[k] * values[k]
            if copy.dense:
                copy.values[np.uintp(start + features[k])] = values[k]
            else:
                copy.values[np.uintp(start + k)] = values[k]
                copy.features[np.uintp(start + k)] = features[k]
        squares[i] = square


@compiled
def _add_moments(
    rows: Rows,
    chosen: Indices,
    weights: Floats,
    origin: Origin,
    sums: Floats,
    features: Indices,
    values: Floats,
) -> None:
    for i in range(len(chosen)):
        for k in range(read_row(rows, chosen[i], origin, features, values)):
            sums[0, features[k]] += weights[i] * values[k]
            sums[1, features[k]] += weights[i] * values[k] ** 2
