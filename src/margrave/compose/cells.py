"""Space divided into cells by k-means, and again wherever a cell is too full."""

from __future__ import annotations

import math

import numpy as np
from scipy import sparse

from margrave.kernels.kmeans import combine, find_centres, means
from margrave.kernels.nearest import assign, nearest_centres, rows_at
from margrave.reduce.distinct import Distinct, groups
from margrave.runtime.arrays import Indices, Matrix
from margrave.runtime.job import side_by_side

_MOST_BRANCHES = 128  # so that finding a row's cell takes logarithmic time
_MOST_LEVELS = 12
_LOPSIDED = 0.9  # k-means has only peeled off outliers if one part keeps this share
_HALVING_SAMPLE = 2000
_SLACK = 2  # a cell may hold this many times its due before it is split again

# The centres that divide a region, and the number of its first part; or the number of its cell.
Region = tuple[Matrix, int] | int


def divide(
    data: Distinct, cell_size: int, overlap: float, random: np.random.Generator
) -> tuple[list[Region], list[Indices]]:
    """The regions, of which the first is all space, and the points that train each cell."""

    def split(task: tuple[Indices, np.random.Generator, float]) -> tuple[Matrix, list[Indices]]:
        points, random, limit = task
        if len(points) <= limit or np.ptp(data.codes[points]) == 0:
            return None, [points]
        rows, count = data.rows[points], math.ceil(len(points) / cell_size)
        if count > _MOST_BRANCHES:
            count = min(math.isqrt(count), _MOST_BRANCHES)
        # Unweighted: cells share out the solver's work, which weights do not add to.
        centres = find_centres(data.X, rows, None, count, random)
        centres, parts = _share_out(data.X, rows, points, centres, overlap)
        if max(map(len, parts)) > _LOPSIDED * len(points):
            return _share_out(data.X, rows, points, _halving_centres(data.X, rows, random), 0)
        return centres, parts

    regions: list[Region] = []
    cells: list[Indices] = []
    level = [np.arange(len(data))]
    for limit in [cell_size] + [_SLACK * (1 + overlap) * cell_size] * _MOST_LEVELS + [math.inf]:
        splits = side_by_side(split, [(points, random.spawn(1)[0], limit) for points in level])
        first_part, level = len(regions) + len(level), []
        for centres, parts in splits:
            if len(parts) == 1:
                regions.append(len(cells))
                cells += parts
            else:
                regions.append((centres, first_part + len(level)))
                level += parts
    return regions, cells


def are_sound(regions: list[Region], cells: int) -> bool:
    """Whether every region names parts, or a cell, that exist."""

    def is_sound(region: Region) -> bool:
        if isinstance(region, int):
            return 0 <= region < cells
        centres, first = region
        return centres.ndim == 2 and 0 < first <= len(regions) - centres.shape[0]

    return bool(regions) and all(map(is_sound, regions))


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


def _halving_centres(X: Matrix, rows: Indices, random: np.random.Generator) -> Matrix:
    """Two centres whose border halves the rows, across the line between two random means."""
    sample = random.choice(rows, min(len(rows), _HALVING_SAMPLE), replace=False)
    half = len(sample) // 2 + 1  # the rest place the border, as these lean to their own mean
    ends = means(X, sample[:half], np.ones(half), np.arange(half) % 2)
    start, end = ends.toarray() if sparse.issparse(ends) else ends
    line, others = end - start, rows_at(X, sample[half - 1 :])
    border = (np.median(others @ line) - start @ line) / (line @ line or 1.0)
    places = border + np.array([-1, 1])
    return combine(sparse.csr_array(np.column_stack([1 - places, places])), ends)


def _share_out(
    X: Matrix, rows: Indices, points: Indices, centres: Matrix, overlap: float
) -> tuple[Matrix, list[Indices]]:
    """The centres that are nearest to some point, and their points, with guests from next door."""
    parts: list[list[Indices]] = [[] for _ in range(centres.shape[0])]
    is_used, done = np.zeros(len(parts), bool), 0
    for nearest, runner_up, (near, far) in assign(X, rows, centres):
        batch, done = points[done : done + len(near)], done + len(near)
        count = int(overlap * len(batch)) * (len(parts) > 1)
        guests = np.sort(np.argpartition(far - near, count - 1)[:count])
        members = np.append(batch, batch[guests])
        for part, places in zip(parts, groups(np.append(nearest, runner_up[guests])), strict=False):
            part.append(members[places])
        is_used[nearest] = True
    used = np.flatnonzero(is_used)
    return centres[used], [np.concatenate(parts[number]) for number in used] if len(used) > 1 else [
        points
    ]
