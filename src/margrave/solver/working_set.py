"""Which variables are still in play, and which of those to move next."""

import numpy as np
from numpy.typing import NDArray

from margrave.kernels import Operator
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import compiled, inlined, vectorised
from margrave.solver.variables import Extremes, Variables


def in_play(variables: Variables, extremes: Extremes) -> Indices:
    """The variables that belong to some violating pair.

    Where most are zero, those that only the very worst violators pair with will likely stay so.
    """
    playing, (tops, bottoms, gap) = np.zeros(variables.size, bool), extremes
    if 3 * np.count_nonzero(variables.coef) < variables.size:
        inset = np.clip(tops - bottoms, 0, gap) / 5
        tops, bottoms = tops - inset, bottoms + inset
    _mark(variables, tops, bottoms, playing)
    return np.flatnonzero(playing)


class Chooser:
    """Picks successive working sets: the worst violators, and free variables to absorb them.

    Without the free ones, each block would undo the one before.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._newcomers, self._sparsity = np.empty(0, np.intp), 1

    def choose(self, kernel: Operator, variables: Variables) -> Indices:
        free = variables.free()
        if np.count_nonzero(free) > self.size // 2 and kernel.has_neighbourhoods():
            core = self._patch(kernel, variables)
        else:
            core = self._newcomers[free[self._newcomers]][: self.size // 2]
        self._newcomers = _worst_violators(variables, core, self.size - len(core), self._sparsity)
        return np.sort(np.concatenate([core, self._newcomers]))

    def learn(self, moved: int) -> None:
        """Where few of a block moved, its violators crowded one spot: thin the next ones out."""
        if 4 * moved < self.size:
            self._sparsity = min(2 * self._sparsity, 16)
        elif 2 * moved > self.size:
            self._sparsity = max(self._sparsity // 2, 1)

    def _patch(self, kernel: Operator, variables: Variables) -> Indices:
        """The neighbours of the worst violator.

        What converges slowest is the balance between nearby points, so with more free variables
        than a block holds, solving patch by patch takes half the work of scattered blocks.
        """
        scores = np.empty(variables.size)
        _violations(variables, scores)
        worst, candidates, count = scores.argmax(), np.flatnonzero(scores >= 0), self.size * 9 // 10
        if len(candidates) <= count:
            return candidates
        return candidates[kernel.nearest(variables.rows[candidates], variables.rows[worst], count)]


def _worst_violators(variables: Variables, excluded: Indices, count: int, sparsity: int) -> Indices:
    """Up to `count` variables, in equal parts from each group and direction.

    Each part has the very worst, and the worst of a sample of one in `sparsity`.
    """
    found = np.empty((variables.groups, 2, count // (2 * variables.groups)), np.intp)
    taken = np.zeros(variables.size, bool)
    taken[excluded] = True
    stride = max(1, min(sparsity, variables.size // (4 * count)))
    _pick(variables, taken, stride, np.empty(variables.size), np.empty(found.shape[2]), found)
    return np.sort(found[found >= 0])


@compiled
def _mark(variables: Variables, tops: Floats, bottoms: Floats, playing: NDArray[np.bool_]) -> None:
    _, coef, residual, lower, upper, group, groups = variables
    for number in range(groups):
        top, bottom = tops[number], bottoms[number]
        for i in range(len(coef)):
            rising = (coef[i] < upper[i]) & (residual[i] > bottom)
            falling = (coef[i] > lower[i]) & (residual[i] < top)
            playing[i] |= (rising | falling) & (group[i] == number)


@vectorised
def _violations(variables: Variables, out: Floats) -> None:
    """How far each residual is from its group's free ones' mean; negative if a bound holds it."""
    _, coef, residual, lower, upper, group, groups = variables
    for number in range(groups):
        total = count = 0.0
        for i in range(len(coef)):
            value, free = residual[i], (lower[i] < coef[i]) & (coef[i] < upper[i])
            counts = free & (group[i] == number)
            total, count = total + (value if counts else 0.0), count + counts
        level = total / max(count, 1)
        for i in range(len(coef)):
            excess, before = residual[i] - level, out[i]
            rising = excess if coef[i] < upper[i] else -np.inf
            falling = -excess if coef[i] > lower[i] else -np.inf
            out[i] = max(rising, falling) if group[i] == number else before


@compiled
def _pick(
    variables: Variables,
    taken: NDArray[np.bool_],
    stride: int,
    gains: Floats,
    heap: Floats,
    found: Indices,
) -> None:
    _, coef, residual, lower, upper, group, groups = variables
    for number in range(groups):
        for side, (sign, bound) in enumerate(((1, upper), (-1, lower))):
            for i in range(len(coef)):
                gain = sign * residual[i]
                movable = (coef[i] != bound[i]) & (group[i] == number) & ~taken[i]
                gains[i] = gain if movable else -np.inf
            places = found[number, side]
            _keep_highest(gains, 0, 1, heap[:1], places[:1])
            if places[0] >= 0:
                gains[places[0]] = -np.inf
            _keep_highest(gains, places[0] % stride, stride, heap[1:], places[1:])
            for i in places:
                if i >= 0:
                    taken[i] = True


@inlined
def _keep_highest(values: Floats, first: int, stride: int, heap: Floats, places: Indices) -> None:
    """Fill `places` with those of the highest values, and with -1 where too few are finite."""
    for slot in range(len(heap)):
        heap[slot], places[slot] = -np.inf, -1
    for i in range(first, len(values), stride):
        if values[np.uintp(i)] > heap[0]:
            slot, child = 0, 1
            while child < len(heap):
                child += heap[min(child + 1, len(heap) - 1)] < heap[child]
                if heap[child] >= values[np.uintp(i)]:
                    break
                heap[slot], places[slot] = heap[child], places[child]
                slot, child = child, 2 * child + 1
            heap[slot], places[slot] = values[np.uintp(i)], i
