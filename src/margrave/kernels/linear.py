"""The linear kernel, whose sums collapse into one weight vector."""

import numpy as np

from margrave.kernels.computed import Computed
from margrave.runtime.arrays import Floats, Indices, Precision

_TILE_GAIN = 30  # the tile loop makes this many values in the time of one scalar dot product


class Linear(Computed):
    """K = left @ right.T, applied as left @ (right.T @ coef): linear in rows plus columns."""

    has_cheap_sums = True

    def apply_segments(
        self, rows: Indices, columns: Indices, coef: Floats, cuts: Indices, dtype: Precision
    ) -> Floats:
        shape = len(cuts) - 1, len(coef)
        if shape[0] * shape[1] * _TILE_GAIN > len(columns):
            return super().apply_segments(rows, columns, coef, cuts, dtype)
        out = np.empty((*shape, len(rows)))
        for segment, output in np.ndindex(shape):
            span = slice(*cuts[segment : segment + 2])
            weights = self.right.combine(columns[span], coef[output, span])
            out[segment, output] = self.left.project(rows, weights)
        return out

    def work(self, rows: int, columns: int) -> float:
        return (rows + columns) * (5 + self.right.mean_entries)
