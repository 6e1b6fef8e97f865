"""The linear kernel, whose sums collapse into one weight vector."""

from __future__ import annotations

import numpy as np

from margrave.kernels.computed import Computed
from margrave.kernels.rows import Rows, reading_cost
from margrave.runtime.arrays import Floats, Indices, Precision
from margrave.runtime.jit import compiled
from margrave.runtime.job import in_slices

_TILE_GAIN = 30  # the tile loop makes this many values in the time of one scalar dot product


class Linear(Computed):
    """K = left @ right.T, applied as left @ (right.T @ coef): linear in rows plus columns."""

    def apply_segments(
        self, rows: Indices, columns: Indices, coef: Floats, cuts: Indices, dtype: Precision
    ) -> Floats:
        shape = len(cuts) - 1, len(coef)
        if shape[0] * shape[1] * _TILE_GAIN > len(columns):
            return super().apply_segments(rows, columns, coef, cuts, dtype)
        out = np.empty((*shape, len(rows)))
        for segment, output in np.ndindex(shape):
            span = slice(*cuts[segment : segment + 2])
            weights = self.weights(columns[span], coef[output, span])
            out[segment, output] = self.project(rows, weights)
        return out

    def weights(self, columns: Indices, coef: Floats) -> Floats:
        """right[columns].T @ coef"""
        weights = np.zeros(self.right.rows.width)
        _add_rows(self.right.rows, columns, np.array(coef), weights)
        return weights

    def project(self, rows: Indices, weights: Floats) -> Floats:
        """left[rows] @ weights"""
        out, points = np.empty(len(rows)), self.left.rows
        in_slices(
            lambda part: _project(points, rows[part], weights, out[part]),
            len(rows),
            reading_cost(points),
        )
        return out


@compiled
def _add_rows(rows: Rows, chosen: Indices, coef: Floats, weights: Floats) -> None:
    for i in range(len(chosen)):
        start = rows.starts[chosen[i]]
        for entry in range(start, rows.starts[chosen[i] + 1]):
            feature = entry - start if rows.dense else rows.features[np.uintp(entry)]
            weights[np.uintp(feature)] += coef[i] * rows.values[np.uintp(entry)]


@compiled
def _project(rows: Rows, chosen: Indices, weights: Floats, out: Floats) -> None:
    for i in range(len(chosen)):
        start, total = rows.starts[chosen[i]], 0.0
        for entry in range(start, rows.starts[chosen[i] + 1]):
            feature = entry - start if rows.dense else rows.features[np.uintp(entry)]
            total += weights[np.uintp(feature)] * rows.values[np.uintp(entry)]
        out[i] = total
