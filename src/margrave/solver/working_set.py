"""Which variables are still in play, and which of those to move next."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import compiled
from margrave.solver.variables import Extremes, Variables


def in_play(variables: Variables, extremes: Extremes) -> NDArray[np.bool_]:
    """The variables that belong to some violating pair. The others are idle for now."""
    playing = np.empty(variables.size, bool)
    _mark(variables, extremes.tops, extremes.bottoms, playing)
    return playing


def choose(variables: Variables, kept: Indices, size: int) -> Indices:
    """The `kept` variables, and the worst violators of each group and direction, in order."""
    quota = (size - len(kept)) // (2 * variables.groups)
    chosen, slope = [kept], np.empty(variables.size)
    for group in range(variables.groups):
        for direction in (1, -1):
            _slopes(variables, group, direction, slope)
            slope[kept] = np.inf
            steepest = np.argpartition(slope, quota)[:quota]
            chosen.append(steepest[slope[steepest] < np.inf])
    return np.unique(np.concatenate(chosen))


@compiled
def _mark(variables: Variables, tops: Floats, bottoms: Floats, playing: NDArray[np.bool_]) -> None:
    _, coef, residual, lower, upper, group, _ = variables
    for i in range(len(coef)):
        rising = (coef[i] < upper[i]) & (residual[i] > bottoms[np.uint8(group[i])])
        falling = (coef[i] > lower[i]) & (residual[i] < tops[np.uint8(group[i])])
        playing[i] = rising | falling


@compiled
def _slopes(variables: Variables, number: int, direction: int, slope: Floats) -> None:
    """The objective's slope as each variable of a group moves one way; infinite where it cannot."""
    _, coef, residual, lower, upper, group, _ = variables
    bound = upper if direction > 0 else lower
    for i in range(len(coef)):
        movable = (coef[i] != bound[i]) & (group[i] == number)
        slope[i] = -direction * residual[i] if movable else np.inf
