"""The one pass over the data: a Gram matrix for each class."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from margrave.planes.features import FeatureMap
from margrave.planes.sampling import Labelled
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.device import current_device
from margrave.runtime.job import report, side_by_side, time_left

_BLOCK_VALUES = 2**19
_TASK_WORK = 2**30  # multiply-adds: some tens of milliseconds
_WAVE_VALUES = 2**23  # in the finished tasks' results that wait to be added

Block = Callable[[Indices], Floats]  # φ of the given rows, as an array that may be overwritten


@dataclass(frozen=True)
class GramSums:
    """G_k = Σ weight · e eᵀ over the rows of class k, where e = (φ(x), 1).

    Sums over separate rows add, whether those are chunks, folds or another machine's.
    """

    grams: Floats  # shape (classes, order, order)

    @classmethod
    def over(cls, rows: Labelled, features: FeatureMap, classes: int) -> GramSums:
        def block(some: Indices) -> Floats:
            return features.block(rows.X[some])

        report("summing")
        if features.landmarks is not None and current_device() is not None:
            groups = [(rows.X, group, rows.weights[group]) for group in rows.by_class(classes)]
            return cls(_in_range(np.array([features.basis.moments(*each) for each in groups])))
        width = max(features.width, rows.X.size // max(len(rows), 1))
        return cls(grams(block, rows.by_class(classes), rows.weights, features.width, width))

    def __add__(self, other: GramSums) -> GramSums:
        return GramSums(self.grams + other.grams)

    def __sub__(self, other: GramSums) -> GramSums:
        return GramSums(self.grams - other.grams)

    def __len__(self) -> int:
        return len(self.grams)

    @property
    def order(self) -> int:
        return self.grams.shape[1]

    @property
    def sizes(self) -> Floats:
        """The weight of each class."""
        return self.grams[:, -1, -1]

    @property
    def moments(self) -> Floats:
        """Σ weight · e for each class."""
        return self.grams[:, -1]

    def total(self) -> Floats:
        return self.grams.sum(axis=0)

    def weighted(self, factors: Floats) -> GramSums:
        """With each class's weights multiplied by its factor; a class of factor zero is dropped."""
        if (factors == 1).all():
            return self
        return GramSums(self.grams[factors > 0] * factors[factors > 0, None, None])


def block_rows(width: int) -> int:
    """Rows of that many values to a block: an odd multiple of 64, which spares the cache's sets."""
    return 64 * (min(max(_BLOCK_VALUES // (64 * width), 4), 256) | 1)


def grams(
    block: Block, groups: list[Indices], weights: Floats, width: int, row_values: int
) -> Floats:
    """The Gram matrix of each group of rows, where a row in flight takes `row_values` of memory.

    The terms are added in one order, so the result does not depend on the number of threads.
    """
    step = block_rows(row_values)
    span = step * math.ceil(_TASK_WORK / (step * (row_values + 64) * (width + 64)))
    tasks = [
        (group, rows[first : first + span])
        for group, rows in enumerate(groups)
        for first in range(0, len(rows), span)
    ]
    out, done = np.zeros((len(groups), width + 1, width + 1)), 0
    wave = min(max(_WAVE_VALUES // (width + 1) ** 2, 2), 64)
    for first in range(0, len(tasks), wave):
        some = tasks[first : first + wave]
        parts = side_by_side(lambda task: _gram(block, task[1], weights, width, step), some)
        with np.errstate(over="ignore", invalid="ignore"):
            for (group, rows), part in zip(some, parts, strict=True):
                out[group] += part
                done += len(rows)
        if len(tasks) > wave:
            report("summing", rows=done)
    return _in_range(out)


def _in_range(out: Floats) -> Floats:
    if not (np.einsum("kii->ki", out) < 1e300).all():
        raise ValueError(
            "X or the weights are so large that sums of their squares overflow. Scale them."
        )
    return out


@np.errstate(over="ignore", invalid="ignore")
def _gram(block: Block, rows: Indices, weights: Floats, width: int, step: int) -> Floats:
    gram = np.zeros((width + 1, width + 1))
    for first in range(0, len(rows), step):
        time_left()
        some = rows[first : first + step]
        E, roots = block(some), np.sqrt(weights[some])
        if (roots != 1).any():
            E *= roots[:, None]
        if first == 0:  # spares a large temporary, whose first touch can cost more than its sums
            np.matmul(E.T, E, out=gram[:-1, :-1])
        else:
            gram[:-1, :-1] += E.T @ E
        gram[-1, :-1] += roots @ E
    gram[:-1, -1], gram[-1, -1] = gram[-1, :-1], weights[rows].sum()
    return gram
