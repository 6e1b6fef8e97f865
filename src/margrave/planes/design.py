"""The matrix E, with a row (φ(x), 1) for each training row, for the methods that revisit it."""

import numpy as np

from margrave.planes.coordinates import Coordinates
from margrave.planes.features import FeatureMap
from margrave.planes.sampling import Labelled
from margrave.planes.sums import block_rows, grams
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.job import in_slices, time_left


class Design:
    """E in the given coordinates. Rows that fit in the cache are kept, and the rest recomputed."""

    def __init__(
        self, rows: Labelled, features: FeatureMap, coordinates: Coordinates, cache_bytes: float
    ) -> None:
        self.codes, self.weights, self.coordinates = rows.codes, rows.weights, coordinates
        self._X, self._features = rows.X, features
        self._row_values = max(features.width, rows.X.size // len(rows))
        self._step = block_rows(self._row_values)
        room = int(min(cache_bytes / (8 * features.width), len(rows)))
        self._kept = np.empty((0, features.width))
        kept = np.empty((room if room == len(rows) else room - room % self._step, features.width))

        def keep(part: slice) -> None:
            for some in self._blocks(part):
                kept[some] = self._block(some)

        in_slices(keep, len(kept), 2 * features.width, self._step)
        self._kept = kept

    def __len__(self) -> int:
        return len(self.codes)

    def times(self, planes: Floats) -> Floats:
        """f(x) as (planes, rows)."""
        z, out = self.coordinates.to_plain(planes), np.empty((len(planes), len(self)))
        w = np.ascontiguousarray(z[:, :-1].T)

        def write(part: slice) -> None:
            for some in self._blocks(part):
                if some.stop <= len(self._kept):
                    out[:, some] = (self._kept[some] @ w).T + z[:, -1:]
                else:
                    out[:, some] = self._features.values(self._X[some], z)

        in_slices(write, len(self), self._features.width, self._step)
        return out

    def combine(self, coef: Floats) -> Floats:
        """coef @ E. Near the optimum most rows have no loss, and are skipped."""

        def add(part: slice) -> Floats:
            out = np.zeros((len(coef), self._features.width))
            for some in self._blocks(part):
                used = some.start + np.flatnonzero(coef[:, some].any(axis=0))
                if some.stop <= len(self._kept) and 2 * len(used) > self._step:
                    out += coef[:, some] @ self._kept[some]
                elif len(used):
                    out += coef[:, used] @ self._block(used)
            return out

        sums = np.sum(in_slices(add, len(self), self._features.width, self._step), axis=0)
        return self.coordinates.of_rows(np.column_stack([sums, coef.sum(axis=1)]))

    def gram(self, added: Indices, removed: Indices) -> Floats:
        """The weighted Gram matrix of some rows less that of others."""
        width = self._features.width
        more, less = grams(self._block, [added, removed], self.weights, width, self._row_values)
        return self.coordinates.of_gram(more - less)

    def rows(self, rows: Indices) -> Floats:
        """E[rows]"""
        return self.coordinates.of_rows(np.c_[self._block(rows), np.ones(len(rows))])

    def projected(self, rows: Indices, directions: Floats) -> Floats:
        """E[rows] @ directions.T"""
        z, out = self.coordinates.to_plain(directions), np.empty((len(rows), len(directions)))

        def write(part: slice) -> None:
            for some in self._blocks(part):
                np.matmul(self._block(rows[some]), z[:, :-1].T, out=out[some])
                out[some] += z[:, -1]

        in_slices(write, len(rows), z.size / 30, self._step)
        return out

    def _blocks(self, part: slice) -> list[slice]:
        time_left()
        firsts = range(part.start, part.stop, self._step)
        return [slice(first, min(first + self._step, part.stop)) for first in firsts]

    def _block(self, rows: Indices | slice) -> Floats:
        if not isinstance(rows, slice) and rows.max() < len(self._kept):
            return self._kept[rows]
        return self._features.block(self._X[rows])
