"""Exact neighbour search: what a ball around each point holds.

A panel of points walks a k-d tree together. Rough distances from the tile loop rule out nearly
every pair, allowing for their error, and the exact distance decides the rest. On a GPU a sieve
takes the place of the walk.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from margrave.kernels import kdtree
from margrave.kernels.allowance import Allowance
from margrave.kernels.balls import Cloud, Goal, OpenBalls, empty, finish, offer, open_balls
from margrave.kernels.distances import (
    PRODUCTS,
    are_whole,
    at_most,
    error_rate,
    lowest_bit,
    rough_distances,
    rough_precision,
    squared_distance,
)
from margrave.kernels.kdtree import Tree
from margrave.kernels.panel import TILE, Panel, Side, new_panel, pack
from margrave.kernels.points import Points
from margrave.kernels.sieve import Sieve, beats_tree
from margrave.kernels.tiles import fill_tile
from margrave.runtime.arrays import Floats, Indices, Matrix
from margrave.runtime.device import current_device
from margrave.runtime.jit import compiled, inlined
from margrave.runtime.job import in_slices, report
from margrave.runtime.memory import aligned
from margrave.runtime.simd import lane_count, load, maximum, padded, splat, store, total

_WORK_PER_CALL = 10_000_000  # entries read


class Balls(NamedTuple):
    """For each point, the mass in its ball, its own included: of its label and of any other."""

    radius: Floats
    own: Floats
    other: Floats
    own_on_rim: Floats  # the part of `own` at exactly the radius
    other_on_rim: Floats


class _Walk(NamedTuple):
    """One thread's search, which can pause. All distances are squared."""

    panel: Panel
    balls: OpenBalls
    pending: Indices  # a stack of nodes, each with the next place to read in it
    gaps: Floats  # from each lane to each pending node; the last row is scratch


class Neighbourhoods:
    """The `chosen` rows of X as labelled points, indexed for searches among themselves."""

    def __init__(self, X: Matrix, chosen: Indices, labels: Indices) -> None:
        points = Points.around(None, X, chosen)
        self._tree, self._order = kdtree.build(points.rows)
        dtype = rough_precision(points, kdtree.typical_leaf_width(self._tree) ** 2)
        frame, chosen = points.frame, chosen[self._order]
        del points
        points, device = Points(X, frame, chosen), current_device()
        self._rough = points.side(dtype)
        self._sieve = Sieve(device, points, dtype) if device and beats_tree(points) else None
        del points
        self._exact = Points.around(np.zeros(X.shape[1]), X, chosen).rows  # centring rounds
        is_exact = self._rough.squares.max() < 2**21 and are_whole(self._exact.values)
        self._error_rate = 0.0 if is_exact else error_rate(self._rough)
        self._labels = labels[self._order].astype(np.intp)

    def holding(self, mass: float, masses: Floats, centres: Indices | None = None) -> Balls:
        """The least ball around each centre that holds `mass`. No point's mass is under 1."""
        window = min(math.ceil(mass), len(masses))
        return self._search(Goal(float(mass), 0.0, math.inf, window), masses, centres)

    def within(self, radius: float, masses: Floats, centres: Indices | None = None) -> Balls:
        """The closed ball of that radius around each centre. Its rim is not told apart."""
        square = radius * radius * (1 + 1e-15)
        while math.sqrt(square) > radius:
            square = math.nextafter(square, 0)
        return self._search(Goal(math.inf, square, square, 0), masses, centres)

    def _search(self, goal: Goal, masses: Floats, centres: Indices | None) -> Balls:
        places = np.empty_like(self._order)
        places[self._order] = np.arange(len(places))
        places = places if centres is None else places[centres]
        queries = np.flatnonzero(np.bincount(places))
        rough, masses = self._rough, masses[self._order].astype(float)
        cloud = Cloud(self._tree, rough, self._error_rate, self._exact, self._labels, masses)
        found, allowance = np.empty((len(queries), 5)), Allowance()

        def search(part: slice) -> None:
            walk, done, depth = _new_walk(rough, goal), 0, 0
            report("finding neighbours", rows=part.start, of=len(queries))
            while done < part.stop - part.start:
                allowance.check()
                done, depth = _advance(cloud, goal, queries[part], walk, done, depth, found[part])

        if self._sieve is None:
            in_slices(search, len(queries), 3000, padded(1, rough.squares.dtype.type))
        else:
            self._sieve.search(cloud, goal, queries, found, allowance)
        found[:, 0] **= 0.5
        return Balls(*found[np.cumsum(np.bincount(places) > 0)[places] - 1].T)


def _new_walk(side: Side, goal: Goal) -> _Walk:
    dtype = side.squares.dtype.type
    lanes, depth = padded(1, dtype), kdtree.MAX_DEPTH + 2
    vectors, panel = aligned(depth + 2, lanes, dtype), new_panel(side)
    balls = open_balls(goal, panel.squares, vectors[0])
    return _Walk(panel, balls, np.empty((depth, 2), np.intp), vectors[1:])


@compiled
def _advance(
    cloud: Cloud, goal: Goal, queries: Indices, walk: _Walk, done: int, depth: int, found: Floats
) -> tuple[int, int]:
    """Search for a while. Return the queries done, and the depth of the stack for the next."""
    tree, lanes, work = cloud.tree, lane_count(walk.balls.reach), 0
    entries = 8 + len(cloud.exact.values) // len(cloud.labels)
    columns = np.empty(TILE, np.intp)
    while done < len(queries) and work < _WORK_PER_CALL:
        some = queries[done : done + lanes]
        if depth == 0:
            _begin(cloud, goal, some, walk)
            depth, work = 1, work + 2 * goal.window * lanes * entries
        depth -= 1
        node, start = walk.pending[depth, 0], walk.pending[depth, 1]
        low, high = at_most(load(walk.gaps, depth * lanes), load(walk.balls.reach, 0))
        if (low | high) and tree.children[node]:
            _push_children(tree, tree.children[node], walk, depth)
            depth += 2
        elif low | high:
            count = min(TILE, tree.spans[node, 1] - start)
            for j in range(count):
                columns[j] = start + j
            work += (count + _scan(cloud, goal, some, walk, columns[:count])) * entries
            walk.pending[depth, 1] += count
            depth += start + count < tree.spans[node, 1]
        if depth == 0:
            finish(walk.balls, found[done : done + len(some)])
            done += len(some)
    return done, depth


@inlined
def _begin(cloud: Cloud, goal: Goal, queries: Indices, walk: _Walk) -> None:
    pack(cloud.rough, queries, walk.panel)
    store(walk.balls.reach, 0, splat(walk.balls.reach, -np.inf))  # spare lanes find nothing
    store(walk.gaps, 0, splat(walk.gaps, 0))
    walk.pending[0, 0] = walk.pending[0, 1] = 0
    for lane in range(len(queries)):
        row, radius = queries[lane], goal.ceiling
        if 2 * goal.window <= len(cloud.labels) and goal.window:
            first = min(max(row - goal.window + 1, 0), len(cloud.labels) - 2 * goal.window)
            for start in (first, first + goal.window):
                farthest = 0.0
                for other in range(start, start + goal.window):
                    farthest = max(farthest, squared_distance(cloud.exact, row, cloud.exact, other))
                radius = min(radius, farthest)
        empty(cloud, walk.balls, lane, radius)


@inlined
def _push_children(tree: Tree, first: int, walk: _Walk, depth: int) -> None:
    """Replace a node by its children, with the nearer on top."""
    lanes, bounds = lane_count(walk.gaps), tree.bounds
    values = walk.panel.values
    x = load(values, walk.panel.slots[tree.features[first]] * values.shape[1])
    known, before = load(walk.gaps, depth * lanes), _gap(x, bounds[first, 2], bounds[first, 3])
    left = known + (_gap(x, bounds[first, 0], bounds[first, 1]) - before)
    right = known + (_gap(x, bounds[first + 1, 0], bounds[first + 1, 1]) - before)
    swap = int(total(left - right) < 0)
    for side in range(2):
        place = depth + (side ^ swap)
        walk.pending[place, 0], walk.pending[place, 1] = first + side, tree.spans[first + side, 0]
        store(walk.gaps, place * lanes, right if side else left)


@inlined
def _gap(x: Any, least: float, most: float) -> Any:
    gap = maximum(maximum(least - x, x - most), 0)
    return gap * gap


@inlined
def _scan(cloud: Cloud, goal: Goal, queries: Indices, walk: _Walk, columns: Indices) -> int:
    """Offer a tile of points to the balls that they may lie in, and count the offers."""
    panel, offers, scratch = walk.panel, 0, len(walk.gaps) - 1
    fill_tile(PRODUCTS, panel, cloud.rough, columns)
    for j in range(len(columns)):
        column = columns[j]
        rough = rough_distances(panel, j, cloud.rough.squares[column])
        low, high = at_most(rough, load(walk.balls.reach, 0))
        if not (low | high) or cloud.masses[column] == 0:
            continue
        store(walk.gaps, scratch * lane_count(walk.gaps), rough)
        for base, bits in ((0, low), (64, high)):
            while bits:
                lane = base + lowest_bit(bits)
                bits &= bits - np.uint64(1)
                offers += 1
                distance = walk.gaps[scratch, lane]
                offer(cloud, goal, walk.balls, lane, queries[lane], column, distance)
    return offers
