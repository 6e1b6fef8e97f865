"""One against one: the layout of LIBSVM's coefficients, and the vote.

Support vectors are grouped by class. In the pair of classes a < b, those of a have their
coefficients in row b - 1 and those of b in row a, and a positive value is a vote for a.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from margrave.runtime.arrays import Floats, Indices, ranges
from margrave.runtime.jit import compiled
from margrave.runtime.job import in_slices
from margrave.svm.training_set import TrainingSet

_BATCH = 2**20  # variables posed at once


class Pairs(NamedTuple):
    """The points of some pairs of classes, end to end. A pair's first class is its positive one."""

    points: Indices
    cuts: Indices
    sign: Floats
    weights: Floats
    class_weights: Floats  # of each point's class
    matrix_row: Indices  # where each point's coefficient belongs

    def sum(self, values: Floats) -> Floats:
        """From a value for each point, one for each pair."""
        return np.add.reduceat(values, self.cuts[:-1], axis=-1)

    def spread(self, values: Floats) -> Floats:
        """From a value for each pair, one for each point."""
        return values.repeat(self.cuts[1:] - self.cuts[:-1], axis=-1)


def class_pairs(classes: int) -> Indices:
    return np.array(list(combinations(range(classes), 2)))


def in_batches(data: TrainingSet, class_weights: Floats) -> Iterator[Pairs]:
    """All the pairs, in order, as many at a time as bounded memory allows."""
    sizes, by_class = (
        np.bincount(data.labels),
        np.argsort(data.labels.astype(np.int16), kind="stable"),
    )
    starts, every = np.cumsum(sizes) - sizes, class_pairs(len(sizes))
    step = max(1, _BATCH // (2 * int(sizes.max())))
    for first in range(0, len(every), step):
        own, other = every[first : first + step].ravel(), every[first : first + step, ::-1].ravel()
        counts = sizes[own]
        points = by_class[ranges(starts[own], counts)]
        yield Pairs(
            points,
            np.append(0, np.cumsum(counts)[1::2]),
            np.where(own < other, 1.0, -1.0).repeat(counts),
            data.weights[points],
            class_weights[own].repeat(counts),
            (other - (other > own)).repeat(counts),
        )


def assemble(
    rows: Indices, coef: Floats, matrix_row: Indices, codes: Indices, classes: int
) -> tuple[Indices, Floats]:
    """The support vectors' rows, by class, and the matrix of their coefficients."""
    place = np.zeros(len(codes), np.intp)
    place[rows] = 1
    support = np.flatnonzero(place)
    support = support[np.argsort(codes[support], kind="stable")]
    place[support] = np.arange(len(support))
    matrix = np.zeros((classes - 1, len(support)))
    matrix[matrix_row, place[rows]] = coef
    return support, matrix


def by_pair(coef: Floats, sizes: Indices) -> sparse.csr_array:
    """The coefficients with one row for each pair."""
    matrix_row, column = np.nonzero(coef)
    own = np.repeat(np.arange(len(sizes)), sizes)[column]
    other = matrix_row + (matrix_row >= own)
    a, b = np.minimum(own, other), np.maximum(own, other)
    pair = a * (2 * len(sizes) - a - 3) // 2 + b - 1
    shape = len(sizes) * (len(sizes) - 1) // 2, coef.shape[1]
    return sparse.csr_array((coef[matrix_row, column], (pair, column)), shape=shape)


def pair_values(sums: Floats, intercept: Floats) -> Floats:
    """Decision values of shape (rows, pairs), from each class's sums."""
    sums, values = np.ascontiguousarray(sums), np.empty((sums.shape[2], len(intercept)))
    in_slices(
        lambda part: _combine(sums, intercept, part.start, part.stop, values),
        len(values),
        2 * len(intercept),
    )
    return values


def vote(values: Floats, classes: int, error: float) -> tuple[Indices, NDArray[np.bool_]]:
    """Each row's winner, the first of any tie; and whether an `error` could change it."""
    winners, unsure = np.empty(len(values), np.intp), np.empty(len(values), bool)

    def count(part: slice) -> None:
        _vote(values[part], error, np.empty((2, classes), np.intp), winners[part], unsure[part])

    in_slices(count, len(values), 2 * values.shape[1])
    return winners, unsure


def least_margins(values: Floats, codes: Indices, classes: int) -> Floats:
    """For each row, the least of the values of its class's pairs, signed in its favour."""
    first, second = np.triu_indices(classes, 1)
    pair = np.zeros((classes, classes), np.intp)
    pair[first, second] = pair[second, first] = np.arange(len(first))
    signs = np.sign(np.arange(classes)[:, None] - codes)
    margins = signs * values[np.arange(len(codes)), pair[:, codes]]
    return margins.min(axis=0, where=signs != 0, initial=np.inf)


def scores(values: Floats, classes: int) -> Floats:
    """scikit-learn's one-against-rest scores: votes, with ties broken by the summed values."""
    first, second = class_pairs(classes).T
    wins, losses = (sparse.eye_array(classes, format="csr")[side] for side in (first, second))
    confidence = values @ (wins - losses)
    votes = (values >= 0) @ wins + (values < 0) @ losses
    return votes + confidence / (3 * (np.abs(confidence) + 1))


@compiled
def _combine(sums: Floats, intercept: Floats, first: int, last: int, values: Floats) -> None:
    for start in range(first, last, 16):  # a few rows at a time keeps reads and writes in cache
        pair = 0
        for a in range(len(sums)):
            for b in range(a + 1, len(sums)):
                for row in range(start, min(start + 16, last)):
                    values[row, pair] = sums[a, b - 1, row] + sums[b, a, row] + intercept[pair]
                pair += 1


@compiled
def _vote(
    values: Floats, error: float, tally: Indices, winners: Indices, unsure: NDArray[np.bool_]
) -> None:
    least, most = tally[0], tally[1]
    for row in range(len(values)):
        for a in range(len(least)):
            least[a] = most[a] = 0
        pair = winner = 0
        for a in range(len(least)):
            for b in range(a + 1, len(least)):
                for_a, for_b = values[row, pair] > error, values[row, pair] <= -error
                least[a], most[a] = least[a] + for_a, most[a] + (not for_b)
                least[b], most[b] = least[b] + for_b, most[b] + (not for_a)
                pair += 1
            if least[a] > least[winner]:
                winner = a
        winners[row], unsure[row] = winner, False
        for a in range(len(least)):
            unsure[row] |= a != winner and most[a] + (a < winner) > least[winner]
