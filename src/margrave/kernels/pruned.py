"""The RBF kernel of a large set with itself, skipping pairs too far apart to matter."""

import math
from typing import NamedTuple

import numpy as np

from margrave.kernels import kdtree, tiles
from margrave.kernels.computed import Computed
from margrave.kernels.kernel import Kernel
from margrave.kernels.operator import ROUNDOFF
from margrave.kernels.panel import Panel, Side, new_panel
from margrave.kernels.points import Points
from margrave.kernels.rows import Rows, spread_sample
from margrave.runtime.arrays import Floats, Indices, Precision
from margrave.runtime.jit import compiled
from margrave.runtime.job import in_any_slices
from margrave.runtime.simd import lane_count, padded

_LEAST_POINTS, _MOST_FEATURES = 10_000, 256
_MOST_CELLS = 1024


def spatial_order(gram: Computed) -> Indices | None:
    """An order of the points for `Pruned`; None if a sample shows too little to skip."""
    points = gram.left
    if not gram.is_local or len(points) < _LEAST_POINTS or points.rows.width > _MOST_FEATURES:
        return None
    sample = spread_sample(np.arange(len(points)))
    if (
        np.mean(gram.block(sample, sample, gram.quickest_precision(sample)) < ROUNDOFF[np.float32])
        < 0.5
    ):
        return None
    return kdtree.build(points.rows)[1]


class Cells(NamedTuple):
    """Runs of 2^shift consecutive points."""

    shift: int
    gaps: Floats  # squared distances between their bounding boxes


class Pruned(Computed):
    """What `apply` leaves out sums, at the very worst, to a few times its rounding error."""

    def __init__(self, kernel: Kernel, points: Points) -> None:
        super().__init__(kernel, points, points)
        shift = max(6, (len(points) // _MOST_CELLS).bit_length())
        count = ((len(points) - 1) >> shift) + 1
        lows = np.full((points.rows.width, count), np.inf)
        highs, self._cells = -lows, Cells(shift, np.zeros((count, count)))
        _bound(points.rows, shift, lows, highs, np.zeros(points.rows.width))
        self._boxes = lows, highs
        for low, high, gaps in zip(lows.T.copy(), highs.T.copy(), self._cells.gaps, strict=True):
            _add_gaps(low, high, lows, highs, gaps)

    def apply(
        self, rows: Indices, columns: Indices, coef: Floats, dtype: Precision = np.float64
    ) -> Floats:
        negligible = 3 * self.rounding(columns, coef, dtype) / (np.abs(coef).sum() or 1)
        reach = -2 * math.log2(negligible) / self.formula.scale if 0 < negligible < 1 else math.inf
        side, coef = self.left.side(dtype), np.array(coef, dtype)
        sums = np.zeros((1, 1, padded(len(rows), dtype)))

        def add(part: slice) -> None:
            near = Near(
                reach,
                np.empty(len(self._cells.gaps)),
                np.empty_like(columns),
                np.empty_like(coef)[None],
                np.zeros(2, np.intp),
            )
            panel = new_panel(side)
            _near_sums(
                self.formula,
                side,
                rows[part],
                columns,
                coef,
                self._cells,
                near,
                panel,
                sums,
                part.start,
            )

        in_any_slices(add, len(rows), self._row_cost(columns, dtype) / 2, padded(1, dtype))
        return sums[0, 0, : len(rows)]

    def nearest(self, rows: Indices, column: int, count: int) -> Indices:
        point = self.right.combine(np.array([column]), np.ones(1))
        cells, gaps = rows >> self._cells.shift, np.zeros(len(self._cells.gaps))
        _add_gaps(point, point, *self._boxes, gaps)
        order = np.argsort(gaps)
        covered = np.cumsum(np.bincount(cells, minlength=len(gaps))[order])
        farthest = order[: np.searchsorted(covered, 3 * count) + 1][-1]
        close = np.flatnonzero((gaps <= gaps[farthest])[cells])
        return close[super().nearest(rows[close], column, count)]


class Near(NamedTuple):
    """The columns within `reach` of one panel: working memory for one thread."""

    reach: float
    gaps: Floats
    columns: Indices
    coef: Floats
    cuts: Indices


@compiled
def _near_sums(
    formula: tiles.Formula,
    side: Side,
    rows: Indices,
    columns: Indices,
    coef: Floats,
    cells: Cells,
    near: Near,
    panel: Panel,
    sums: Floats,
    offset: int,
) -> None:
    for first in range(0, len(rows), lane_count(coef)):
        some, latest = rows[first : first + lane_count(coef)], -1
        for other in range(len(near.gaps)):
            near.gaps[other] = np.inf
        for row in some:
            if row >> cells.shift != latest:
                latest = row >> cells.shift
                for other in range(len(near.gaps)):
                    near.gaps[other] = min(near.gaps[other], cells.gaps[latest, other])
        count = np.uintp(0)
        for j in range(len(columns)):
            near.columns[count], near.coef[0, count] = columns[j], coef[j]
            count += np.uintp(near.gaps[np.uintp(columns[j] >> cells.shift)] < near.reach)
        near.cuts[1] = count
        if count:
            tiles.weighted_sums(
                formula,
                side,
                some,
                side,
                near.columns,
                near.coef,
                near.cuts,
                panel,
                sums,
                offset + first,
            )


@compiled
def _bound(rows: Rows, shift: int, lows: Floats, highs: Floats, point: Floats) -> None:
    for row in range(len(rows.starts) - 1):
        start, cell = rows.starts[row], row >> shift
        for entry in range(start, rows.starts[row + 1]):
            point[entry - start if rows.dense else rows.features[entry]] = rows.values[entry]
        for feature in range(rows.width):
            lows[feature, cell] = min(lows[feature, cell], point[feature])
            highs[feature, cell] = max(highs[feature, cell], point[feature])
            point[feature] = 0


@compiled
def _add_gaps(low: Floats, high: Floats, lows: Floats, highs: Floats, gaps: Floats) -> None:
    """The squared distances from one box to each of the cells'."""
    for feature in range(len(lows)):
        start, end = low[feature], high[feature]
        for cell in range(len(gaps)):
            gaps[cell] += max(lows[feature, cell] - end, start - highs[feature, cell], 0.0) ** 2
