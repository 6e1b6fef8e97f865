"""The feature map φ, in which every method here draws its planes.

A plane is z = (w, b), with f(x) = w·φ(x) + b. Several planes are the rows of a matrix.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from margrave.kernels import Basis, Kernel
from margrave.kernels.computed import Computed
from margrave.kernels.points import Frame, Points
from margrave.kernels.rows import origin_at
from margrave.runtime.arrays import Floats, Matrix
from margrave.runtime.job import time_left

_BATCH_VALUES = 2**21  # held at once, in copied rows and their results


class FeatureMap:
    """φ(x) is k(x, l) for each landmark l or, with no landmarks, x - origin.

    Only the linear kernel has an origin. It keeps an offset from eating the digits of the sums.
    """

    def __init__(self, kernel: Kernel, landmarks: Matrix | None, origin: Floats) -> None:
        self.kernel, self.landmarks, self.origin = kernel, landmarks, origin
        self.is_linear = kernel.name == "linear"
        self.width = len(origin) if landmarks is None else landmarks.shape[0]

    def block(self, X: Matrix) -> Floats:
        """φ of each row, as a new dense array."""
        if self.landmarks is None:
            return self._shifted(X).matrix()
        return self.basis.at(X).block(np.arange(X.shape[0]), np.arange(self.width))

    def batches(self, X: Matrix, planes: Floats) -> Iterator[Floats]:
        """f(x) as (planes, rows), some rows at a time. No row's values depend on the others."""
        count = X.shape[0]
        entries = self.width if self.landmarks is None else X.size // count
        step = max(512, _BATCH_VALUES // (entries + len(planes) + 4))
        for first in range(0, count, step):
            time_left()
            part = X if step >= count else X[first : first + step]
            yield self._products(part, planes[:, :-1]) + planes[:, -1:]

    def values(self, X: Matrix, planes: Floats) -> Floats:
        return np.hstack(list(self.batches(X, planes)))

    @cached_property
    def landmark_kernel(self) -> Floats:
        """K = k(landmarks, landmarks)"""
        return np.array(self.block(self.landmarks))

    def in_input_space(self, planes: Floats) -> tuple[Floats, Floats]:
        """The w and b of a linear kernel's planes, such that f(x) = w·x + b."""
        w = planes[:, :-1]
        if self.landmarks is not None:
            w = w @ self.basis.points.matrix()
        return w, planes[:, -1] - w @ self.origin

    def fits(self, planes: Floats, n_features: int) -> bool:
        """Whether the shapes agree, as they may not in a damaged model."""
        widths = [len(self.origin)] if self.is_linear else []
        widths += [] if self.landmarks is None else [self.landmarks.shape[1]]
        return set(widths) == {n_features} and planes.shape[1] == self.width + 1

    def _products(self, X: Matrix, w: Floats) -> Floats:
        rows = np.arange(X.shape[0])
        if self.landmarks is None:
            normals = Points(np.ascontiguousarray(w), Frame(origin_at(0 * self.origin), True))
            return Computed(self.kernel, self._shifted(X), normals).block(rows, np.arange(len(w))).T
        columns, cuts = np.arange(self.width), np.array([0, self.width])
        return self.basis.at(X).apply_segments(rows, columns, w, cuts, np.float64)[0]

    def _shifted(self, X: Matrix) -> Points:
        return Points(X, Frame(origin_at(self.origin), True))

    @cached_property
    def basis(self) -> Basis:
        return Basis(self.kernel, self.landmarks, origin=self.origin if self.is_linear else None)
