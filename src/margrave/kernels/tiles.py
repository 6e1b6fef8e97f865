"""The inner loop of everything: kernel values, one register-sized tile at a time."""

from typing import Any, NamedTuple

import numpy as np

from margrave.kernels.panel import TILE, Panel, Side, pack
from margrave.kernels.products import dot_products, squared_distances
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import compiled, inlined
from margrave.runtime.simd import (
    SQUARE,
    accumulate,
    exp2,
    lane_count,
    load,
    load_part,
    maximum,
    splat,
    store,
    total,
    transpose,
)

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
                        partial += coef[output, np.uintp(start + j)] * load(panel.tile, j * lanes)
                    accumulate(out, (segment * outputs + output) * length + offset + first, partial)


@compiled
def turned_sums(
    formula: Formula,
    left: Side,
    rows: Indices,
    right: Side,
    columns: Indices,
    coef: Floats,
    panel: Panel,
    out: Floats,
) -> None:
    """Add coef[j] * k(rows[i], columns[j]) to out[i], with the columns in the panel.

    `coef` is padded with zeros to whole vectors.
    """
    lanes = lane_count(panel.tile)
    for first in range(0, len(columns), lanes):
        pack(right, columns[first : first + lanes], panel)
        for start in range(0, len(rows), TILE):
            some = rows[start : start + TILE]
            fill_tile(formula, panel, left, some)
            for i in range(len(some)):
                out[start + i] += total(load(coef, first) * load(panel.tile, i * lanes))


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
    is_symmetric: bool,
) -> None:
    """Set out[j, offset + i] to k(rows[i], columns[j]).

    If that `is_symmetric`, and made of whole vectors, half its squares are mirrored from the rest.
    They alternate like a chessboard's, so that each panel has as much to do.
    """
    lanes, width = lane_count(panel.tile), out.shape[1]
    for first in range(offset, offset + len(rows), lanes):
        pack(left, rows[first - offset :][:lanes], panel)
        for start in range(0, len(columns), TILE):
            distance = (start // lanes - first // lanes) * is_symmetric
            if distance and (distance > 0) == (distance % 2 == 0):
                continue
            some = columns[start : start + TILE]
            fill_tile(formula, panel, right, some)
            for j in range(len(some)):
                store(out, (start + j) * width + first, load(panel.tile, j * lanes))
            for i in range(0, lanes if distance else 0, SQUARE):
                for j in range(0, TILE, SQUARE):
                    transpose(panel.tile, j * lanes + i, out, (first + i) * width + start + j)


@inlined
def fill_tile(formula: Formula, panel: Panel, side: Side, columns: Indices) -> None:
    """Set panel.tile[j] to the kernel values of the panel's rows with columns[j]."""
    if formula.kind == DISTANT_GAUSSIAN:
        squared_distances(panel, side.rows, columns)
    else:
        dot_products(panel, side.rows, columns)

    tile, lanes, scale = panel.tile, lane_count(panel.tile), formula.scale
    if formula.kind == GAUSSIAN:
        own = load(panel.squares, 0)
        for j in range(len(columns)):
            square = side.squares[np.uintp(columns[j])]
            store(tile, j * lanes, exponent(scale, load(tile, j * lanes), own, square))
        _raise_two(tile, len(columns) * lanes)
    elif formula.kind == DISTANT_GAUSSIAN:
        for j in range(len(columns)):
            store(tile, j * lanes, load(tile, j * lanes) * (-0.5 * scale))
        _raise_two(tile, len(columns) * lanes)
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
def exponent(scale: float, products: Any, squares: Any, square: float) -> Any:
    return products * scale + (squares * (-0.5 * scale) + splat(squares, square) * (-0.5 * scale))


@inlined
def _raise_two(powers: Floats, count: int) -> None:
    """A loop of its own: within another, the chain of steps is too long for turns to overlap."""
    for at in range(0, count, lane_count(load_part(powers, 0))):
        store(powers, at, exp2(load_part(powers, at)))
