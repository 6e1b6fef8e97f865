"""The inner loop of everything: kernel values, one register-sized tile at a time.

A *panel* holds one vector's worth of rows, transposed, so that each feature is one vector. Columns
stream past it, and each of their non-zero entries costs one vector multiply-add. That serves dense
and sparse data alike, and as every row keeps to its own lane, its result never depends on the rows
beside it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.kernels.rows import Rows
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import compiled, inlined
from margrave.runtime.memory import aligned
from margrave.runtime.simd import (
    LANE_BYTES,
    accumulate,
    exp2,
    lane_count,
    load,
    maximum,
    multiply_add,
    splat,
    store,
)

TILE = 16  # columns per tile: a multiple of four
_STRIP = 24 * 2**10 // LANE_BYTES  # features whose vectors stay in the first-level cache
_SKEW = 64  # bytes between slots, or one lane of them all would crowd into a few cache sets
POWER, GAUSSIAN, DISTANT_GAUSSIAN, TANH = range(4)


class Formula(NamedTuple):
    """A kernel as a function of t = scale * (x . z) + shift.

    POWER is t^degree and TANH is tanh(t). GAUSSIAN is 2^(-scale * |x - z|^2 / 2), from the dot
    product and the squared lengths; DISTANT_GAUSSIAN is the same from the differences, for points
    so far out that the lengths would cancel.
    """

    kind: int
    scale: float
    shift: float
    degree: int


class Side(NamedTuple):
    """The points along one side of a kernel matrix, in the precision to compute in."""

    rows: Rows
    squares: Floats
    longest: int  # the most entries in any row


class Panel(NamedTuple):
    values: Floats  # a vector per slot; slot 0 is zero, and stands for every absent feature
    slots: NDArray[np.int32]  # the slot of each feature
    owners: NDArray[np.int32]  # the feature in each slot
    counts: Indices  # of the lanes and of the slots in use
    squares: Floats
    tile: Floats
    column: Floats  # one column's entries, by slot


def new_panel(side: Side) -> Panel:
    """Working memory for one thread."""
    dtype, width = side.rows.values.dtype, side.rows.width
    lanes = LANE_BYTES // dtype.itemsize
    slots = 1 + min(width, lanes * side.longest)
    vectors = aligned(TILE + 1, lanes, dtype.type)
    return Panel(
        aligned(slots, lanes + _SKEW // dtype.itemsize, dtype.type),
        np.zeros(width, np.int32),
        np.zeros(slots, np.int32),
        np.zeros(2, np.intp),
        vectors[0],
        vectors[1:],
        np.empty(slots, dtype),
    )


@compiled
def weighted_sums(
    formula: Formula,
    left: Side,
    rows: Indices,
    right: Side,
    columns: Indices,
    coef: Floats,
    cuts: Indices,
    panel: Panel,
    out: Floats,
    offset: int,
) -> None:
    """Add coef[o, j] * k(rows[i], columns[j]) to out[s, o, offset + i], for j in segment s."""
    lanes = lane_count(panel.tile)
    _, outputs, length = out.shape
    for first in range(0, len(rows), lanes):
        pack(left, rows[first : first + lanes], panel)
        for segment in range(len(cuts) - 1):
            for start in range(cuts[segment], cuts[segment + 1], TILE):
                count = min(TILE, cuts[segment + 1] - start)
                fill_tile(formula, panel, right, columns[start : start + count])
                for output in range(outputs):
                    partial = splat(panel.tile, 0)
                    for j in range(count):
                        partial += coef[output, start + j] * load(panel.tile, j * lanes)
                    accumulate(out, (segment * outputs + output) * length + offset + first, partial)


@compiled
def write_block(
    formula: Formula,
    left: Side,
    rows: Indices,
    right: Side,
    columns: Indices,
    panel: Panel,
    out: Floats,
    offset: int,
) -> None:
    """Set out[j, offset + i] to k(rows[i], columns[j])."""
    lanes = lane_count(panel.tile)
    for first in range(0, len(rows), lanes):
        pack(left, rows[first : first + lanes], panel)
        for start in range(0, len(columns), TILE):
            some = columns[start : start + TILE]
            fill_tile(formula, panel, right, some)
            for j in range(len(some)):
                store(out, (start + j) * out.shape[1] + offset + first, load(panel.tile, j * lanes))


@inlined
def pack(side: Side, chosen: Indices, panel: Panel) -> None:
    """Transpose the chosen rows into the panel. Spare lanes hold the origin."""
    rows, stride, zero = side.rows, panel.values.shape[1], splat(panel.tile, 0)
    store(panel.squares, 0, zero)
    store(panel.values, 0, zero)
    for slot in range(1, panel.counts[1] + 1):
        panel.slots[panel.owners[slot]] = 0
    used = 0
    if rows.dense:
        for feature in range(rows.width):
            used += 1
            panel.slots[feature], panel.owners[used] = used, feature
            store(panel.values, used * stride, zero)
    for lane in range(len(chosen)):
        row = chosen[lane]
        panel.squares[lane] = side.squares[row]
        start = rows.starts[row]
        if rows.dense:
            for feature in range(rows.width):
                panel.values[np.uintp(feature + 1), lane] = rows.values[np.uintp(start + feature)]
            continue
        for entry in range(start, rows.starts[row + 1]):
            column = np.uint32(rows.features[np.uintp(entry)])
            if panel.slots[column] == 0:
                used += 1
                panel.slots[column], panel.owners[used] = used, column
                store(panel.values, used * stride, zero)
            panel.values[np.uint32(panel.slots[column]), lane] = rows.values[np.uintp(entry)]
    panel.counts[0], panel.counts[1] = len(chosen), used


@inlined
def fill_tile(formula: Formula, panel: Panel, side: Side, columns: Indices) -> None:
    """Set panel.tile[j] to the kernel values of the panel's rows with columns[j]."""
    if formula.kind == DISTANT_GAUSSIAN:
        _squared_distances(panel, side.rows, columns)
    elif side.rows.dense and panel.counts[0] == 1:
        _lone_products(panel, side.rows, columns)
    elif side.rows.dense:
        _dense_products(panel, side.rows, columns)
    else:
        _sparse_products(panel, side.rows, columns)

    tile, lanes, scale = panel.tile, lane_count(panel.tile), formula.scale
    if formula.kind == GAUSSIAN:
        own = load(panel.squares, 0) * (-0.5 * scale)
        for j in range(len(columns)):
            lengths = own + side.squares[columns[j]] * (-0.5 * scale)
            store(tile, j * lanes, exp2(load(tile, j * lanes) * scale + lengths))
    elif formula.kind == DISTANT_GAUSSIAN:
        for j in range(len(columns)):
            store(tile, j * lanes, exp2(load(tile, j * lanes) * (-0.5 * scale)))
    elif formula.kind == TANH:
        for j in range(len(columns)):
            t = load(tile, j * lanes) * scale + formula.shift
            falling = exp2(0 - maximum(t * (2 / np.log(2)), -60))
            store(tile, j * lanes, (1 - falling) / (1 + falling))
    else:
        for j in range(len(columns)):
            t = load(tile, j * lanes) * scale + formula.shift
            power, degree = splat(tile, 1), formula.degree
            while degree:
                if degree & 1:
                    power *= t
                t, degree = t * t, degree >> 1
            store(tile, j * lanes, power)


@inlined
def _dense_products(panel: Panel, rows: Rows, columns: Indices) -> None:
    lanes, last, zero = lane_count(panel.tile), len(columns) - 1, splat(panel.tile, 0)
    for first in range(0, rows.width, _STRIP):
        for j in range(0, len(columns), 2):  # two columns share each load from the panel
            a = rows.values[rows.starts[columns[j]] + first :]
            b = rows.values[rows.starts[columns[min(j + 1, last)]] + first :]
            with_a = with_b = zero
            if first:
                with_a, with_b = load(panel.tile, j * lanes), load(panel.tile, (j + 1) * lanes)
            for k in range(min(_STRIP, rows.width - first)):
                vector = load(panel.values, (first + k + 1) * panel.values.shape[1])
                with_a += vector * a[k]
                with_b += vector * b[k]
            store(panel.tile, j * lanes, with_a)
            store(panel.tile, (j + 1) * lanes, with_b)


@inlined
def _lone_products(panel: Panel, rows: Rows, columns: Indices) -> None:
    """`_dense_products` for a panel of one row: the very same sums, without the empty lanes."""
    last, zero = len(columns) - 1, panel.values[0, 0]
    for j in range(0, len(columns), 4):
        a = rows.values[rows.starts[columns[j]] :]
        b = rows.values[rows.starts[columns[min(j + 1, last)]] :]
        c = rows.values[rows.starts[columns[min(j + 2, last)]] :]
        d = rows.values[rows.starts[columns[min(j + 3, last)]] :]
        with_a = with_b = with_c = with_d = zero
        for k in range(rows.width):
            value = panel.values[k + 1, 0]
            with_a, with_b = multiply_add(value, a[k], with_a), multiply_add(value, b[k], with_b)
            with_c, with_d = multiply_add(value, c[k], with_c), multiply_add(value, d[k], with_d)
        for k, product in enumerate((with_a, with_b, with_c, with_d)):
            store(panel.tile, (j + k) * lane_count(panel.tile), splat(panel.tile, product))


@inlined
def _sparse_products(panel: Panel, rows: Rows, columns: Indices) -> None:
    lanes, stride = lane_count(panel.tile), panel.values.shape[1]
    for j in range(len(columns)):
        product = splat(panel.tile, 0)
        for entry in range(rows.starts[columns[j]], rows.starts[columns[j] + 1]):
            slot = panel.slots[np.uint32(rows.features[np.uintp(entry)])]
            product += load(panel.values, slot * stride) * rows.values[np.uintp(entry)]
        store(panel.tile, j * lanes, product)


@inlined
def _squared_distances(panel: Panel, rows: Rows, columns: Indices) -> None:
    lanes, used = lane_count(panel.tile), panel.counts[1]
    for j in range(len(columns)):
        for slot in range(1, used + 1):
            panel.column[slot] = 0
        start, unshared = rows.starts[columns[j]], 0.0
        for entry in range(start, rows.starts[columns[j] + 1]):
            place = panel.slots[entry - start if rows.dense else rows.features[entry]]
            panel.column[place] = rows.values[entry]
            unshared += rows.values[entry] ** 2 if place == 0 else 0.0
        distance = splat(panel.tile, unshared)
        for slot in range(1, used + 1):
            difference = load(panel.values, slot * panel.values.shape[1]) - panel.column[slot]
            distance += difference * difference
        store(panel.tile, j * lanes, distance)
