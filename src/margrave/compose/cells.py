"""Space divided into cells by k-means, and again wherever a cell is too full.

Each division is decided on a sample that is drawn by a hash of the rows. So it does not depend on
where the rows are kept, and one region can be divided without the others.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from margrave.kernels.duplicates import Keys, fingerprints
from margrave.kernels.kmeans import combine, find_centres, means
from margrave.kernels.nearest import assign, nearest_centres, rows_at
from margrave.kernels.points import Frame, Points
from margrave.kernels.rows import Origin
from margrave.planes.sampling import smallest
from margrave.reduce.distinct import Distinct, groups
from margrave.runtime.arrays import Indices, Matrix
from margrave.runtime.job import in_slices, side_by_side

_MOST_BRANCHES = 128  # so that finding a row's cell takes logarithmic time
_MOST_LEVELS = 12
_SAMPLE = 8192
_LOPSIDED = 0.9  # k-means has only peeled off outliers if one part keeps this share
_HALVING_SAMPLE = 2000
_SLACK = 2  # a cell may hold this many times its due before it is split again
_LOAD_VALUES = 2**24
_LAST_KEY = 2**64 - 1

# The centres that divide a region, and the number of its first part; or the number of its cell.
Region = tuple[Matrix, int] | int
Path = tuple[int, ...]  # which part to take at each division, from all space to a region


class Plot(NamedTuple):
    """A region that has yet to be looked at."""

    path: Path
    bound: int  # its sample is the points whose keys are at most this
    load: float  # about its size, in units of the most that is handed to one worker


class Fence(NamedTuple):
    """A row belongs to its nearest centre, and is a guest of the next if that is within reach."""

    centres: Matrix
    frame: Frame
    reach: float  # a difference of squared distances
    plots: list[Plot]

    def share_out(self, X: Matrix, rows: Indices) -> list[Indices]:
        """The places in `rows` of each centre's members and guests, in order."""
        parts, done = [[np.empty(0, np.intp)] for _ in range(self.centres.shape[0])], 0
        for nearest, runner_up, (near, far) in assign(X, rows, self.centres, self.frame):
            guests = np.flatnonzero(far - near < self.reach)
            members, done = done + np.append(np.arange(len(near)), guests), done + len(near)
            hosts = np.append(nearest, runner_up[guests])
            for part, places in zip(parts, groups(hosts), strict=False):
                part.append(members[places])
        return [np.sort(np.concatenate(part)) for part in parts]


class Surveyor(NamedTuple):
    """The rules by which space is divided."""

    cell_size: int
    overlap: float
    seed: int
    origin: Origin  # the first row: keys are measured from it, so an offset does not change them

    def keys(self, X: Matrix, rows: Indices | None = None) -> Keys:
        rows = np.arange(X.shape[0]) if rows is None else rows
        frame = Frame(self.origin, not sparse.issparse(X))

        def hashed(part: slice) -> Keys:
            moved, every = Points(X, frame, rows[part]).matrix(), np.arange(len(rows[part]))
            return fingerprints(moved, every, np.zeros(len(every)))

        return np.concatenate(in_slices(hashed, len(rows), 10 * (4 + X.size / X.shape[0])))

    def shortlist(self, keys: Keys) -> Indices:
        """The rows that decide `all_space` and its fence."""
        return smallest(keys, _SAMPLE + 1)

    def all_space(self, keys: Keys) -> Plot:
        least = np.unique(keys[self.shortlist(keys)])
        return Plot((), int(least[-2]) if len(least) > _SAMPLE else _LAST_KEY, 0.0)

    def divide(
        self, data: Distinct, plot: Plot | None
    ) -> tuple[dict[Path, Matrix], dict[Path, Indices]]:
        """The centres of each division of a plot or of all space, and the points of each cell."""
        keys = self.keys(data.X, data.rows)

        def split(task: tuple[Plot, Indices]) -> tuple[Fence | None, list[Indices]]:
            plot, points = task
            if np.ptp(data.codes[points]) == 0 and plot.load <= 1:
                return None, []
            rows = data.rows[points]
            fence = self.fence(plot, data.X, rows, keys[points])
            return fence, [points[part] for part in fence.share_out(data.X, rows)] if fence else []

        centres, cells = {}, {}
        level = [(plot or self.all_space(keys), np.arange(len(data)))]
        while level:
            done, level = zip(level, side_by_side(split, level), strict=True), []
            for (region, points), (fence, parts) in done:
                if fence is None:
                    cells[region.path] = points
                else:
                    centres[region.path] = fence.centres
                    level += zip(fence.plots, parts, strict=True)
        return centres, cells

    def fence(self, plot: Plot, X: Matrix, rows: Indices, keys: Keys) -> Fence | None:
        """The plot's division, if it needs one. Its distinct `rows` must include its sample."""
        drawn, share = np.flatnonzero(keys <= plot.bound), (plot.bound + 1) / 2**64
        limit = self.cell_size * (_SLACK * (1 + self.overlap) if plot.path else 1)
        if len(drawn) / share <= limit or len(plot.path) > _MOST_LEVELS:
            return None
        X, every = rows_at(X, rows[drawn[np.argsort(keys[drawn])]]), np.arange(len(drawn))
        random = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=plot.path))
        count = math.ceil(len(drawn) / share / self.cell_size)
        if count > _MOST_BRANCHES:
            count = min(math.isqrt(count), _MOST_BRANCHES)
        # Unweighted: cells share out the solver's work, which weights do not add to.
        fence, sizes = _around(find_centres(X, every, None, count, random), X, self.overlap)
        if max(sizes) > _LOPSIDED * len(every) and len(every) > 1:
            fence, sizes = _around(_halving_centres(X, every, random), X, 0)
        for place, size in enumerate(sizes):
            bound = min(plot.bound * max(_SAMPLE, size) // size, _LAST_KEY)
            load = size / share * X.size / len(every) / _LOAD_VALUES
            fence.plots.append(Plot((*plot.path, place), bound, load))
        return fence if len(sizes) > 1 else None


def _around(centres: Matrix, X: Matrix, overlap: float) -> tuple[Fence, list[int]]:
    """A fence that makes guests of that share of the rows, and how many each part gets."""
    every, frame = np.arange(X.shape[0]), Points.around(None, X).frame
    centres = centres[np.unique(nearest_centres(X, every, centres))]
    near, far = np.hstack([batch.distances for batch in assign(X, every, centres, frame)])
    guests = int(overlap * len(every)) * (centres.shape[0] > 1)
    fence = Fence(centres, frame, np.sort(far - near)[guests] if guests else -math.inf, [])
    return fence, [len(part) for part in fence.share_out(X, every)]


def numbered(centres: dict[Path, Matrix], cells: list[Path]) -> tuple[list[Region], list[Path]]:
    """The regions level by level, and the cells in the order of their numbers."""
    paths = sorted([*centres, *cells], key=lambda path: (len(path), path))
    cells = [path for path in paths if path not in centres]
    region, cell = ({path: n for n, path in enumerate(some)} for some in (paths, cells))
    return [cell[p] if p in cell else (centres[p], region[(*p, 0)]) for p in paths], cells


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
