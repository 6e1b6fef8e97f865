"""The nearest of a few centres to each of many rows, exactly."""

from collections.abc import Iterator
from typing import NamedTuple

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
from margrave.kernels.panel import TILE, Panel, Side, new_panel, pack
from margrave.kernels.points import Frame, Points
from margrave.kernels.resident import is_too_sparse
from margrave.kernels.rows import Rows, reading_cost, view
from margrave.kernels.sieve import ERROR_FACTOR, two_nearest
from margrave.kernels.tiles import fill_tile
from margrave.runtime.arrays import Floats, Indices, Matrix, Precision
from margrave.runtime.device import current_device
from margrave.runtime.jit import compiled
from margrave.runtime.job import in_slices, time_left
from margrave.runtime.simd import if_greater, lane_count, maximum, padded, splat, store

_BATCH_VALUES = 2**21  # copied at once


class Assignment(NamedTuple):
    """For each row, its nearest centre; and roughly, the next and the squared distances to both."""

    nearest: Indices
    runner_up: Indices
    distances: Floats  # a row for each of the two


def assign(
    X: Matrix, chosen: Indices, centres: Matrix, frame: Frame | None = None
) -> Iterator[Assignment]:
    """The chosen rows' assignment, a batch at a time. A tie goes to the first centre.

    In a given frame, the rough parts of the answer do not depend on the batch either.
    """
    step = max(1024, _BATCH_VALUES // (X.size // X.shape[0] + 8))
    for first in range(0, len(chosen), step):
        time_left()
        yield Seekers(rows_at(X, chosen[first : first + step]), frame).assign(centres)


def nearest_centres(X: Matrix, chosen: Indices, centres: Matrix) -> Indices:
    return np.concatenate([batch.nearest for batch in assign(X, chosen, centres)])


def rows_at(X: Matrix, chosen: Indices) -> Matrix:
    """X[chosen]; `take` is several times faster on short rows."""
    return X[chosen] if sparse.issparse(X) else X.take(chosen, axis=0)


class Seekers:
    """The rows of X, laid out once to meet one set of centres after another."""

    def __init__(self, X: Matrix, frame: Frame | None = None) -> None:
        self._X, self._points = X, Points.around(None, X) if frame is None else Points(X, frame)

    def assign(self, centres: Matrix, slack: float = 0.0) -> Assignment:
        """A row's centre may be farther than the nearest by a share `slack` of the distance."""
        targets = Points(centres, self._points.frame)
        suits_float32 = targets.largest_square < 1e24 and len(targets) < 2**24  # lanes count them
        dtype = rough_precision(self._points, np.inf if suits_float32 else 0)
        rate = error_rate(self._points.side(dtype))
        if (device := current_device()) is None or is_too_sparse(self._points):
            found = _by_tiles(self._points, targets, dtype)
        else:
            (nearest, runner_up), distances = two_nearest(device, self._points, targets, dtype)
            found, rate = Assignment(nearest, runner_up, distances), ERROR_FACTOR * rate
        unsure = np.empty(len(self._points), bool)
        _mark_doubts(found.distances, self._points.squares, rate, slack, unsure)
        if unsure.any():
            self._settle(np.flatnonzero(unsure), centres, found)
        return found

    def _settle(self, doubtful: Indices, centres: Matrix, found: Assignment) -> None:
        if sparse.issparse(self._X):
            centres = sparse.csr_array(centres)
        elif sparse.issparse(centres):
            centres = centres.toarray()
        left, right = view(self._X), view(centres)
        cost = centres.shape[0] * (reading_cost(left) + reading_cost(right))
        in_slices(lambda part: _recheck(left, doubtful[part], right, found), len(doubtful), cost)


def _by_tiles(points: Points, targets: Points, dtype: Precision) -> Assignment:
    left, right, count = points.side(dtype), targets.side(dtype), len(points)
    found = Assignment(np.empty(count, np.intp), np.empty(count, np.intp), np.empty((2, count)))

    def compare(part: slice) -> None:
        rows, columns = np.arange(part.start, part.stop), np.arange(len(targets))
        _compare(left, rows, right, columns, new_panel(left), found)

    cost = (len(targets) + 100) * (0.1 + 0.012 * targets.mean_entries)
    in_slices(compare, count, cost, padded(1, dtype))
    return found


@compiled
def _compare(
    left: Side, rows: Indices, right: Side, columns: Indices, panel: Panel, found: Assignment
) -> None:
    tile, lanes = panel.tile, lane_count(panel.tile)
    for first in range(0, len(rows), lanes):
        pack(left, rows[first : first + lanes], panel)
        best = second = splat(tile, np.inf)
        winner = runner_up = splat(tile, 0)
        for start in range(0, len(columns), TILE):
            some = columns[start : start + TILE]
            fill_tile(PRODUCTS, panel, right, some)
            for j in range(len(some)):
                distance = rough_distances(panel, j, right.squares[start + j])
                worse = maximum(best, distance)
                loser = if_greater(best, distance, winner, start + j)
                runner_up = if_greater(second, worse, loser, runner_up)
                second = if_greater(second, worse, worse, second)
                winner = if_greater(best, distance, start + j, winner)
                best = if_greater(best, distance, distance, best)
        store(tile, 0, winner)
        store(tile, lanes, runner_up)
        store(tile, 2 * lanes, maximum(best, 0))
        store(tile, 3 * lanes, second)
        for lane in range(min(lanes, len(rows) - first)):
            row, near, far = rows[first + lane], tile[2, lane], tile[3, lane]
            found.nearest[row], found.runner_up[row] = tile[0, lane], tile[1, lane]
            found.distances[0, row], found.distances[1, row] = near, far


@compiled
def _mark_doubts(
    distances: Floats, squares: Floats, rate: float, slack: float, unsure: NDArray[np.bool_]
) -> None:
    for row in range(len(unsure)):
        near, far = distances[0, row], distances[1, row]
        unsure[row] = far * (1 + slack) - near <= 3 * error_bound(rate, squares[row], near)


@compiled
def _recheck(rows: Rows, chosen: Indices, centres: Rows, found: Assignment) -> None:
    for row in chosen:
        best = second = (np.inf, 0)
        for centre in range(len(centres.starts) - 1):
            distance = squared_distance(rows, row, centres, centre)
            if distance < best[0]:
                best, second = (distance, centre), best
            elif distance < second[0]:
                second = distance, centre
        found.distances[0, row], found.nearest[row] = best
        found.distances[1, row], found.runner_up[row] = second
