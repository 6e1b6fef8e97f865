"""Kernel functions anchored at fixed points: training rows, support vectors or landmarks."""

from __future__ import annotations

import numpy as np

from margrave.kernels.computed import Computed
from margrave.kernels.kernel import Kernel
from margrave.kernels.linear import Linear
from margrave.kernels.points import Points
from margrave.runtime.arrays import Floats, Indices, Matrix


class Basis:
    """The functions k(., p) for each `chosen` row p of X, all by default.

    X, here and in `at`, is a float64 array or a canonical CSR matrix. An `origin` changes the
    kernel to k(x - origin, p - origin), and `centred` takes the points' median for it. The RBF
    kernel is the same from any origin, so it is always centred.
    """

    def __init__(
        self,
        kernel: Kernel,
        X: Matrix,
        chosen: Indices | None = None,
        origin: Floats | None = None,
        centred: bool = False,
    ) -> None:
        if origin is None and not centred and kernel.name != "rbf":
            origin = np.zeros(X.shape[1])
        self.kernel, self.points = kernel, Points.around(origin, X, chosen)

    def at(self, X: Matrix) -> Computed:
        """The operator with a row for each row of X and a column for each point."""
        return self._operator(Points(X, self.points.frame))

    def gram(self) -> Computed:
        """The operator of the points with themselves."""
        return self._operator(self.points)

    def moments(self, X: Matrix, chosen: Indices, weights: Floats) -> Floats:
        """Σ weight · e eᵀ over the chosen rows, where e is the functions' values and then a 1."""
        total = np.zeros((len(self.points) + 1,) * 2)
        for first in range(0, len(chosen), 1024):
            some = chosen[first : first + 1024]
            values = self.at(X[some]).block(np.arange(len(some)), np.arange(len(self.points)))
            values = np.column_stack([values, np.ones(len(some))])
            total += values.T * weights[first : first + 1024] @ values
        return total

    def _operator(self, left: Points) -> Computed:
        return (Linear if self.kernel.name == "linear" else Computed)(
            self.kernel, left, self.points
        )
