"""Random rows, drawn by the smallest hash of their content.

So a draw does not depend on the order of the rows, on how they are cut into chunks, or on whether
a row is repeated or weighted. Drawing again from the draws of the parts gives that of the whole.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from margrave.estimator.gamma import Moments
from margrave.kernels.duplicates import Keys, fingerprints, group_duplicates
from margrave.runtime.arrays import Floats, Indices, Matrix

SAMPLE_ROWS = 10_000
_RESERVED = 4  # one landmark in this many is shared equally among the classes


@dataclass(frozen=True)
class Labelled:
    """Rows with their class numbers and positive weights."""

    X: Matrix
    codes: Indices
    weights: Floats

    def __len__(self) -> int:
        return len(self.codes)

    def __add__(self, other: Labelled) -> Labelled:
        return self.joined([self, other])

    @classmethod
    def joined(cls, parts: list[Labelled]) -> Labelled:
        if any(sparse.issparse(part.X) for part in parts):
            X = sparse.vstack([sparse.csr_array(part.X) for part in parts], "csr")
        else:
            X = np.vstack([part.X for part in parts])
        codes, weights = [part.codes for part in parts], [part.weights for part in parts]
        return cls(X, np.concatenate(codes), np.concatenate(weights))

    @classmethod
    def of_weight(cls, X: Matrix, codes: Indices, weights: Floats) -> Labelled:
        """The rows whose weight is not zero."""
        rows = cls(X, codes, weights)
        return rows if weights.all() else rows.take(np.flatnonzero(weights))

    def take(self, rows: Indices | slice) -> Labelled:
        return Labelled(self.X[rows], self.codes[rows], self.weights[rows])

    def by_class(self, classes: int) -> list[Indices]:
        """The rows of each class."""
        order = np.argsort(self.codes.astype(np.int16), kind="stable")  # a radix sort
        return np.split(order, np.cumsum(np.bincount(self.codes, minlength=classes))[:-1])

    def moments(self) -> Moments:
        return Moments.over(self.X, np.arange(len(self)), self.weights)

    def keys(self, seed: int) -> Keys:
        return fingerprints(self.X, np.arange(len(self)), np.full(len(self), float(seed)))

    def merged(self) -> Labelled:
        """A shuffled copy in which repeated rows have become weights."""
        rows, starts = group_duplicates(self.X, np.arange(len(self)), self.codes.astype(float))
        firsts, weights = rows[starts], np.add.reduceat(self.weights[rows], starts)
        return Labelled(self.X[firsts], self.codes[firsts], weights)

    def sample(self, keys: Keys) -> Labelled:
        """A bounded sample, for scoring candidates and fitting thresholds."""
        return self.take(smallest(keys, SAMPLE_ROWS)).merged()

    def shortlist(self, keys: Keys, classes: int, landmarks: int) -> Labelled:
        """The rows that could be drawn into the sample, or among at most so many landmarks."""
        drawn = _reserved(keys, self.by_class(classes), landmarks)
        drawn.append(smallest(keys, max(SAMPLE_ROWS, landmarks)))
        return self.take(np.unique(np.concatenate(drawn))).merged()


def draw_landmarks(keys: Keys, members: list[Indices], count: int) -> Indices:
    """Up to `count` distinct rows. Every class has some, however rare it is."""
    reserved = _reserved(keys, members, count)
    rows = np.concatenate([*reserved, smallest(keys, count)])
    distinct, firsts = np.unique(keys[rows], return_index=True)
    is_reserved = firsts < sum(map(len, reserved))
    return rows[firsts[np.lexsort((distinct, ~is_reserved))[:count]]]


def _reserved(keys: Keys, members: list[Indices], count: int) -> list[Indices]:
    share = count // (_RESERVED * len(members))
    return [rows[smallest(keys[rows], share)] for rows in members if share]


def smallest(keys: Keys, count: int) -> Indices:
    """Where the `count` smallest distinct keys occur."""
    share = 2 * count / max(len(keys), 1)
    while True:  # keys are uniform, so one look usually finds enough
        rows = np.flatnonzero(keys < int(share * 2**64)) if share < 1 else np.arange(len(keys))
        ordered = np.sort(keys[rows])
        rises = np.flatnonzero(ordered[1:] != ordered[:-1])
        if len(rises) >= count:
            return rows[keys[rows] <= ordered[rises[count - 1]]]
        if share >= 1:
            return rows
        share *= 8
