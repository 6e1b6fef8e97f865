"""Sequential minimal optimisation on a stored block, with the pairs of Fan, Chen & Lin (2005)."""

import numpy as np

from margrave.runtime.arrays import Floats
from margrave.runtime.jit import compiled, inlined
from margrave.runtime.memory import aligned
from margrave.runtime.simd import (
    Lanes,
    accumulate,
    if_greater,
    lane_count,
    lane_numbers,
    largest,
    load,
    load_part,
    maximum,
    splat,
    store,
)
from margrave.solver.variables import Extremes, Variables

_BARRED = 1e30


def smo(K: Floats, block: Variables, extremes: Extremes, tol: float, max_steps: int) -> int:
    """Improve `block` in place until its gap is under `tol`, and return the steps taken.

    K[j] is the block's column j, padded to whole vectors. The residuals come back only as accurate
    as K's precision.
    """
    work = aligned(2 + 2 * block.groups, K.shape[1], K.dtype.type)
    flattest = 4 * float(np.finfo(K.dtype).eps)
    return run_smo(K, block, extremes.tops, extremes.gap, tol, max_steps, flattest, work)


@compiled
def run_smo(
    K: Floats,
    block: Variables,
    tops: Floats,
    unit: float,
    tol: float,
    max_steps: int,
    flattest: float,
    work: Floats,
) -> int:
    _, coef, residual, lower, upper, group, groups = block
    # g is the residual, from its group's top and in units of the gap, to suit any precision.
    g, diagonal, bars = work[0, : len(coef) + -len(coef) % lane_count(K)], work[1], work[2:]
    size = 0.0
    for t in range(len(g)):
        g[t] = diagonal[t] = 0
        for row in range(2 * groups):
            bars[row, t] = _BARRED
        if t < len(coef):
            g[t], diagonal[t] = (residual[t] - _finite(tops[group[t]])) / unit, K[t, t]
            size = max(size, abs(K[t, t]))
            _set_bars(block, t, bars)
    flattest *= size if size > 0 else 1.0

    steps = settled = turn = i = j = 0
    move = gap = 0.0
    while True:
        rising = _move_and_find_top(g, move, K[i], K[j], bars[2 * turn])
        if settled == groups or steps == max_steps:
            break
        if bars[2 * turn, rising] == 0:
            j, gap = _find_partner(g, rising, K[rising], diagonal, bars[2 * turn + 1], flattest)
            i = rising
        if bars[2 * turn, rising] or not gap * unit > tol or bars[2 * turn + 1, j]:
            settled, i, j, move = settled + 1, 0, 0, 0.0  # with no pair, i and j may be padding
        else:
            curvature = max(np.float64(diagonal[i]) + diagonal[j] - 2.0 * K[i, j], flattest)
            rise, fall = upper[i] - coef[i], coef[j] - lower[j]
            step = min((np.float64(g[i]) - g[j]) * unit / curvature, rise, fall)
            coef[i] = upper[i] if step == rise else min(coef[i] + step, upper[i])
            coef[j] = lower[j] if step == fall else max(coef[j] - step, lower[j])
            _set_bars(block, i, bars)
            _set_bars(block, j, bars)
            steps, settled, move = steps + 1, 0, step / unit
        turn = (turn + 1) % groups
    for t in range(len(coef)):
        residual[t] = g[t] * unit + _finite(tops[group[t]])
    return steps


@compiled
def subtract_columns(K: Floats, coef: Floats, residual: Floats, sums: Floats) -> None:
    """residual -= K @ coef, summed in float64 in `sums`, which is as long as K's padded rows."""
    for i in range(len(sums)):
        sums[i] = 0
    for j in range(len(coef)):
        for t in range(0, len(coef) if coef[j] else 0, lane_count(K)):
            accumulate(sums, t, coef[j] * load(K[j], t))
    for i in range(len(coef)):
        residual[i] -= sums[i]


@inlined
def _finite(top: float) -> float:
    return top if top > -np.inf else 0.0


@inlined
def _set_bars(block: Variables, t: int, bars: Floats) -> None:
    """Rows 2k and 2k + 1 bar all but the variables of group k that can rise, and can fall."""
    bars[2 * block.group[t], t] = 0 if block.coef[t] < block.upper[t] else _BARRED
    bars[2 * block.group[t] + 1, t] = 0 if block.coef[t] > block.lower[t] else _BARRED


@inlined
def _move_and_find_top(g: Floats, move: float, rose: Floats, fell: Floats, bars: Floats) -> int:
    place = splat(load_part(g, 0), 0)
    best = splat(place, -np.inf)
    for t in range(0, len(g), lane_count(best)):
        moved = load_part(g, t) - move * (load_part(rose, t) - load_part(fell, t))
        store(g, t, moved)
        score = moved - load_part(bars, t)
        best, place = maximum(score, best), if_greater(score, best, t, place)
    return _position(best, place)


@inlined
def _find_partner(
    g: Floats, i: int, column: Floats, diagonal: Floats, bars: Floats, flattest: float
) -> tuple[int, float]:
    """The variable whose fall, as i rises, gains most; and the gap."""
    best = place = widest = splat(load_part(g, 0), 0)
    for t in range(0, len(g), lane_count(best)):
        slope = maximum(g[i] - load_part(g, t) - load_part(bars, t), 0)
        curvature = maximum(
            diagonal[i] + load_part(diagonal, t) - 2 * load_part(column, t), flattest
        )
        gain = slope * slope / curvature
        best, place = maximum(gain, best), if_greater(gain, best, t, place)
        widest = maximum(slope, widest)
    return _position(best, place), largest(widest)


@inlined
def _position(best: Lanes, place: Lanes) -> int:
    """The index of the best score, from each lane's best and the vector it was met in."""
    return int(largest(if_greater(largest(best), best, -1, place + lane_numbers(best))))
