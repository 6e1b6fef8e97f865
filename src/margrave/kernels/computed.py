"""The operator of the built-in kernels: values are computed afresh, which beats fetching them."""

import math
from functools import cached_property
from itertools import pairwise, starmap

import numpy as np

from margrave.kernels import tiles
from margrave.kernels.kernel import Kernel, error_scales
from margrave.kernels.operator import ROUNDOFF, Operator
from margrave.kernels.panel import new_panel
from margrave.kernels.points import Points
from margrave.kernels.products import STRIP
from margrave.kernels.rows import spread_sample
from margrave.runtime.arrays import Floats, Indices, Precision
from margrave.runtime.job import in_any_slices
from margrave.runtime.memory import aligned
from margrave.runtime.simd import padded

_FLOAT32_RANGE = 1e12  # of any one factor, so that no product overflows or turns denormal
_TURNED_COST = 0.7  # nanoseconds; a cheaper kernel value never repays turning
_SWEEPS = 4096  # rows, past which it pays to copy the columns side by side first
_TURNED_ROWS = 1024  # the fewest that repay packing the columns, on each thread
_PACKING = 100  # putting a row in a panel costs as much as this many kernel values


class Computed(Operator):
    """K[i, j] = kernel(left[i], right[j]), for two sets of points in one frame."""

    def __init__(self, kernel: Kernel, left: Points, right: Points) -> None:
        self.left, self.right = left, right
        self.shape = len(left), len(right)
        self.formula = kernel.formula(right.largest_square)
        self.is_local = kernel.name == "rbf"
        spills = not right.rows.dense and right.rows.width > 500  # out of the first-level cache
        self.cost = 0.15 + (0.04 if spills else 0.015) * right.mean_entries
        if self.formula.kind == tiles.POWER:
            largest = max(left.largest_square, right.largest_square)
            base = self.formula.scale * largest + abs(self.formula.shift)
            if base > 1 and math.log10(base) * self.formula.degree > 150:
                raise ValueError(
                    f"The {kernel.name} kernel overflows on these rows: its values would exceed "
                    "1e150. Scale the features."
                )

    def block(self, rows: Indices, columns: Indices, dtype: Precision = np.float64) -> Floats:
        return self._columns(rows, columns, dtype, is_symmetric=False)[:, : len(rows)].T

    def square(self, rows: Indices, dtype: Precision = np.float64) -> Floats:
        whole = np.resize(rows, padded(len(rows), dtype))
        return self._columns(whole, whole, dtype, is_symmetric=True)[: len(rows)]

    def _columns(
        self, rows: Indices, columns: Indices, dtype: Precision, is_symmetric: bool
    ) -> Floats:
        out = aligned(len(columns), padded(len(rows), dtype), dtype)
        left, right = self.left.side(dtype), self.right.side(dtype)

        def write(part: slice) -> None:
            panel = new_panel(left)
            tiles.write_block(
                self.formula, left, rows[part], right, columns, panel, out, part.start, is_symmetric
            )

        in_any_slices(write, len(rows), self._row_cost(columns, dtype), padded(1, dtype))
        return out

    def apply_segments(
        self, rows: Indices, columns: Indices, coef: Floats, cuts: Indices, dtype: Precision
    ) -> Floats:
        out = np.zeros((len(cuts) - 1, len(coef), padded(len(rows), dtype)))
        left, right = self.left.side(dtype), self.right.side(dtype)
        coef = np.array(coef, dtype, order="C")
        if dtype is np.float32 and len(coef) == 1 and self._is_quicker_turned(rows, columns, cuts):
            for segment, span in enumerate(starmap(slice, pairwise(cuts))):
                self._add_turned(rows, columns[span], coef[0, span], out[segment, 0])
            return out[:, :, : len(rows)]
        scattered = 4 * len(columns) < self.shape[1]
        if len(rows) > _SWEEPS and scattered and self.right.mean_entries < 64:
            # Short rows, scattered, waste most of each cache line that they are fetched in.
            right, columns = right.take(columns), np.arange(len(columns))

        def add(part: slice) -> None:
            panel = new_panel(left)
            tiles.weighted_sums(
                self.formula, left, rows[part], right, columns, coef, cuts, panel, out, part.start
            )

        in_any_slices(add, len(rows), self._row_cost(columns, dtype), padded(1, dtype))
        return out[:, :, : len(rows)]

    def _is_quicker_turned(self, rows: Indices, columns: Indices, cuts: Indices) -> bool:
        """Packing is dear, and streaming costs by the entry: support vectors tend to be long."""
        if self.cost < _TURNED_COST or len(rows) < _TURNED_ROWS:
            return False
        of_rows, of_columns = self.left.entries(rows), self.right.entries(columns)
        lanes = sum(padded(size, np.float32) for size in np.diff(cuts))
        turned = lanes * of_rows + _PACKING * of_columns * len(rows) / _TURNED_ROWS
        return turned < len(rows) * of_columns + _PACKING * of_rows

    def _add_turned(self, rows: Indices, columns: Indices, coef: Floats, out: Floats) -> None:
        left, right = self.left.side(np.float32), self.right.side(np.float32)
        weights = np.zeros(padded(len(coef), np.float32), np.float32)
        weights[: len(coef)] = coef

        def add(part: slice) -> None:
            panel = new_panel(right)
            tiles.turned_sums(
                self.formula, left, rows[part], right, columns, weights, panel, out[part]
            )

        step = math.ceil(len(rows) / (2 * math.ceil(len(rows) / _TURNED_ROWS / 4)))
        in_any_slices(add, len(rows), self._row_cost(columns, np.float32), step)

    def rounding(self, columns: Indices, coef: Floats, dtype: Precision) -> float:
        row_scale, column_scales = self._error_scales
        terms = coef * column_scales[columns]
        size = math.sqrt(np.einsum("i,i", terms, terms))
        if dtype is np.float32 and not (self._suits_float32 and _in_range(size)):
            return math.inf
        return ROUNDOFF[dtype] * row_scale * size

    def has_neighbourhoods(self) -> bool:
        return self.is_local and (self.right.mean_entries < 32 or self._nearness < 0.6)

    def nearest(self, rows: Indices, column: int, count: int) -> Indices:
        point = self.right.combine(np.array([column]), np.ones(1))
        distances = self.left.squares[rows] - 2 * self.left.project(rows, point)
        return np.argpartition(distances, count - 1)[:count]

    def _row_cost(self, columns: Indices, dtype: Precision) -> float:
        return (len(columns) + _PACKING) * self.cost * (1 if dtype is np.float32 else 2.5)

    def _terms(self) -> float:
        """The length of a plain sum that errs as much as our dot products."""
        terms, is_distant = self.right.mean_entries, self.formula.kind == tiles.DISTANT_GAUSSIAN
        in_strips = self.right.rows.dense and terms > STRIP and not is_distant
        return terms / STRIP + STRIP**2 / terms if in_strips else terms

    @cached_property
    def _nearness(self) -> float:
        """In a sample, the least squared distance over the typical; near 1 in many dimensions."""
        sample = spread_sample(np.arange(len(self.right)))
        dots = Computed(Kernel("linear"), self.right, self.right)
        squares = self.right.squares[sample]
        products = dots.block(sample, sample, dots.quickest_precision(sample))
        distances = np.sort(squares[:, None] + squares - 2 * products, axis=1)
        return float(np.median(distances[:, 1] / distances[:, len(sample) // 2].clip(1e-300)))

    @cached_property
    def _error_scales(self) -> tuple[float, Floats]:
        terms = self._terms()
        (row_scale,), _ = error_scales(self.formula, np.array([self.left.largest_square]), terms)
        return float(row_scale), error_scales(self.formula, self.right.squares, terms)[1]

    @cached_property
    def _suits_float32(self) -> bool:
        sizes = self.left.largest_square, self.right.largest_square, self._error_scales[0] ** 2
        distant = self.formula.kind == tiles.DISTANT_GAUSSIAN
        return not distant and all(map(_in_range, (self.formula.scale, *sizes)))


def _in_range(size: float) -> bool:
    return size == 0 or 1 / _FLOAT32_RANGE < size < _FLOAT32_RANGE
