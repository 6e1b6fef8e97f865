"""Searches on a device: it measures every pair roughly, and the host decides those in doubt."""

import math

import numpy as np

from margrave.kernels.allowance import Allowance
from margrave.kernels.balls import (
    Cloud,
    Goal,
    OpenBalls,
    empty,
    finish,
    offer,
    open_balls,
    set_radius,
)
from margrave.kernels.distances import error_bound
from margrave.kernels.points import Points
from margrave.kernels.resident import Resident, is_too_sparse, products, slices
from margrave.runtime.arrays import Floats, Indices, Precision
from margrave.runtime.device import Array, Device
from margrave.runtime.jit import compiled
from margrave.runtime.job import report, side_by_side

ERROR_FACTOR = 2  # on the tile loop's error rate, as the lengths are part of the dot product
_LEAST_LANES = 256  # with fewer, reading the points would take longer than measuring them
_OFFERS_PER_CALL = 2**15
_GROUPS_PER_NEIGHBOUR = 8


def beats_tree(points: Points) -> bool:
    """An estimate: a tree's work per point doubles with every two features, and ours with n."""
    return math.log2(len(points) / 1e5) < points.rows.width / 2 and not is_too_sparse(points)


class Sieve:
    """Finds the points that may lie in each of some balls."""

    def __init__(self, device: Device, points: Points, dtype: Precision) -> None:
        self._device, self._points = device, Resident(device, points, dtype)

    def search(
        self, cloud: Cloud, goal: Goal, queries: Indices, found: Floats, allowance: Allowance
    ) -> None:
        """Write a row of `found` for each query."""
        cloud = cloud._replace(error_rate=ERROR_FACTOR * cloud.error_rate)
        columns = np.flatnonzero(cloud.masses)
        step = min(self._points.step(4 * _LEAST_LANES), len(columns) or 1)
        lanes = self._points.step(4 * max(step, 3 * goal.window))  # every pair may reach the host

        def fill(part: slice) -> None:
            report("finding neighbours", rows=part.start, of=len(queries))
            centres = queries[part]
            squares = cloud.rough.squares[centres]
            balls = open_balls(goal, squares, np.empty_like(squares))
            _begin(cloud, goal, balls)
            for some in slices(0, len(columns), step):
                places, rough = self._within_reach(cloud, goal, balls, centres, columns[some])
                for few in slices(0, len(places), _OFFERS_PER_CALL):
                    _offer_all(cloud, goal, balls, centres, columns[some], places[few], rough[few])
                allowance.check()
            _finish(balls, found[part])

        side_by_side(fill, list(slices(0, len(queries), lanes)))

    def _within_reach(
        self, cloud: Cloud, goal: Goal, balls: OpenBalls, centres: Indices, columns: Indices
    ) -> tuple[Indices, Floats]:
        """Places in the flattened matrix of rough distances, and the distances there."""
        device, xp = self._device, self._device.xp
        with device.turn():
            rough = _distances(device, self._points.take(centres), self._points.take(columns))
            if 0 < goal.window <= len(columns):
                _shrink(cloud, balls, device.download(_holding(device, rough, goal.window)))
            (places,) = xp.nonzero(xp.reshape(rough <= device.upload(balls.reach[:, None]), (-1,)))
            rough = xp.take(xp.reshape(rough, (-1,)), places)
            return device.download(places), device.download(rough)


def two_nearest(
    device: Device, points: Points, centres: Points, dtype: Precision
) -> tuple[Indices, Floats]:
    """Each point's two nearest centres by rough distance, and those distances: a row for each."""
    xp, left, right = device.xp, Resident(device, points, dtype), Resident(device, centres, dtype)
    places, distances = np.empty((2, len(points)), np.intp), np.empty((2, len(points)))
    with device.turn():
        every = np.arange(len(centres))
        Z, numbers = right.take(every), device.upload(every)
        for part in slices(0, len(points), left.step(len(centres))):
            rough = _distances(device, left.take(np.arange(part.start, part.stop)), Z)
            for rank in range(2):
                best = xp.argmin(rough, axis=1)
                places[rank, part] = device.download(best)
                distances[rank, part] = device.download(xp.min(rough, axis=1))
                if rank == 0:
                    rough = xp.where(best[:, None] == numbers, math.inf, rough)
    return places, distances.clip(0)


def _distances(device: Device, X: Array, Z: Array) -> Array:
    return products(device, X, Z, -2.0, 1.0, 0.0)


def _holding(device: Device, rough: Array, count: int) -> Array:
    """For each row, a value that at least `count` of its own are within, and not many more.

    The standard has no partial sort, so only the least value of each of a few groups is sorted.
    """
    xp, (rows, columns) = device.xp, rough.shape
    groups = min(_GROUPS_PER_NEIGHBOUR * count, columns)
    grouped = xp.reshape(rough[:, : columns - columns % groups], (rows, -1, groups))
    return xp.sort(xp.min(grouped, axis=1), axis=1, stable=False)[:, count - 1]


@compiled
def _begin(cloud: Cloud, goal: Goal, balls: OpenBalls) -> None:
    for lane in range(len(balls.reach)):
        empty(cloud, balls, lane, goal.ceiling)


@compiled
def _shrink(cloud: Cloud, balls: OpenBalls, rough_radii: Floats) -> None:
    for lane in range(len(rough_radii)):
        radius = max(float(rough_radii[lane]), 0.0)
        radius += 2 * error_bound(cloud.error_rate, balls.squares[lane], radius)
        set_radius(cloud, balls, lane, min(radius, balls.radius[lane]))


@compiled
def _offer_all(
    cloud: Cloud,
    goal: Goal,
    balls: OpenBalls,
    centres: Indices,
    columns: Indices,
    places: Indices,
    rough: Floats,
) -> None:
    for k in range(len(places)):
        lane, column = divmod(places[k], len(columns))
        offer(cloud, goal, balls, lane, centres[lane], columns[column], rough[k])


@compiled
def _finish(balls: OpenBalls, found: Floats) -> None:
    finish(balls, found)
