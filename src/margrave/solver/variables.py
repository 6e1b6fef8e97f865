"""The solver's state, for all of a problem's variables or for a subset of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import vectorised


class Variables(NamedTuple):
    """Raising a coefficient lowers the objective at the rate of its residual, target - K @ coef.

    So the point is optimal when, in every group, no variable that can rise has a higher residual
    than one that can fall.
    """

    rows: Indices
    coef: Floats
    residual: Floats
    lower: Floats
    upper: Floats
    group: NDArray[np.int8]
    groups: int

    @property
    def size(self) -> int:
        return len(self.rows)

    def take(self, chosen: Indices) -> Variables:
        rows, coef, residual, lower, upper, group = (array[chosen] for array in self[:-1])
        return Variables(rows, coef, residual, lower, upper, group, self.groups)

    def put(self, chosen: Indices, part: Variables) -> None:
        self.coef[chosen], self.residual[chosen] = part.coef, part.residual

    def free(self) -> NDArray[np.bool_]:
        return (self.coef > self.lower) & (self.coef < self.upper)

    def extremes(self) -> Extremes:
        tops, bottoms = np.empty(self.groups), np.empty(self.groups)
        return Extremes(tops, bottoms, find_extremes(self, tops, bottoms))

    def offsets(self) -> Floats:
        """By group, as in LIBSVM: the free variables' mean residual, or the middle of the slack."""
        offsets = np.empty(self.groups)
        find_offsets(self, np.empty((2, self.groups)), offsets)
        return offsets


class Extremes(NamedTuple):
    tops: Floats  # by group, the highest residual of a variable that can rise
    bottoms: Floats  # and the lowest of one that can fall
    gap: float  # the KKT gap: the most that a top exceeds its bottom


@vectorised
def find_extremes(variables: Variables, tops: Floats, bottoms: Floats) -> float:
    _, coef, residual, lower, upper, group, groups = variables
    gap = 0.0
    for number in range(groups):
        top, bottom = -np.inf, np.inf
        for i in range(len(coef)):
            value, member = residual[i], group[i] == number
            top = max(top, value if member & (coef[i] < upper[i]) else -np.inf)
            bottom = min(bottom, value if member & (coef[i] > lower[i]) else np.inf)
        tops[number], bottoms[number], gap = top, bottom, max(gap, top - bottom)
    return gap


@vectorised
def find_offsets(variables: Variables, ends: Floats, offsets: Floats) -> None:
    _, coef, residual, lower, upper, group, groups = variables
    for number in range(groups):
        total, count = 0.0, 0
        for i in range(len(coef)):
            free = (coef[i] > lower[i]) & (coef[i] < upper[i]) & (group[i] == number)
            total, count = total + residual[i] * free, count + free
        if count == 0:
            find_extremes(variables, ends[0], ends[1])
            for end in ends[:, number]:
                if abs(end) < np.inf:
                    total, count = total + end, count + 1
        offsets[number] = total / max(count, 1)
