"""Kernel functions anchored at fixed points: training rows, support vectors or landmarks."""

import numpy as np

from margrave.kernels.computed import Computed
from margrave.kernels.kernel import Kernel
from margrave.kernels.linear import Linear
from margrave.kernels.on_device import LinearOnDevice, OnDevice
from margrave.kernels.points import Points
from margrave.kernels.resident import slices
from margrave.runtime.arrays import Floats, Indices, Matrix
from margrave.runtime.device import current_device

_BATCH_VALUES = 2**23  # copied at once


class Basis:
    """The functions k(., p) for each `chosen` row p of X, all by default.

    X, here and in `at`, is a float64 array or a canonical CSR matrix. An `origin` changes the
    kernel to k(x - origin, p - origin), and `centred` takes the points' median for it. The RBF
    kernel is the same from any origin, so it is always centred. Operators compute on the device
    of the job that asks for them.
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
        """Σ weight · e eᵀ over the chosen rows, where e is the functions' values and then a 1.

        It is summed on the job's device, as the values would take longer to cross than to sum.
        """
        device, total = current_device(), np.zeros((len(self.points) + 1,) * 2)
        assert device is not None
        for part in slices(0, len(chosen), max(256, _BATCH_VALUES // X.shape[1])):
            batch = Points(X, self.points.frame, chosen[part])
            total += OnDevice(self.kernel, batch, self.points, device).moments(weights[part])
        total[-1, -1] = weights.sum()
        return total

    def _operator(self, left: Points) -> Computed:
        is_linear, parts = self.kernel.name == "linear", (self.kernel, left, self.points)
        if (device := current_device()) is not None:
            return (LinearOnDevice if is_linear else OnDevice)(*parts, device)
        return (Linear if is_linear else Computed)(*parts)
