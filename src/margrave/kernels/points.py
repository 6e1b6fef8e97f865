"""A set of points, centred and laid out for the tile loop."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from margrave.kernels import rows as layout
from margrave.kernels.panel import Side
from margrave.runtime.arrays import Floats, Indices, Matrix, Precision
from margrave.runtime.jit import compiled, vectorised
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

    def entries(self, chosen: Indices) -> int:
        return int((self.rows.starts[chosen + 1] - self.rows.starts[chosen]).sum())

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
        vector, lost = np.zeros((2, self.rows.width))
        _add_rows(self.rows, chosen, np.array(coef), vector, lost)
        return vector + lost

    def project(self, chosen: Indices, vector: Floats) -> Floats:
        """matrix()[chosen] @ vector"""
        out = np.empty(len(chosen))
        in_slices(
            lambda part: _project(self.rows, chosen[part], vector, out[part]),
            len(chosen),
            layout.reading_cost(self.rows) / 2,
        )
        return out

    def scatter(self, chosen: Indices, weights: Floats) -> Floats:
        """The sum of weight * x x' over the chosen points. Dense ones call BLAS on every thread."""
        width, total = self.rows.width, np.zeros((self.rows.width, self.rows.width))

        def add_up(first: int, part: slice) -> Floats:
            some, scales = (array[first:][part] for array in (chosen, weights))
            if self.rows.dense:
                scaled = self.matrix()[some] * np.sqrt(scales)[:, None]
                return scaled.T @ scaled
            upper = np.zeros((width, width))
            _add_products(self.rows, some, scales, upper)
            return upper + np.triu(upper, 1).T

        step = max(int(3e7 / (self.scatter_cost + 1)), 8 * width)  # bounds the partial sums held
        for first in range(0, len(chosen), step):
            count = min(step, len(chosen) - first)
            total += sum(in_slices(partial(add_up, first), count, self.scatter_cost, 4 * width))
        return total

    @property
    def scatter_cost(self) -> float:
        """Roughly, nanoseconds per point."""
        return self.mean_entries * (3 + self.mean_entries / (80 if self.rows.dense else 2))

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
def _add_rows(rows: layout.Rows, chosen: Indices, coef: Floats, sums: Floats, lost: Floats) -> None:
    """Kahan's summation: at a large C the terms all but cancel, and their errors would not."""
    for i in range(len(chosen)):
        start = rows.starts[chosen[i]]
        for entry in range(start, rows.starts[chosen[i] + 1]):
            feature = np.uintp(entry - start if rows.dense else rows.features[np.uintp(entry)])
            term, before = coef[i] * rows.values[np.uintp(entry)], sums[feature]
            sums[feature] = before + term
            lost[feature] += term - (sums[feature] - before)


@vectorised
def _project(rows: layout.Rows, chosen: Indices, weights: Floats, out: Floats) -> None:
    for i in range(len(chosen)):
        start, total = rows.starts[chosen[i]], 0.0
        if rows.dense:
            for feature in range(rows.width):
                total += weights[feature] * rows.values[np.uintp(start + feature)]
        else:
            for entry in range(start, rows.starts[chosen[i] + 1]):
                total += (
                    weights[np.uint32(rows.features[np.uintp(entry)])]
                    * rows.values[np.uintp(entry)]
                )
        out[i] = total


@compiled
def _add_products(rows: layout.Rows, chosen: Indices, weights: Floats, upper: Floats) -> None:
    for i in range(len(chosen)):
        end = rows.starts[chosen[i] + 1]
        for a in range(rows.starts[chosen[i]], end):
            line, scale = upper[rows.features[a]], weights[i] * rows.values[a]
            for b in range(a, end):
                line[np.uint32(rows.features[np.uintp(b)])] += scale * rows.values[np.uintp(b)]
