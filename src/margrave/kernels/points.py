"""A set of points, centred and laid out for the tile loop."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from margrave.kernels import rows as layout
from margrave.kernels.tiles import Side
from margrave.runtime.arrays import Floats, Indices, Matrix, Precision
from margrave.runtime.jit import compiled
from margrave.runtime.job import in_slices

MAX_FEATURES = 2**27  # every thread keeps a few vectors of this length


class Frame(NamedTuple):
    """What two sets of points must share before a kernel can compare them."""

    origin: layout.Origin
    dense: bool


class Points:
    """A copy of the `chosen` rows of X, all by default, measured from the frame's origin."""

    def __init__(self, X: Matrix, frame: Frame, chosen: Indices | None = None) -> None:
        chosen = np.arange(X.shape[0]) if chosen is None else chosen
        self.frame = frame
        self.rows, self.squares = layout.gather(layout.view(X), chosen, *frame)
        self.largest_square = float(self.squares.max(initial=0))
        self.mean_entries = len(self.rows.values) / max(len(chosen), 1)
        if not self.largest_square < 1e300:
            raise ValueError(
                "X holds values so large that their squares overflow. Scale the features."
            )

    @classmethod
    def around(cls, origin: Floats | None, X: Matrix, chosen: Indices | None = None) -> Points:
        """The points in a new frame: around `origin` or, if that is None, around their median.

        The arithmetic is dense or sparse by what the rows hold, whatever their container.
        """
        sample = layout.spread_sample(np.arange(X.shape[0]) if chosen is None else chosen)
        centre = layout.origin_at(layout.median(X, sample) if origin is None else origin)
        entries = layout.count_entries(layout.view(X), sample, centre).sum()
        # A sparse entry costs two dense ones, and a ragged row a mispredicted branch.
        dense = bool(2 * entries >= (X.shape[1] - 4) * len(sample)) and len(sample) > 0
        return cls(X, Frame(centre, dense), chosen)

    def __len__(self) -> int:
        return len(self.squares)

    def side(self, dtype: Precision) -> Side:
        return self._single if dtype is np.float32 else self._double

    def matrix(self) -> Matrix:
        """The centred points as an array or a CSR matrix, sharing their memory."""
        values, starts, features, width, dense = self.rows
        if dense:
            return values.reshape(len(self), width)
        return sparse.csr_array((values, features, starts), shape=(len(self), width))

    def combine(self, chosen: Indices, coef: Floats) -> Floats:
        """matrix()[chosen].T @ coef"""
        vector = np.zeros(self.rows.width)
        _add_rows(self.rows, chosen, np.array(coef), vector)
        return vector

    def project(self, chosen: Indices, vector: Floats) -> Floats:
        """matrix()[chosen] @ vector"""
        out = np.empty(len(chosen))
        in_slices(
            lambda part: _project(self.rows, chosen[part], vector, out[part]),
            len(chosen),
            layout.reading_cost(self.rows) / 2,
        )
        return out

    @cached_property
    def _double(self) -> Side:
        rows = self.rows
        longest = rows.width if rows.dense else int(np.diff(rows.starts).max(initial=0))
        return Side(rows, self.squares, longest)

    @cached_property
    def _single(self) -> Side:
        rows, squares, longest = self._double
        values = rows.values.astype(np.float32)
        return Side(rows._replace(values=values), squares.astype(np.float32), longest)


@compiled
def _add_rows(rows: layout.Rows, chosen: Indices, coef: Floats, weights: Floats) -> None:
    for i in range(len(chosen)):
        start = rows.starts[chosen[i]]
        for entry in range(start, rows.starts[chosen[i] + 1]):
            feature = entry - start if rows.dense else rows.features[np.uintp(entry)]
            weights[np.uintp(feature)] += coef[i] * rows.values[np.uintp(entry)]


@compiled
def _project(rows: layout.Rows, chosen: Indices, weights: Floats, out: Floats) -> None:
    for i in range(len(chosen)):
        start, total = rows.starts[chosen[i]], 0.0
        for entry in range(start, rows.starts[chosen[i] + 1]):
            feature = entry - start if rows.dense else rows.features[np.uintp(entry)]
            total += weights[np.uintp(feature)] * rows.values[np.uintp(entry)]
        out[i] = total
