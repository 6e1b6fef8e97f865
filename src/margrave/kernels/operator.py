"""What the layers above may ask of a kernel matrix, however its values come about."""

from abc import ABC, abstractmethod

import numpy as np

from margrave.runtime.arrays import Floats, Indices, Precision
from margrave.runtime.simd import padded

ROUNDOFF: dict[Precision, float] = {np.float32: 2.0**-24, np.float64: 2.0**-53}
SAFETY = 10  # a typical rounding error times this is taken as its bound


class Operator(ABC):
    """A kernel matrix K that is never held whole. Rows and columns are chosen by index."""

    shape: tuple[int, int]
    cost: float  # roughly, nanoseconds per value
    is_computed = True  # whether storing values could save time
    has_cheap_sums = False  # whether `apply` needs no single values
    is_local = False  # whether values fall to nothing with distance
    is_remote = False  # whether values cost little beside the host's work in a round

    @abstractmethod
    def block(self, rows: Indices, columns: Indices, dtype: Precision = np.float64) -> Floats:
        """K[rows][:, columns], with each column contiguous."""

    @abstractmethod
    def apply_segments(
        self, rows: Indices, columns: Indices, coef: Floats, cuts: Indices, dtype: Precision
    ) -> Floats:
        """Many sums from one pass over the values, as float64 of shape (segments, outputs, rows).

        Element [s, o] is K[rows][:, columns[a:b]] @ coef[o, a:b], for a, b = cuts[s], cuts[s + 1].
        """

    @abstractmethod
    def rounding(self, columns: Indices, coef: Floats, dtype: Precision) -> float:
        """The typical error of `apply` on the worst row; infinite if `dtype` cannot serve.

        The errors of single terms are taken as independent, so they add in squares.
        """

    def apply(
        self, rows: Indices, columns: Indices, coef: Floats, dtype: Precision = np.float64
    ) -> Floats:
        """K[rows][:, columns] @ coef, as float64, from kernel values computed in `dtype`."""
        cuts = np.array([0, len(columns)])
        return self.apply_segments(rows, columns, coef[None], cuts, dtype)[0, 0]

    def quickest_precision(self, rows: Indices) -> Precision:
        """float32, unless it cannot serve for these rows at all."""
        serves = self.rounding(rows[:1], np.ones(1), np.float32) < np.inf
        return np.float32 if serves else np.float64

    def work(self, rows: int, columns: int) -> float:
        """Roughly, the nanoseconds that `apply` takes for so many rows and columns."""
        return rows * columns * self.cost

    def square(self, rows: Indices, dtype: Precision = np.float64) -> Floats:
        """K[rows][:, rows] as a contiguous array whose rows are padded to whole vectors."""
        padding = np.zeros(padded(len(rows), dtype) - len(rows), np.intp)
        return self.block(np.concatenate([rows, rows[padding]]), rows, dtype).T

    def focus(self, rows: Indices, coef: Floats) -> None:  # noqa: B027
        """A hint that the next calls will keep to these rows, and favour those with a `coef`."""

    def has_neighbourhoods(self) -> bool:
        """Whether it is local, and a point's nearest others are much nearer than the rest."""
        return False

    def nearest(self, rows: Indices, column: int, count: int) -> Indices:
        """Given neighbourhoods, where in `rows` the `count` closest to the column's point are."""
        raise NotImplementedError
