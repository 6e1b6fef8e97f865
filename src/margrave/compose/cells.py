"""Space divided into cells by k-means, and again wherever a cell is too full."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from margrave.kernels.kmeans import kmeans
from margrave.kernels.nearest import nearest_centres
from margrave.reduce.distinct import Distinct, groups
from margrave.runtime.arrays import Indices, Matrix
from margrave.runtime.job import side_by_side

_MOST_BRANCHES = 128  # so that finding a row's cell takes logarithmic time
_MOST_LEVELS = 12
_SLACK = 2  # a cell may hold this many times its due before it is split again

# The centres that divide a region, and the number of its first part; or the number of its cell.
Region = tuple[Matrix, int] | int


def divide(
    data: Distinct, cell_size: int, random: np.random.Generator
) -> tuple[list[Region], list[Indices]]:
    """The regions, of which the first is all space, and the points in each cell."""
    regions: list[Region] = []
    cells: list[Indices] = []
    level = [np.arange(len(data))]
    for depth in range(_MOST_LEVELS + 1):
        limit = math.inf if depth == _MOST_LEVELS else cell_size * (_SLACK if depth else 1)
        split = _Splitter(data, cell_size, limit)
        splits = side_by_side(split, list(zip(level, random.spawn(len(level)), strict=True)))
        first_part, level = len(regions) + len(level), []
        for centres, parts in splits:
            if len(parts) == 1:
                regions.append(len(cells))
                cells += parts
            else:
                regions.append((centres, first_part + len(level)))
                level += parts
    return regions, cells


def locate(regions: list[Region], X: Matrix) -> list[tuple[int, Indices]]:
    """Each cell that holds rows of X, with those rows."""
    found, pending = [], [(0, np.arange(X.shape[0]))]
    while pending:
        number, rows = pending.pop()
        region = regions[number]
        if isinstance(region, int):
            found.append((region, rows))
            continue
        centres, first = region
        if centres.shape[1] != X.shape[1] or first <= number:  # compiled code trusts the width
            raise ValueError("The internal representation of LocalSVC was altered")
        parts = groups(nearest_centres(X, rows, centres))
        pending += [(first + place, rows[part]) for place, part in enumerate(parts) if len(part)]
    return found


@dataclass
class _Splitter:
    data: Distinct
    cell_size: int
    limit: float

    def __call__(self, task: tuple[Indices, np.random.Generator]) -> tuple[Matrix, list[Indices]]:
        data, (points, random) = self.data, task
        if len(points) <= self.limit or np.ptp(data.codes[points]) == 0:
            return None, [points]
        count = math.ceil(len(points) / self.cell_size)
        if count > _MOST_BRANCHES:
            count = min(math.isqrt(count), _MOST_BRANCHES)
        # Unweighted: cells share out the solver's work, which weights do not add to.
        centres, clusters = kmeans(data.X, data.rows[points], np.ones(len(points)), count, random)
        return centres, [points[part] for part in groups(clusters)]
