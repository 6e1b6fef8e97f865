"""Prediction: weighted sums of kernel values at the support vectors."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from margrave.kernels import Basis, Called, Kernel, Operator, Precomputed
from margrave.kernels.operator import SAFETY
from margrave.kernels.supplied import length, take
from margrave.runtime.arrays import Floats, Indices, Precision
from margrave.runtime.job import time_left

_BATCH_VALUES = 2**21  # held at once, in copied rows and their sums
_WORTH_FLOAT32 = 1e5  # kernel values; for fewer, bounding the error costs more than it saves

KernelSpec = Kernel | str | Callable[..., Any]  # the string is "precomputed"


class Expansion:
    """Support vectors in segments, one per class, and rows of coefficients over them."""

    def __init__(
        self,
        kernel: KernelSpec,
        vectors: Any,
        support: Indices,
        origin: Floats | None,
        coef: Floats,
        sizes: Indices,
    ) -> None:
        self.kernel, self.vectors, self.coef = kernel, vectors, coef
        self.cuts = np.concatenate([[0], np.cumsum(sizes, dtype=np.intp)])
        self.columns = (
            support.astype(np.intp) if isinstance(kernel, str) else np.arange(len(support))
        )
        self.basis = Basis(kernel, vectors, origin=origin) if isinstance(kernel, Kernel) else None

    def batches(self, X: Any) -> Iterator[Batch]:
        """X in pieces of bounded memory."""
        count, width = length(X), getattr(X, "size", 0) // max(length(X), 1)
        if self.basis is not None and self.basis.points.frame.dense:
            width = self.basis.points.rows.width
        least = 256 if len(self.cuts) < 128 else 64
        most = _BATCH_VALUES // (width + len(self.coef) * len(self.cuts) + 4)
        step = max(least, most - most % least)  # whole panels
        for first in range(0, count, step):
            time_left()
            part = X if step >= count else take(X, np.arange(first, min(first + step, count)))
            yield Batch(self, self._operator(part))

    def _operator(self, X: Any) -> Operator:
        if self.basis is not None:
            return self.basis.at(X)
        return Called(self.kernel, X, self.vectors) if callable(self.kernel) else Precomputed(X)


class Batch:
    """Some rows, ready to be scored."""

    def __init__(self, expansion: Expansion, kernel: Operator) -> None:
        self._expansion, self._kernel = expansion, kernel

    def sums(self, rows: Indices | None = None, dtype: Precision = np.float64) -> Floats:
        """Shape (segments, rows of coefficients, rows). No row's sums depend on the others."""
        rows = np.arange(self._kernel.shape[0]) if rows is None else rows
        expansion = self._expansion
        return self._kernel.apply_segments(
            rows, expansion.columns, expansion.coef, expansion.cuts, dtype
        )

    def rough_sums(self) -> tuple[Floats, float]:
        """The sums in float32 where that pays, and a bound on their error."""
        if self._kernel.shape[0] * self._kernel.shape[1] > _WORTH_FLOAT32:
            largest = np.abs(self._expansion.coef).max(axis=0)
            error = SAFETY * self._kernel.rounding(self._expansion.columns, largest, np.float32)
            if error < 0.5:  # of a margin that is 1 wide
                return self.sums(dtype=np.float32), error
        return self.sums(), 0.0
