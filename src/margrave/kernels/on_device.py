"""The built-in kernels on a GPU, or on any other device of the array API."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from margrave.kernels import tiles
from margrave.kernels.computed import Computed
from margrave.kernels.kernel import Kernel
from margrave.kernels.linear import Linear
from margrave.kernels.points import Points
from margrave.kernels.resident import Resident, exact_distances, is_too_sparse, products, slices
from margrave.runtime.arrays import Floats, Indices, Precision
from margrave.runtime.device import Array, Device
from margrave.runtime.memory import aligned
from margrave.runtime.simd import padded

_MOST_COLUMNS = 4096  # summed by one matrix product, in an order that we do not know
# As in the tile loop, since the host is slow to multiply denormals.
_LEAST: dict[Precision, float] = {np.float32: 2.0**-60, np.float64: 2.0**-200}

# In nanoseconds: estimates from bandwidths of 1,000 GB/s on the device and 10 GB/s to the host.
_CALL, _CROSSING, _VALUE, _MULTIPLY_ADD = 2e5, 0.8, 0.03, 1e-4


class OnDevice(Computed):
    """Only indices, coefficients and results cross. Sums are float64, whatever their terms."""

    is_computed = False  # the host could not fetch values as fast
    is_remote = True

    def __init__(self, kernel: Kernel, left: Points, right: Points, device: Device) -> None:
        super().__init__(kernel, left, right)
        if is_too_sparse(right):
            raise ValueError(
                f"These rows hold about {right.mean_entries:,.0f} values in {right.rows.width:,} "
                "features, and the device 'cuda' would make them dense. Use the device 'cpu', "
                "which skips the zeros."
            )
        self._device = device
        self._sides = {
            dtype: (Resident(device, left, dtype), Resident(device, right, dtype))
            for dtype in _LEAST
        }
        is_distant = self.formula.kind == tiles.DISTANT_GAUSSIAN
        self._value_cost = _VALUE + right.rows.width * (_VALUE if is_distant else _MULTIPLY_ADD)
        self.cost = self._value_cost + _CROSSING / 2

    def block(self, rows: Indices, columns: Indices, dtype: Precision = np.float64) -> Floats:
        out = aligned(len(columns), padded(len(rows), dtype), dtype)
        left, right = self._sides[dtype]
        step = min(right.step(), len(columns) or 1, _MOST_COLUMNS)
        with self._device.turn():
            for part in slices(0, len(rows), left.step(step)):
                X = left.take(rows[part])
                for some in slices(0, len(columns), step):
                    out[some, part] = self._fetch(right.take(columns[some]), X, dtype)
        return out[:, : len(rows)].T

    def square(self, rows: Indices, dtype: Precision = np.float64) -> Floats:
        whole, (left, right) = np.resize(rows, padded(len(rows), dtype)), self._sides[dtype]
        if len(whole) > left.step(len(rows)):
            return self.block(whole, rows, dtype).T
        with self._device.turn():  # one tile, which needs no copy on the host
            return self._fetch(right.take(rows), left.take(whole), dtype)

    def apply_segments(
        self, rows: Indices, columns: Indices, coef: Floats, cuts: Indices, dtype: Precision
    ) -> Floats:
        out = np.zeros((len(cuts) - 1, len(coef), len(rows)))
        device, (left, right) = self._device, self._sides[dtype]
        step = min(right.step(len(coef)), len(columns) or 1, _MOST_COLUMNS)
        with device.turn():
            for part in slices(0, len(rows), left.step(max(step, len(coef)))):
                X = left.take(rows[part])
                for segment in np.flatnonzero(np.diff(cuts)):
                    total = 0.0
                    for some in slices(cuts[segment], cuts[segment + 1], step):
                        total = total + self._sums(right.take(columns[some]), X, coef[:, some])
                    out[segment, :, part] = device.download(total)
        return out

    def moments(self, weights: Floats) -> Floats:
        """Σ weight · e eᵀ over all rows, where e is the row's values and then a 1."""
        device, (left, right), order = self._device, self._sides[np.float64], self.shape[1] + 1
        with device.turn():
            Z, total = right.take(np.arange(order - 1)), device.upload(np.zeros((order, order)))
            for part in slices(0, len(weights), left.step(order)):
                roots = device.upload(np.sqrt(weights[None, part]))
                values = self._values(Z, left.take(np.arange(part.start, part.stop)))
                scaled = device.xp.concat([values * roots, roots])
                total += scaled @ scaled.T
            return device.download(total)

    def rounding(self, columns: Indices, coef: Floats, dtype: Precision) -> float:
        if dtype is np.float32 and not self._device.keeps_float32:
            return math.inf
        return self._excess(coef, dtype) * super().rounding(columns, coef, dtype)

    def work(self, rows: int, columns: int) -> float:
        return _CALL + (rows + columns) * 2 * _CROSSING + rows * columns * self._value_cost

    def _terms(self) -> float:
        return self.right.mean_entries

    def _excess(self, coef: Floats, dtype: Precision) -> float:
        """Over the tile loop's error: lengths join the dot product, and runs of sums are long."""
        run = min(int(np.count_nonzero(coef)), _MOST_COLUMNS) if dtype is np.float64 else 0
        return 2 + math.sqrt(run) / 16

    def _fetch(self, Z: Array, X: Array, dtype: Precision) -> Floats:
        values, device = self._values(Z, X), self._device
        return device.download(
            device.xp.maximum(values, _LEAST[dtype]) if self.is_local else values
        )

    def _sums(self, Z: Array, X: Array, coef: Floats) -> Array:
        device, xp, coef = self._device, self._device.xp, np.asarray(coef, np.float64)
        if len(coef) > 1:
            return device.upload(coef) @ xp.astype(self._values(Z, X), xp.float64, copy=False)
        weighted_sum = _weighted_sum(device, self.formula.kind, self.formula.degree)
        return weighted_sum(self._arguments(Z, X), device.upload(coef.T))

    def _values(self, Z: Array, X: Array) -> Array:
        """With a row for each row of Z."""
        kind, _, _, degree = self.formula
        return _function(self._device.xp, kind, degree, self._arguments(Z, X))

    def _arguments(self, Z: Array, X: Array) -> Array:
        kind, scale, shift, _ = self.formula
        gamma = scale * math.log(2) / 2
        if kind == tiles.GAUSSIAN:
            return products(self._device, Z, X, 2 * gamma, -gamma, 0.0)
        if kind == tiles.DISTANT_GAUSSIAN:
            return exact_distances(Z, X) * -gamma
        return products(self._device, Z, X, scale, 0.0, shift)


def _function(xp: Any, kind: int, degree: int, arguments: Array) -> Array:
    if kind == tiles.POWER:
        return arguments**degree
    return xp.tanh(arguments) if kind == tiles.TANH else xp.exp(arguments)


@cache
def _weighted_sum(device: Device, kind: int, degree: int) -> Callable[[Array, Array], Array]:
    """Fused, it reads each argument once and stores no value."""

    def weighted_sum(arguments: Array, weights: Array) -> Array:
        return device.xp.sum(_function(device.xp, kind, degree, arguments) * weights, axis=0)

    return device.fuse(weighted_sum)


class LinearOnDevice(Linear, OnDevice):
    """Sums that collapse into a weight vector stay on the host, where they are compensated."""

    def _excess(self, coef: Floats, dtype: Precision) -> float:
        return 1.0
