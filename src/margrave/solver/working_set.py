"""Which variables are still in play, and which of those to move next."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from margrave.kernels import Operator
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import compiled
from margrave.solver.variables import Extremes, Variables


def in_play(variables: Variables, extremes: Extremes) -> Indices:
    """The variables that belong to some violating pair. The others are idle for now."""
    playing = np.empty(variables.size, bool)
    _mark(variables, extremes.tops, extremes.bottoms, playing)
    return np.flatnonzero(playing)


class Chooser:
    """Picks successive working sets: the worst violators, and free variables to absorb them.

    Without the free ones, each block would undo the one before.
    """

    def __init__(self, kernel: Operator, size: int) -> None:
        self.kernel, self.size = kernel, size
        self._newcomers = np.empty(0, np.intp)

    def choose(self, variables: Variables) -> Indices:
        free = variables.free()
        if self.kernel.is_local and np.count_nonzero(free) > self.size // 2:
            core = self._patch(variables, free)
        else:
            core = self._newcomers[free[self._newcomers]][: self.size // 2]
        self._newcomers = _worst_violators(variables, core, self.size - len(core))
        return np.sort(np.concatenate([core, self._newcomers]))

    def _patch(self, variables: Variables, free: NDArray[np.bool_]) -> Indices:
        """The neighbours of the worst violator.

        What converges slowest is the balance between nearby points, so with more free variables
        than a block holds, solving patch by patch takes half the work of scattered blocks.
        """
        levels = variables.offsets()
        wanted = free.copy()
        worst = _mark_violators(variables, levels, wanted)
        candidates, count = np.flatnonzero(wanted), self.size * 9 // 10
        if len(candidates) <= count:
            return candidates
        nearness = self.kernel.nearness(variables.rows[candidates], variables.rows[worst])
        return candidates[np.argpartition(-nearness, count)[:count]]


def _worst_violators(variables: Variables, excluded: Indices, count: int) -> Indices:
    """Up to `count` variables, in equal parts from each group and direction."""
    quota = count // (2 * variables.groups)
    found, slope = [excluded], np.empty(variables.size)
    for group in range(variables.groups):
        for direction in (1, -1):
            _slopes(variables, group, direction, slope)
            slope[np.concatenate(found)] = np.inf
            steepest = np.argpartition(slope, quota)[:quota]
            found.append(steepest[slope[steepest] < np.inf])
    return np.sort(np.concatenate(found[1:]))


@compiled
def _mark(variables: Variables, tops: Floats, bottoms: Floats, playing: NDArray[np.bool_]) -> None:
    _, coef, residual, lower, upper, group, _ = variables
    for i in range(len(coef)):
        rising = (coef[i] < upper[i]) & (residual[i] > bottoms[np.uint8(group[i])])
        falling = (coef[i] > lower[i]) & (residual[i] < tops[np.uint8(group[i])])
        playing[i] = rising | falling


@compiled
def _mark_violators(variables: Variables, levels: Floats, marks: NDArray[np.bool_]) -> int:
    """Also mark those that would move towards their group's level; return the farthest from it."""
    _, coef, residual, lower, upper, group, _ = variables
    worst, farthest = 0, 0.0
    for i in range(len(coef)):
        excess = residual[i] - levels[np.uint8(group[i])]
        violation = max(excess * (coef[i] < upper[i]), -excess * (coef[i] > lower[i]))
        marks[i] |= violation > 0
        if violation > farthest:
            worst, farthest = i, violation
    return worst


@compiled
def _slopes(variables: Variables, number: int, direction: int, slope: Floats) -> None:
    """The objective's slope as each variable of a group moves one way; infinite where it cannot."""
    _, coef, residual, lower, upper, group, _ = variables
    bound = upper if direction > 0 else lower
    for i in range(len(coef)):
        movable = (coef[i] != bound[i]) & (group[i] == number)
        slope[i] = -direction * residual[i] if movable else np.inf
