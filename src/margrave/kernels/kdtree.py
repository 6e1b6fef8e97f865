"""A k-d tree over dense or sparse rows, which lets a search skip what is far away."""

from typing import NamedTuple

import numpy as np

from margrave.kernels.rows import Rows
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import compiled, inlined
from margrave.runtime.job import time_left

MAX_DEPTH = 64
_LEAF = 48
_SAMPLE = 24  # rows that a split is chosen from
_ROWS_PER_CALL = 500_000


class Tree(NamedTuple):
    """Node 0 is the root. Each other node is bounded in the feature that its parent split."""

    spans: Indices  # the node's first and last-plus-one places in the tree's order
    children: Indices  # the first of two, or 0 for a leaf
    parents: Indices
    features: Indices
    bounds: Floats  # that feature's least and greatest value; then those that held before


def build(rows: Rows) -> tuple[Tree, Indices]:
    """The tree, and the order of the rows in which each node's are consecutive."""
    count = len(rows.starts) - 1
    room = count // 4 + 1
    children, parents, features = np.zeros((3, room), np.intp)
    tree = Tree(np.zeros((room, 2), np.intp), children, parents, features, np.zeros((room, 4)))
    tree.spans[0, 1] = count
    order, moments = np.arange(count), np.zeros((3, rows.width))
    done, made = 0, 1
    while done < made:
        time_left()
        done, made = _grow(rows, tree, order, moments, done, made)
    return Tree(*(field[:made].copy() for field in tree)), order


def typical_leaf_width(tree: Tree) -> float:
    """How far a leaf extends in the feature last split; infinite if that says nothing."""
    widths = np.diff(tree.bounds[tree.children == 0, :2])
    return float(np.median(widths[widths > 0])) if widths.any() else np.inf


@compiled
def _grow(
    rows: Rows, tree: Tree, order: Indices, moments: Floats, node: int, made: int
) -> tuple[int, int]:
    work = 0
    while node < made and work < _ROWS_PER_CALL:
        start, stop = tree.spans[node, 0], tree.spans[node, 1]
        if stop - start > _LEAF and made + 2 <= len(tree.spans) and _depth(tree, node) < MAX_DEPTH:
            feature, cut = _widest_feature(rows, order[start:stop], moments)
            middle = start + _divide(rows, order[start:stop], feature, cut, tree.bounds[made:])
            work += stop - start + rows.starts[-1] // len(order) * _SAMPLE // 4
            if start < middle < stop:
                tree.children[node] = made
                _attach(tree, made, node, feature, start, middle)
                _attach(tree, made + 1, node, feature, middle, stop)
                made += 2
        node += 1
    return node, made


@inlined
def _depth(tree: Tree, node: int) -> int:
    depth = 0
    while node:
        node, depth = tree.parents[node], depth + 1
    return depth


@inlined
def _attach(tree: Tree, node: int, parent: int, feature: int, start: int, stop: int) -> None:
    tree.spans[node, 0], tree.spans[node, 1] = start, stop
    tree.parents[node], tree.features[node] = parent, feature
    while parent and tree.features[parent] != feature:
        parent = tree.parents[parent]
    tree.bounds[node, 2] = tree.bounds[parent, 0] if parent else -np.inf
    tree.bounds[node, 3] = tree.bounds[parent, 1] if parent else np.inf


@inlined
def _widest_feature(rows: Rows, members: Indices, moments: Floats) -> tuple[int, float]:
    """The feature that varies most in a sample, and its mean. `moments` is left zero."""
    best, cut, widest = 0, 0.0, -1.0
    for stage in range(3):
        for k in range(_SAMPLE):
            row = members[k * len(members) // _SAMPLE]
            for entry in range(rows.starts[row], rows.starts[row + 1]):
                feature = entry - rows.starts[row] if rows.dense else rows.features[entry]
                mean = moments[1, feature] / _SAMPLE
                if stage == 0:
                    moments[0, feature] += 1
                    moments[1, feature] += rows.values[entry]
                elif stage == 1:
                    moments[2, feature] += (rows.values[entry] - mean) ** 2
                else:
                    spread = moments[2, feature] + (_SAMPLE - moments[0, feature]) * mean**2
                    if spread > widest:
                        best, cut, widest = feature, mean, spread
                    moments[0, feature] = moments[1, feature] = moments[2, feature] = 0
    return best, cut


@inlined
def _divide(rows: Rows, members: Indices, feature: int, cut: float, bounds: Floats) -> int:
    """Move the members under `cut` to the front, count them, and note each side's range."""
    under, least, below, above, most = 0, np.inf, -np.inf, np.inf, -np.inf
    for place in range(len(members)):
        row = members[place]
        value = _value(rows, row, feature)
        least, most = min(least, value), max(most, value)
        below = max(below, value if value < cut else -np.inf)
        above = min(above, np.inf if value < cut else value)
        members[place], members[under] = members[under], row
        under += value < cut
    bounds[0, 0], bounds[0, 1], bounds[1, 0], bounds[1, 1] = least, below, above, most
    return under


@inlined
def _value(rows: Rows, row: int, feature: int) -> float:
    if rows.dense:
        return rows.values[np.uintp(row * rows.width + feature)]
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        if rows.features[np.uintp(entry)] >= feature:
            return rows.values[entry] if rows.features[entry] == feature else 0.0
    return 0.0
