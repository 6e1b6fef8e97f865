"""The caller's rows as the solver sees them: shuffled, with copies merged into weights."""

import numpy as np

from margrave.kernels.duplicates import fingerprints, group_duplicates
from margrave.runtime.arrays import Floats, Indices, Matrix, ranges
from margrave.runtime.jit import compiled


class TrainingSet:
    """*Points* are the distinct rows of positive weight, in an order set by their content alone.

    So a whole-number weight equals repeating the row, and the order of the rows does not matter.
    X is None where the rows cannot be compared, as with a precomputed kernel; they stay in order.
    """

    def __init__(self, X: Matrix | None, labels: Floats, weights: Floats) -> None:
        chosen = np.flatnonzero(weights)
        if X is None:
            copies, starts = chosen, np.arange(len(chosen))
        else:
            copies, starts = group_duplicates(X, chosen, labels[chosen].astype(float))
        self._X, self._copies, self._copy_weights = X, copies, weights[copies]
        self._starts, self.copy_counts = starts, np.append(starts[1:], len(copies)) - starts
        self.rows = copies[starts]  # the caller's row that stands for each point
        self.labels = labels[self.rows]
        self.weights = np.add.reduceat(self._copy_weights, starts)

    def multiplicities(self) -> Indices:
        """How many rows each point stands for. Whole-number weights are rows too."""
        whole = (self.weights % 1 == 0).all() and self.weights.max() < 2**31
        return self.weights.astype(np.intp) if whole else self.copy_counts

    def reorder(self, order: Indices) -> None:
        self.rows, self.labels, self.weights = (
            self.rows[order],
            self.labels[order],
            self.weights[order],
        )
        self._starts, self.copy_counts = self._starts[order], self.copy_counts[order]

    def unmerge(
        self, points: Indices, coef: Floats, bound: Floats
    ) -> tuple[Indices, Floats, Indices]:
        """The caller's rows with a non-zero coefficient, those, and where in `points` each is from.

        `bound` limits each coefficient's size. Copies fill up one by one, so few are needed.
        """
        used = np.flatnonzero(coef)
        if len(self.rows) == len(self._copies):
            return self.rows[points[used]], coef[used], used
        counts = self.copy_counts[points[used]]
        places, sources = ranges(self._starts[points[used]], counts), np.repeat(used, counts)
        room = (bound[used] / self.weights[points[used]]).repeat(counts) * self._copy_weights[
            places
        ]
        _fill(counts, coef[used], bound[used], room)
        kept = np.flatnonzero(room)
        return self._copies[places[kept]], room[kept], sources[kept]

    def locate(self, vectors: Matrix, rows: Indices, labels: Floats | None = None) -> Indices:
        """The point equal to each of an earlier model's support vectors, or -1.

        Where rows cannot be compared, their positions `rows` are taken to be unchanged.
        """
        ours, theirs = self.rows, rows
        if self._X is not None:
            mine = np.zeros(len(ours)) if labels is None else self.labels.astype(float)
            labels = np.zeros(len(rows)) if labels is None else labels.astype(float)
            ours = fingerprints(self._X, self.rows, mine).view(np.int64)
            theirs = fingerprints(vectors, np.arange(len(rows)), labels).view(np.int64)
        order = np.argsort(ours)
        nearest = order[np.searchsorted(ours, theirs, sorter=order).clip(max=len(ours) - 1)]
        return np.where(ours[nearest] == theirs, nearest, -1)

    def scatter(self, points: Indices, coef: Floats) -> Floats:
        """A coefficient for every point, from those of located support vectors."""
        return np.bincount(points + 1, coef, len(self.rows) + 1)[1:].astype(float)


@compiled
def _fill(counts: Indices, coef: Floats, bound: Floats, room: Floats) -> None:
    """Replace each copy's room by its share of the point's coefficient."""
    end = 0
    for k in range(len(counts)):
        left, end = abs(coef[k]) if abs(coef[k]) < bound[k] else np.inf, end + counts[k]
        for place in range(end - counts[k], end):
            is_last = left <= room[place] * (1 + 1e-12) or (place == end - 1 and left < np.inf)
            share = left if is_last else room[place]
            room[place], left = share if coef[k] > 0 else -share, left - share
