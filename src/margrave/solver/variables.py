"""The solver's state, for all of a problem's variables or for a subset of them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import compiled, vectorised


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

    def rows_but(self, skipped: Indices) -> Indices:
        """The rows of all but some variables, which are given in rising order."""
        rows = np.empty(self.size - len(skipped), np.intp)
        _copy_around(self.rows, skipped, rows)
        return rows

    def subtract(self, values: Floats, skipped: Indices) -> None:
        """Take a value from the residual of each of `rows_but(skipped)`."""
        _subtract_around(self.residual, skipped, values)

    def free(self) -> NDArray[np.bool_]:
        return (self.coef > self.lower) & (self.coef < self.upper)

    def extremes(self) -> Extremes:
        tops, bottoms = np.empty(self.groups), np.empty(self.groups)
        return Extremes(tops, bottoms, find_extremes(self, tops, bottoms))

    def offsets(self) -> Floats:
        """By group, as in LIBSVM: the free variables' mean residual, or the middle of the slack."""
        offsets = np.empty(self.groups)
        find_offsets(self, offsets)
        return offsets


class Extremes(NamedTuple):
    tops: Floats  # by group, the highest residual of a variable that can rise
    bottoms: Floats  # and the lowest of one that can fall
    gap: float  # the KKT gap: the most that a top exceeds its bottom


@compiled
def _copy_around(rows: Indices, skipped: Indices, out: Indices) -> None:
    first = 0
    for count in range(len(skipped) + 1):
        last = skipped[count] if count < len(skipped) else len(rows)
        for i in range(first, last):
            out[np.uintp(i - count)] = rows[np.uintp(i)]
        first = last + 1


@compiled
def _subtract_around(residual: Floats, skipped: Indices, values: Floats) -> None:
    first = 0
    for count in range(len(skipped) + 1):
        last = skipped[count] if count < len(skipped) else len(residual)
        for i in range(first, last):
            residual[np.uintp(i)] -= values[np.uintp(i - count)]
        first = last + 1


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
def find_offsets(variables: Variables, offsets: Floats) -> None:
    """A variable that only rounding keeps off its bound is not free: it would pin the offset."""
    _, coef, residual, lower, upper, group, groups = variables
    dust = 0.0
    for i in range(len(coef)):
        dust = max(dust, 1e-12 * abs(coef[i]))
    for number in range(groups):
        total, count, top, bottom = 0.0, 0, -np.inf, np.inf
        for i in range(len(coef)):
            member, margin = group[i] == number, min(dust, 1e-6 * (upper[i] - lower[i]))
            rises = member & (coef[i] < upper[i] - margin)
            falls = member & (coef[i] > lower[i] + margin)
            total, count = total + residual[i] * (rises & falls), count + (rises & falls)
            top = max(top, residual[i] if rises else -np.inf)
            bottom = min(bottom, residual[i] if falls else np.inf)
        if count == 0:
            for end in top, bottom:
                if abs(end) < np.inf:
                    total, count = total + end, count + 1
        offsets[number] = total / max(count, 1)
