"""An interior-point start for the linear kernel (Mehrotra 1992; Ferris & Munson 2002).

With K = XX', a Newton step needs only a matrix of the features' size, and the number of steps
hardly depends on C or on the columns' scales, both of which make SMO crawl.
"""

import numpy as np
from scipy import linalg

from margrave.kernels.points import Points
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.blas import serial_blas
from margrave.runtime.job import report, time_left
from margrave.solver.variables import Variables

_MOST_FEATURES = 2000
_MOST_STEPS = 150
_SIDES = np.array([[1.0], [-1.0]])  # how a rise changes the room to the lower and upper bounds


def applies(variables: Variables) -> bool:
    """Whether the boxes are finite, and of a size whose products stay in range."""
    return bool(1e-100 < (variables.upper - variables.lower).max() < 1e100)


def expected_cost(points: Points, size: int) -> float:
    """Roughly, in nanoseconds, for so many variables; infinite if the points are too wide."""
    width, entries = points.rows.width, points.mean_entries
    if width > _MOST_FEATURES:
        return np.inf
    return 50 * (size * (60 + 6 * entries + points.scatter_cost) + width**3 / 100)


def near_optimum(
    points: Points, variables: Variables, target: Floats, totals: Floats, tol: float
) -> tuple[Floats, Indices]:
    """Coefficients close to the optimum, and all variables in order of how undecided they are."""
    span = variables.upper - variables.lower
    movable = np.flatnonzero(span > 1e-15 * span.max())  # descent can see to the rest
    part, span = variables.take(movable), span[movable]
    with serial_blas():
        room, price = _follow_path(points, part, target[movable], totals, tol)
    pressure = price * span / room  # large where a bound will hold at the optimum
    nearest = np.where(pressure[0] > pressure[1], part.lower, part.upper)
    decided = pressure.max(axis=0) / (np.ptp(target) or price.max(axis=0).mean())
    coef = np.zeros(variables.size)
    coef[movable] = np.where(decided > 1, nearest, part.lower + room[0]).clip(
        part.lower, part.upper
    )
    return coef, movable[np.argsort(decided)]


def _follow_path(
    points: Points, variables: Variables, target: Floats, totals: Floats, tol: float
) -> tuple[Floats, Floats]:
    """Each variable's room to its two bounds and their multipliers, with the products near zero."""
    rows, _, _, lower, upper, group, groups = variables
    room, offsets = np.tile((upper - lower) / 2, (2, 1)), np.zeros(groups)

    def residual() -> Floats:
        return target - points.project(rows, points.combine(rows, lower + room[0])) - offsets[group]

    price = np.maximum(-_SIDES * residual(), 0)
    price += price.mean() + tol
    enough = 1e-6 * tol * room.mean() / max(1, room.mean() * points.squares[rows].mean()) ** 0.5
    for _ in range(_MOST_STEPS):
        products = room * price
        barrier = products.mean()
        report("interior point", barrier=barrier)
        if not barrier > enough or time_left() <= 0:
            break
        try:
            newton = _Newton(points, variables, (price / room).sum(axis=0))
        except linalg.LinAlgError:  # as close as float64 allows
            break
        slope, shortfall = residual(), totals - np.bincount(group, lower + room[0], groups)

        change, _ = newton.solve(slope, shortfall)  # predict, aiming at products of zero
        room_change = _SIDES * change
        price_change = -price * (1 + room_change / room)
        step = _longest_step(room, room_change, price, price_change)
        reached = np.mean((room + step * room_change) * (price + step * price_change))
        aim = (barrier * (reached / barrier) ** 2 - room_change * price_change) / room

        change, shift = newton.solve(slope + aim[0] - aim[1], shortfall)  # and correct
        room_change = _SIDES * change
        price_change = aim - price * (1 + room_change / room)
        step = 0.99 * _longest_step(room, room_change, price, price_change)
        room += step * room_change
        price += step * price_change
        offsets += step * shift
    return room, price


def _longest_step(room: Floats, room_change: Floats, price: Floats, price_change: Floats) -> float:
    return -1 / min((room_change / room).min(), (price_change / price).min(), -1)


class _Newton:
    """Solves (D + XX') change + shift[group] = slope, with each group's sum of changes set."""

    def __init__(self, points: Points, variables: Variables, diagonal: Floats) -> None:
        self.points, self.rows, self.group = points, variables.rows, variables.group
        # Free variables have a vanishing diagonal, which Woodbury's identity divides by.
        self.ease = 1 / (diagonal + 1e-13 * points.squares[self.rows])
        own = [self.ease * (self.group == number) for number in range(variables.groups)]
        border = np.array([points.combine(self.rows, weights) for weights in own])
        core = np.eye(points.rows.width) + points.scatter(self.rows, self.ease)
        matrix = np.block([[core, border.T], [border, np.diag(np.sum(own, axis=1) + 1e-300)]])
        self.factor = linalg.cho_factor(matrix, check_finite=False)

    def solve(self, slope: Floats, shortfall: Floats) -> tuple[Floats, Floats]:
        eased = self.ease * slope
        sums = np.bincount(self.group, eased, len(shortfall)) - shortfall
        known = np.concatenate([self.points.combine(self.rows, eased), sums])
        weights, shift = np.split(
            linalg.cho_solve(self.factor, known, check_finite=False), [-len(sums)]
        )
        return eased - self.ease * (
            self.points.project(self.rows, weights) + shift[self.group]
        ), shift
