"""Successive halving (Jamieson & Talwalkar 2016): all candidates on few rows, few on all."""

import math
from typing import Any

import numpy as np

from margrave.runtime.arrays import Floats, Indices
from margrave.search.folds import Split

FACTOR = 3  # from round to round, the rows grow and the candidates dwindle by this much
_LEAST_ROWS = 2000  # fewer say little about which candidate will suit many


def shares(candidates: int, rows: int) -> list[float]:
    """The share of each fold's rows in each round. The last has them all."""
    rounds = 1
    while FACTOR**rounds < candidates and rows / FACTOR**rounds >= _LEAST_ROWS:
        rounds += 1
    return [float(FACTOR) ** -power for power in reversed(range(rounds))]


def thinned(splits: list[Split], share: float, classes: Indices, order: Indices) -> list[Split]:
    """That share of each class in each fold, from the front of `order`. No class is lost."""

    def thin(rows: Indices, share: float) -> Indices:
        rows = rows[np.lexsort((order[rows], classes[rows]))]
        members = np.split(rows, np.flatnonzero(np.diff(classes[rows])) + 1)
        return np.sort(np.concatenate([some[: math.ceil(share * len(some))] for some in members]))

    if share == 1:
        return splits
    return [
        Split(thin(train, share), thin(test, max(share, _LEAST_ROWS / len(test))))
        for train, test in splits
    ]


def survivors(candidates: list[Any], scores: Floats) -> list[Any]:
    """The best part of the candidates, in their order."""
    best = np.argsort(-scores, kind="stable")[: math.ceil(len(candidates) / FACTOR)]
    return [candidates[number] for number in np.sort(best)]
