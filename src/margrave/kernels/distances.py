"""Euclidean distances: roughly by the tile loop, with a bound on the error, or exactly."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from margrave.kernels.operator import ROUNDOFF
from margrave.kernels.panel import Panel, Side
from margrave.kernels.points import Points
from margrave.kernels.rows import Rows
from margrave.kernels.tiles import POWER, Formula
from margrave.runtime.arrays import Floats, Precision
from margrave.runtime.device import current_device
from margrave.runtime.jit import inlined
from margrave.runtime.simd import intrinsic, lane_count, load

PRODUCTS = Formula(POWER, 1.0, 0.0, 1)


def rough_precision(points: Points, detail: float) -> Precision:
    """float32, if it can tell apart squared distances of about `detail` among the points."""
    if points.largest_square < 1e-290 and points.rows.values.any():
        raise ValueError(
            "X holds values so small that their squares underflow. Scale the features."
        )
    blur = ROUNDOFF[np.float32] * (points.mean_entries + 8) * points.squares.mean()
    fits = 1e-12 < points.largest_square < 1e24 and 100 * blur < detail
    device = current_device()
    return np.float32 if fits and (device is None or device.keeps_float32) else np.float64


@inlined
def rough_distances(panel: Panel, place: int, square: float) -> Any:
    """From the panel's rows to the column whose `PRODUCTS` are at `place` in the tile."""
    return load(panel.squares, 0) + square - 2 * load(panel.tile, place * lane_count(panel.tile))


def are_whole(values: Floats) -> bool:
    """Rough distances between short vectors of whole numbers are exact, and need no recheck."""
    return all((some == np.rint(some)).all() for some in np.array_split(values, 64))


def error_rate(side: Side) -> float:
    """A rough distance between x and z errs by at most this times |x|² + |z|²."""
    return (side.longest + 12) * ROUNDOFF[side.squares.dtype.type]


@inlined
def error_bound(rate: float, square: float, distance: float) -> float:
    """The error of a rough distance from x to any z that near, as |z|² ≤ 2|x|² + 2|x - z|²."""
    underflow = 1e-30 if rate > 1e-10 else 0.0  # of float32
    return rate * (3 * square + 2 * min(distance, 1e305)) + underflow


@inlined
def squared_distance(left: Rows, i: int, right: Rows, j: int) -> float:
    """From the differences, so no digits cancel. Both sides are dense, or both sparse."""
    a, b, total = left.starts[i], right.starts[j], 0.0
    if left.dense:
        for feature in range(left.width):
            total += (left.values[np.uintp(a + feature)] - right.values[np.uintp(b + feature)]) ** 2
        return total
    a_end, b_end = left.starts[i + 1], right.starts[j + 1]
    while a < a_end and b < b_end:
        order = left.features[np.uintp(a)] - right.features[np.uintp(b)]
        x, z = left.values[np.uintp(a)], right.values[np.uintp(b)]
        total += (x * (order <= 0) - z * (order >= 0)) ** 2
        a, b = a + (order <= 0), b + (order >= 0)
    for entry in range(a, a_end):
        total += left.values[np.uintp(entry)] ** 2
    for entry in range(b, b_end):
        total += right.values[np.uintp(entry)] ** 2
    return total


@intrinsic
def at_most(_: Any, a: Any, b: Any) -> Any:
    """Two words with a bit for each lane, set where a ≤ b."""
    words = types.UniTuple(types.uint64, 2)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *values), ir.IntType(a.count))
        bits = builder.zext(bits, ir.IntType(128))
        halves = bits, builder.lshr(bits, bits.type(64))
        return context.make_tuple(
            builder, words, [builder.trunc(half, ir.IntType(64)) for half in halves]
        )

    return words(a, b), generate


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The place of the lowest bit that is set."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(True))

    return types.intp(word), generate
