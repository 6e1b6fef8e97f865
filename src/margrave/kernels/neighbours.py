"""Exact neighbour search: what a ball around each point holds.

A panel of points walks a k-d tree together. Rough distances from the tile loop rule out nearly
every pair, allowing for their error, and the exact distance decides the rest.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from margrave.kernels import kdtree
from margrave.kernels.allowance import Allowance
from margrave.kernels.distances import (
    PRODUCTS,
    are_whole,
    at_most,
    error_bound,
    error_rate,
    lowest_bit,
    rough_distances,
    rough_precision,
    squared_distance,
)
from margrave.kernels.kdtree import Tree
from margrave.kernels.panel import TILE, Panel, Side, new_panel, pack
from margrave.kernels.points import Points
from margrave.kernels.rows import Rows
from margrave.kernels.tiles import fill_tile
from margrave.runtime.arrays import Floats, Indices, Matrix
from margrave.runtime.jit import compiled, inlined
from margrave.runtime.job import in_slices, report
from margrave.runtime.memory import aligned
from margrave.runtime.simd import lane_count, load, maximum, padded, splat, store, total

_WORK_PER_CALL = 10_000_000  # entries read
_TREE_ROUNDING = 1e-4  # relative, of a distance to a node, summed along the deepest path
_DISTANCE, _OWN, _OTHER = range(3)


class Balls(NamedTuple):
    """For each point, the mass in its ball, its own included: of its label and of any other."""

    radius: Floats
    own: Floats
    other: Floats
    own_on_rim: Floats  # the part of `own` at exactly the radius
    other_on_rim: Floats


class _Cloud(NamedTuple):
    """The points in the tree's order."""

    tree: Tree
    rough: Side
    error_rate: float  # zero if the rough distances are exact
    exact: Rows
    labels: Indices
    masses: Floats


class _Goal(NamedTuple):
    """A ball shrinks while it holds `mass`. Squared distances up to `floor` count as equal."""

    mass: float
    floor: float
    ceiling: float
    window: int  # so many points on either side in the tree's order give a first radius


class _Walk(NamedTuple):
    """One thread's search, which can pause. All distances are squared."""

    panel: Panel
    radius: Floats  # by lane
    reach: Floats  # the radius plus the error of a rough distance
    shells: Floats  # by lane, in rising order: a distance and the masses found at it
    shell_counts: Indices
    held: Floats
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
        self._rough = Points(X, frame, chosen).side(dtype)
        self._exact = Points.around(np.zeros(X.shape[1]), X, chosen).rows  # centring rounds
        is_exact = self._rough.squares.max() < 2**21 and are_whole(self._exact.values)
        self._error_rate = 0.0 if is_exact else error_rate(self._rough)
        self._labels = labels[self._order].astype(np.intp)

    def holding(self, mass: float, masses: Floats, centres: Indices | None = None) -> Balls:
        """The least ball around each centre that holds `mass`. No point's mass is under 1."""
        window = min(math.ceil(mass), len(masses))
        return self._search(_Goal(float(mass), 0.0, math.inf, window), masses, centres)

    def within(self, radius: float, masses: Floats, centres: Indices | None = None) -> Balls:
        """The closed ball of that radius around each centre. Its rim is not told apart."""
        square = radius * radius * (1 + 1e-15)
        while math.sqrt(square) > radius:
            square = math.nextafter(square, 0)
        return self._search(_Goal(math.inf, square, square, 0), masses, centres)

    def _search(self, goal: _Goal, masses: Floats, centres: Indices | None) -> Balls:
        places = np.empty_like(self._order)
        places[self._order] = np.arange(len(places))
        places = places if centres is None else places[centres]
        queries = np.flatnonzero(np.bincount(places))
        rough, masses = self._rough, masses[self._order].astype(float)
        cloud = _Cloud(self._tree, rough, self._error_rate, self._exact, self._labels, masses)
        found, allowance = np.empty((len(queries), 5)), Allowance()

        def search(part: slice) -> None:
            walk, done, depth = _new_walk(rough, goal), 0, 0
            report("finding neighbours", rows=part.start, of=len(queries))
            while done < part.stop - part.start:
                allowance.check()
                done, depth = _advance(cloud, goal, queries[part], walk, done, depth, found[part])

        in_slices(search, len(queries), 3000, padded(1, rough.squares.dtype.type))
        found[:, 0] **= 0.5
        return Balls(*found[np.cumsum(np.bincount(places) > 0)[places] - 1].T)


def _new_walk(side: Side, goal: _Goal) -> _Walk:
    dtype = side.squares.dtype.type
    lanes, depth = padded(1, dtype), kdtree.MAX_DEPTH + 2
    vectors = aligned(depth + 2, lanes, dtype)
    return _Walk(
        new_panel(side),
        np.empty(lanes),
        vectors[0],
        np.empty((lanes, goal.window + 3, 3)),
        np.empty(lanes, np.intp),
        np.empty(lanes),
        np.empty((depth, 2), np.intp),
        vectors[1:],
    )


@compiled
def _advance(
    cloud: _Cloud, goal: _Goal, queries: Indices, walk: _Walk, done: int, depth: int, found: Floats
) -> tuple[int, int]:
    """Search for a while. Return the queries done, and the depth of the stack for the next."""
    tree, lanes, work = cloud.tree, lane_count(walk.reach), 0
    entries = 8 + len(cloud.exact.values) // len(cloud.labels)
    columns = np.empty(TILE, np.intp)
    while done < len(queries) and work < _WORK_PER_CALL:
        some = queries[done : done + lanes]
        if depth == 0:
            _begin(cloud, goal, some, walk)
            depth, work = 1, work + 2 * goal.window * lanes * entries
        depth -= 1
        node, start = walk.pending[depth, 0], walk.pending[depth, 1]
        low, high = at_most(load(walk.gaps, depth * lanes), load(walk.reach, 0))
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
            _finish(walk, found[done : done + len(some)])
            done += len(some)
    return done, depth


@inlined
def _begin(cloud: _Cloud, goal: _Goal, queries: Indices, walk: _Walk) -> None:
    pack(cloud.rough, queries, walk.panel)
    store(walk.reach, 0, splat(walk.reach, -np.inf))  # spare lanes find nothing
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
        walk.shell_counts[lane], walk.held[lane] = 0, 0
        _set_radius(cloud, walk, lane, radius)


@inlined
def _set_radius(cloud: _Cloud, walk: _Walk, lane: int, radius: float) -> None:
    error = error_bound(cloud.error_rate, walk.panel.squares[lane], radius)
    walk.radius[lane], walk.reach[lane] = radius, radius * (1 + _TREE_ROUNDING) + error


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
def _scan(cloud: _Cloud, goal: _Goal, queries: Indices, walk: _Walk, columns: Indices) -> int:
    """Offer a tile of points to the balls that they may lie in, and count the offers."""
    panel, offers, scratch = walk.panel, 0, len(walk.gaps) - 1
    fill_tile(PRODUCTS, panel, cloud.rough, columns)
    for j in range(len(columns)):
        column = columns[j]
        rough = rough_distances(panel, j, cloud.rough.squares[column])
        low, high = at_most(rough, load(walk.reach, 0))
        if not (low | high) or cloud.masses[column] == 0:
            continue
        store(walk.gaps, scratch * lane_count(walk.gaps), rough)
        for base, bits in ((0, low), (64, high)):
            while bits:
                lane = base + lowest_bit(bits)
                bits &= bits - np.uint64(1)
                offers += 1
                row, distance = queries[lane], float(walk.gaps[scratch, lane])
                error = walk.reach[lane] - walk.radius[lane]
                if cloud.error_rate and not distance + error < goal.floor:
                    distance = squared_distance(cloud.exact, row, cloud.exact, column)
                distance = max(distance, goal.floor)
                if distance <= walk.radius[lane]:
                    kind = _OWN if cloud.labels[row] == cloud.labels[column] else _OTHER
                    _admit(cloud, goal, walk, lane, distance, kind, cloud.masses[column])
    return offers


@inlined
def _admit(
    cloud: _Cloud, goal: _Goal, walk: _Walk, lane: int, distance: float, kind: int, mass: float
) -> None:
    shells = walk.shells[lane]
    place = count = walk.shell_counts[lane]
    while place and shells[place - 1, _DISTANCE] >= distance:
        place -= 1
    if place == count or shells[place, _DISTANCE] != distance:
        for later in range(count, place, -1):
            for field in range(3):
                shells[np.uintp(later), field] = shells[np.uintp(later - 1), field]
        shells[place, _DISTANCE], shells[place, _OWN], shells[place, _OTHER] = distance, 0, 0
        count += 1
    shells[place, kind] += mass
    held = walk.held[lane] + mass
    for last in range(count - 1, 0, -1):
        inner = held - shells[last, _OWN] - shells[last, _OTHER]
        if inner < goal.mass:
            break
        held, count = inner, last
    walk.held[lane], walk.shell_counts[lane] = held, count
    if held >= goal.mass:
        _set_radius(cloud, walk, lane, shells[count - 1, _DISTANCE])


@inlined
def _finish(walk: _Walk, found: Floats) -> None:
    for lane in range(len(found)):
        for field in range(5):
            found[lane, field] = 0
        for place in range(walk.shell_counts[lane]):
            distance, own, other = walk.shells[lane, place]
            found[lane, 0], found[lane, 3], found[lane, 4] = distance, own, other
            found[lane, 1] += own
            found[lane, 2] += other
