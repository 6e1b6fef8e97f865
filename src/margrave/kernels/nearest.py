"""The nearest of a few centres to each of many rows, exactly."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from margrave.kernels.distances import (
    PRODUCTS,
    error_bound,
    error_rate,
    rough_distances,
    rough_precision,
    squared_distance,
)
from margrave.kernels.points import Points
from margrave.kernels.rows import Rows, reading_cost, view
from margrave.kernels.tiles import TILE, Panel, Side, fill_tile, new_panel, pack
from margrave.runtime.arrays import Floats, Indices, Matrix
from margrave.runtime.jit import compiled
from margrave.runtime.job import in_slices
from margrave.runtime.simd import if_greater, lane_count, padded, splat, store

_BATCH_VALUES = 2**21  # copied at once


def nearest_centres(X: Matrix, chosen: Indices, centres: Matrix) -> Indices:
    """Each chosen row's nearest centre, the first of any tie, in bounded memory."""
    step = max(1024, _BATCH_VALUES // (X.size // X.shape[0] + 8))
    nearest = np.empty(len(chosen), np.intp)
    for first in range(0, len(chosen), step):
        part = slice(first, first + step)
        nearest[part], _ = Seekers(X[chosen[part]]).nearest(centres)
    return nearest


class Seekers:
    """The rows of X, laid out once to meet one set of centres after another."""

    def __init__(self, X: Matrix) -> None:
        self._X, self._points = X, Points.around(None, X)

    def nearest(self, centres: Matrix, slack: float = 0.0) -> tuple[Indices, Floats]:
        """Each row's nearest centre, and roughly the squared distance to it.

        The centre may be farther than the nearest by a share `slack` of that distance.
        """
        targets, count = Points(centres, self._points.frame), len(self._points)
        suits_float32 = targets.largest_square < 1e24 and len(targets) < 2**24  # lanes count them
        dtype = rough_precision(self._points, np.inf if suits_float32 else 0)
        left, right = self._points.side(dtype), targets.side(dtype)
        rate = error_rate(left)
        nearest, distances, unsure = (
            np.empty(count, np.intp),
            np.empty(count),
            np.empty(count, bool),
        )

        def compare(part: slice) -> None:
            rows, columns = np.arange(part.start, part.stop), np.arange(len(targets))
            out = nearest[part], distances[part], unsure[part]
            _compare_roughly(left, rows, right, columns, rate, slack, new_panel(left), *out)

        cost = (len(targets) + 100) * (0.1 + 0.012 * targets.mean_entries)
        in_slices(compare, count, cost, padded(1, dtype))
        if len(doubtful := np.flatnonzero(unsure)):
            if sparse.issparse(self._X):
                exact = view(sparse.csr_array(centres))
            else:
                exact = view(centres.toarray() if sparse.issparse(centres) else centres)
            rows = view(self._X)
            in_slices(
                lambda part: _compare_exactly(rows, doubtful[part], exact, nearest, distances),
                len(doubtful),
                len(targets) * (reading_cost(rows) + reading_cost(exact)),
            )
        return nearest, distances


@compiled
def _compare_roughly(
    left: Side,
    rows: Indices,
    right: Side,
    columns: Indices,
    rate: float,
    slack: float,
    panel: Panel,
    nearest: Indices,
    distances: Floats,
    unsure: NDArray[np.bool_],
) -> None:
    tile, lanes = panel.tile, lane_count(panel.tile)
    for first in range(0, len(rows), lanes):
        pack(left, rows[first : first + lanes], panel)
        best = second = splat(tile, np.inf)
        winner = splat(tile, 0)
        for start in range(0, len(columns), TILE):
            some = columns[start : start + TILE]
            fill_tile(PRODUCTS, panel, right, some)
            for j in range(len(some)):
                distance = rough_distances(panel, j, right.squares[start + j])
                loser = if_greater(best, distance, best, distance)
                second = if_greater(second, loser, loser, second)
                winner = if_greater(best, distance, start + j, winner)
                best = if_greater(best, distance, distance, best)
        store(tile, 0, winner)
        store(tile, lanes, best)
        store(tile, 2 * lanes, second)
        for lane in range(min(lanes, len(rows) - first)):
            error = error_bound(rate, panel.squares[lane], abs(tile[1, lane]))
            nearest[first + lane], distances[first + lane] = tile[0, lane], max(tile[1, lane], 0)
            unsure[first + lane] = tile[2, lane] * (1 + slack) - tile[1, lane] <= 3 * error


@compiled
def _compare_exactly(
    rows: Rows, chosen: Indices, centres: Rows, nearest: Indices, distances: Floats
) -> None:
    for row in chosen:
        distances[row] = np.inf
        for centre in range(len(centres.starts) - 1):
            distance = squared_distance(rows, row, centres, centre)
            if distance < distances[row]:
                nearest[row], distances[row] = centre, distance
