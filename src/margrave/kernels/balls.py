"""Balls that shrink as points are offered to them. Exact distances decide what they hold."""

from typing import NamedTuple

import numpy as np

from margrave.kernels.distances import error_bound, squared_distance
from margrave.kernels.kdtree import Tree
from margrave.kernels.panel import Side
from margrave.kernels.rows import Rows
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import inlined

_TREE_ROUNDING = 1e-4  # relative, of a distance to a node, summed along the deepest path
_DISTANCE, _OWN, _OTHER = range(3)


class Cloud(NamedTuple):
    """The points in the tree's order."""

    tree: Tree
    rough: Side
    error_rate: float  # zero if the rough distances are exact
    exact: Rows
    labels: Indices
    masses: Floats


class Goal(NamedTuple):
    """A ball shrinks while it holds `mass`. Squared distances up to `floor` count as equal."""

    mass: float
    floor: float
    ceiling: float
    window: int  # so many points on either side in the tree's order give a first radius


class OpenBalls(NamedTuple):
    """A ball for each lane of a search in progress. All distances are squared."""

    squares: Floats  # of the centres
    radius: Floats
    reach: Floats  # the radius plus the error of a rough distance
    shells: Floats  # in rising order: a distance and the masses found at it
    shell_counts: Indices
    held: Floats


def open_balls(goal: Goal, squares: Floats, reach: Floats) -> OpenBalls:
    radius, held = np.empty((2, len(reach)))
    shells, counts = np.empty((len(reach), goal.window + 3, 3)), np.empty(len(reach), np.intp)
    return OpenBalls(squares, radius, reach, shells, counts, held)


@inlined
def empty(cloud: Cloud, balls: OpenBalls, lane: int, radius: float) -> None:
    balls.shell_counts[lane], balls.held[lane] = 0, 0
    set_radius(cloud, balls, lane, radius)


@inlined
def set_radius(cloud: Cloud, balls: OpenBalls, lane: int, radius: float) -> None:
    error = error_bound(cloud.error_rate, balls.squares[lane], radius)
    balls.radius[lane], balls.reach[lane] = radius, radius * (1 + _TREE_ROUNDING) + error


@inlined
def offer(
    cloud: Cloud, goal: Goal, balls: OpenBalls, lane: int, centre: int, point: int, rough: float
) -> None:
    """Put the point in the lane's ball, if it lies there."""
    distance, error = float(rough), balls.reach[lane] - balls.radius[lane]
    if cloud.error_rate and not distance + error < goal.floor:
        distance = squared_distance(cloud.exact, centre, cloud.exact, point)
    distance = max(distance, goal.floor)
    if distance <= balls.radius[lane]:
        kind = _OWN if cloud.labels[centre] == cloud.labels[point] else _OTHER
        _admit(cloud, goal, balls, lane, distance, kind, cloud.masses[point])


@inlined
def _admit(
    cloud: Cloud, goal: Goal, balls: OpenBalls, lane: int, distance: float, kind: int, mass: float
) -> None:
    shells = balls.shells[lane]
    place = count = balls.shell_counts[lane]
    while place and shells[place - 1, _DISTANCE] >= distance:
        place -= 1
    if place == count or shells[place, _DISTANCE] != distance:
        for later in range(count, place, -1):
            for field in range(3):
                shells[np.uintp(later), field] = shells[np.uintp(later - 1), field]
        shells[place, _DISTANCE], shells[place, _OWN], shells[place, _OTHER] = distance, 0, 0
        count += 1
    shells[place, kind] += mass
    held = balls.held[lane] + mass
    for last in range(count - 1, 0, -1):
        inner = held - shells[last, _OWN] - shells[last, _OTHER]
        if inner < goal.mass:
            break
        held, count = inner, last
    balls.held[lane], balls.shell_counts[lane] = held, count
    if held >= goal.mass:
        set_radius(cloud, balls, lane, shells[count - 1, _DISTANCE])


@inlined
def finish(balls: OpenBalls, found: Floats) -> None:
    """Write a row for each ball: its squared radius, and the masses in it and on its rim."""
    for lane in range(len(found)):
        for field in range(5):
            found[lane, field] = 0
        for place in range(balls.shell_counts[lane]):
            distance, own, other = balls.shells[lane, place]
            found[lane, 0], found[lane, 3], found[lane, 4] = distance, own, other
            found[lane, 1] += own
            found[lane, 2] += other
