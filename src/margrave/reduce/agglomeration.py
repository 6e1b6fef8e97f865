"""CURE's merging (Guha, Rastogi & Shim 1998): the closest two clusters join, again and again.

A cluster is named after its first member. Each remembers the nearest of the clusters older than
itself, and looks again only when that pair comes up and the other has changed. So a large cluster
that grows, and is everyone's nearest, does not send everyone looking after each merge.
"""

import math
from typing import NamedTuple

import numpy as np

from margrave.kernels.allowance import Allowance
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import compiled, inlined
from margrave.runtime.job import report
from margrave.runtime.simd import lane_count, load, padded, splat, total

_WORK_PER_CALL = 1e8  # coordinates read
_WORTH_VECTORS = 24  # features


class _Clusters(NamedTuple):
    points: Floats
    shrink: float
    following: Indices  # the next member of the same cluster, or -1
    sums: Floats
    weights: Floats
    scattered: Indices  # the members behind the representatives; -1 after the last
    anchors: Indices  # by member and turn: the scattered member that it was last measured to
    anchor_distances: Floats  # and how far that was, since a growing cluster keeps most of them
    shrunk: Floats  # by member: where it lies as a representative
    # The living clusters are packed in the first columns of these three:
    names: Indices
    means: Floats  # a row for each feature
    radii: Floats  # from the mean to the farthest representative
    columns: Indices  # by name; -1 for a cluster that is gone


class _Queue(NamedTuple):
    distances: Floats  # squared, to the partner; negative before the first look
    partners: Indices
    births: Indices  # a merged cluster is born anew; so, in a sense, is one that is gone
    winners: Indices  # a tournament tree, with the closest pair's cluster at 1


class Merged(NamedTuple):
    clusters: Indices  # each point's, numbered in the order of their first members
    representatives: Indices  # the members that stand for them, before shrinking


def agglomerate(
    points: Floats, weights: Floats, start: Indices, count: int, representatives: int, shrink: float
) -> Merged:
    """Merge the clusters in `start` down to `count`. Ties go to the pair with the first member."""
    size, width = points.shape
    if width > _WORTH_VECTORS:
        points = np.pad(points, ((0, 0), (0, padded(width, np.float64) - width)))
    _, names, start = np.unique(start, return_index=True, return_inverse=True)
    by_turn = size, min(representatives, size)
    clusters = _Clusters(
        np.ascontiguousarray(points),
        float(shrink),
        np.full(size, -1),
        np.zeros(points.shape),
        np.zeros(size),
        np.full(by_turn, -1),
        np.full(by_turn, -1),
        np.empty(by_turn),
        np.zeros(points.shape),
        names.copy(),
        np.zeros((width, len(names))),
        np.zeros(len(names)),
        np.full(size, -1),
    )
    clusters.columns[names] = np.arange(len(names))
    unlooked, every = np.where(clusters.columns < 0, np.inf, -1.0), np.arange(size)
    queue = _Queue(unlooked, every.copy(), every - size, np.tile(every, 2))
    scratch, mean = np.empty(size), np.zeros((1, points.shape[1]))
    _begin(clusters, queue, names[start], weights, scratch, mean)

    living, allowance = len(names), Allowance()
    while living > count:
        allowance.check()
        report("merging", clusters=living)
        living = _merge(clusters, queue, living, count, scratch, mean)
    names = np.sort(clusters.names[:living])
    scattered = clusters.scattered[names]
    return Merged(_numbers(clusters.following, names), np.sort(scattered[scattered >= 0]))


@compiled
def _begin(
    clusters: _Clusters,
    queue: _Queue,
    owners: Indices,
    weights: Floats,
    scratch: Floats,
    mean: Floats,
) -> None:
    for point in range(len(owners) - 1, -1, -1):
        name = owners[point]
        clusters.weights[name] += weights[point]
        for feature in range(clusters.points.shape[1]):
            clusters.sums[name, feature] += weights[point] * clusters.points[point, feature]
        if point != name:
            clusters.following[point], clusters.following[name] = clusters.following[name], point
    for name in clusters.names:
        _represent(clusters, name, scratch, mean)
    for node in range(len(owners) - 1, 0, -1):
        _play(queue, node)


@compiled
def _merge(
    clusters: _Clusters, queue: _Queue, living: int, count: int, scratch: Floats, mean: Floats
) -> int:
    work = 0
    while living > count and work < _WORK_PER_CALL:
        name = queue.winners[1]
        partner = queue.partners[name]
        if queue.births[partner] < queue.births[name]:
            name, gone = min(name, partner), max(name, partner)
            living -= 1
            _absorb(clusters, name, gone, living)
            work += _represent(clusters, name, scratch, mean) * mean.size
            queue.births[name] = queue.births[gone] = len(scratch) - living
            _enter(queue, gone, gone, np.inf)
        partner, distance, compared = _nearest(clusters, queue.births, name, scratch[:living])
        _enter(queue, name, partner, distance)
        work += (living + compared) * (mean.size + 4)
    return living


@compiled
def _numbers(following: Indices, names: Indices) -> Indices:
    numbers = np.empty(len(following), np.intp)
    for number in range(len(names)):
        member = names[number]
        while member >= 0:
            numbers[member], member = number, following[member]
    return numbers


@inlined
def _absorb(clusters: _Clusters, name: int, gone: int, last: int) -> None:
    tail = gone
    while clusters.following[tail] >= 0:
        tail = clusters.following[tail]
    clusters.following[tail], clusters.following[name] = clusters.following[name], gone
    clusters.weights[name] += clusters.weights[gone]
    hole, moved = clusters.columns[gone], clusters.names[last]
    for feature in range(len(clusters.means)):
        clusters.sums[name, feature] += clusters.sums[gone, feature]
        clusters.means[feature, hole] = clusters.means[feature, last]
    clusters.names[hole], clusters.radii[hole] = moved, clusters.radii[last]
    clusters.columns[moved], clusters.columns[gone] = hole, -1


@compiled
def _represent(clusters: _Clusters, name: int, gaps: Floats, mean: Floats) -> int:
    """Choose and shrink a cluster's representatives, and count the distances that it took."""
    points, column, radius, work = clusters.points, clusters.columns[name], 0.0, 0
    for feature in range(len(clusters.means)):
        mean[0, feature] = clusters.sums[name, feature] / clusters.weights[name]
        clusters.means[feature, column] = mean[0, feature]
    last = -1
    for turn in range(clusters.scattered.shape[1]):
        member, farthest, widest = name, -1, -1.0
        while member >= 0:
            if turn == 0 or clusters.anchors[member, turn] != last:
                gap = _distance(points, member, mean if turn == 0 else points, max(last, 0))
                clusters.anchors[member, turn], clusters.anchor_distances[member, turn] = last, gap
            gap = clusters.anchor_distances[member, turn]
            gaps[member] = gap = gap if turn < 2 else min(gap, gaps[member])
            if gap > widest or (gap == widest and member < farthest):
                farthest, widest = member, gap
            member, work = clusters.following[member], work + 1
        clusters.scattered[name, turn] = last = farthest if widest > 0 or turn == 0 else -1
        if last < 0:
            for unused in range(turn, clusters.scattered.shape[1]):
                clusters.scattered[name, unused] = -1
            break
        for feature in range(len(clusters.means)):
            x = points[last, feature]
            clusters.shrunk[last, feature] = x + clusters.shrink * (mean[0, feature] - x)
        radius = max(radius, _distance(clusters.shrunk, last, mean, 0))
    clusters.radii[column] = math.sqrt(radius)
    return work


@inlined
def _nearest(
    clusters: _Clusters, births: Indices, name: int, apart: Floats
) -> tuple[int, float, int]:
    """The nearest older cluster and its distance. Most are ruled out by their means and radii."""
    own, radii = clusters.columns[name], clusters.radii
    for column in range(len(apart)):
        apart[column] = 0
    for feature in range(len(clusters.means)):
        means = clusters.means[feature]
        centre = means[own]
        for column in range(len(apart)):
            apart[column] += (means[column] - centre) ** 2
    likeliest, least, birth = own, np.inf, births[name]
    for column in range(len(apart)):
        apart[column] += 0.0 if births[np.uintp(clusters.names[column])] < birth else np.inf
        if apart[column] < least:
            likeliest, least = column, apart[column]
    if likeliest == own:
        return name, np.inf, 0
    partner = clusters.names[likeliest]
    best, compared = _linkage(clusters, name, partner)
    reach = math.sqrt(best) + radii[own]
    for column in range(len(apart)):
        if apart[column] <= (reach + radii[column]) ** 2 * (1 + 1e-9) and column != likeliest:
            other = clusters.names[column]
            distance, pairs = _linkage(clusters, name, other)
            compared += pairs
            if distance < best or (distance == best and other < partner):
                partner, best, reach = other, distance, math.sqrt(distance) + radii[own]
    return partner, best, compared


@inlined
def _linkage(clusters: _Clusters, a: int, b: int) -> tuple[float, int]:
    least, pairs = np.inf, 0
    for i in clusters.scattered[a]:
        if i < 0:
            break
        for j in clusters.scattered[b]:
            if j < 0:
                break
            least, pairs = min(least, _distance(clusters.shrunk, i, clusters.shrunk, j)), pairs + 1
    return least, pairs


@inlined
def _distance(left: Floats, i: int, right: Floats, j: int) -> float:
    width = left.shape[1]
    if width <= _WORTH_VECTORS:
        distance = 0.0
        for feature in range(width):
            distance += (left[np.uintp(i), feature] - right[np.uintp(j), feature]) ** 2
        return distance
    squares = splat(left, 0)
    for feature in range(0, width, lane_count(left)):
        difference = load(left, i * width + feature) - load(right, j * width + feature)
        squares += difference * difference
    return total(squares)


@inlined
def _enter(queue: _Queue, name: int, partner: int, distance: float) -> None:
    queue.distances[name], queue.partners[name] = distance, partner
    node = (name + len(queue.partners)) // 2
    while node:
        _play(queue, node)
        node //= 2


@inlined
def _play(queue: _Queue, node: int) -> None:
    a, b = queue.winners[2 * node], queue.winners[2 * node + 1]
    queue.winners[node] = a if _rank(queue, a) <= _rank(queue, b) else b


@inlined
def _rank(queue: _Queue, name: int) -> tuple[float, int, int]:
    partner = queue.partners[name]
    return queue.distances[name], min(name, partner), max(name, partner)
