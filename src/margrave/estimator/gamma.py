"""The kernel's parameters, and the meaning of `gamma="scale"`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from margrave.kernels import Kernel
from margrave.kernels.rows import column_moments
from margrave.runtime.arrays import Floats, Indices, Matrix

KERNEL_CONSTRAINTS: dict[str, list[Any]] = {
    "kernel": [StrOptions({"linear", "poly", "rbf", "sigmoid"})],
    "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
    "degree": [Interval(Integral, 0, None, closed="left")],
    "coef0": [Interval(Real, None, None, closed="neither")],
}

_SWAMPING = 1e4  # a ratio of variances at which the smaller no longer shows in the kernel


@dataclass
class Moments:
    """The weighted mean and variance of each column. Those of separate rows add."""

    weight: float
    means: Floats
    variances: Floats
    is_flat: bool  # whether all entries are one number, which a variance can underflow to suggest

    @classmethod
    def over(cls, X: Matrix, chosen: Indices, weights: Floats) -> Moments:
        # Equal weights of any size become ones, and so give the very same number as no weights.
        means, variances = column_moments(X, chosen, weights / weights.max())
        is_flat = not variances.any() and X[chosen].max() == X[chosen].min()
        return cls(weights.sum(), means, variances, is_flat)

    @np.errstate(over="ignore", invalid="ignore")
    def __add__(self, other: Moments) -> Moments:
        weight, shift = self.weight + other.weight, other.means - self.means
        ours, theirs = self.weight / weight, other.weight / weight
        variances = ours * self.variances + theirs * other.variances + ours * theirs * shift**2
        is_flat = self.is_flat and other.is_flat and not shift.any()
        return Moments(weight, self.means + theirs * shift, variances, is_flat)


def resolve_kernel(estimator: Any, X: Matrix, chosen: Indices, weights: Floats) -> Kernel:
    """The built-in kernel that the estimator's parameters mean on the chosen, weighted rows."""
    return kernel_for(estimator, lambda: Moments.over(X, chosen, weights), X.shape[1])


def kernel_for(estimator: Any, moments: Callable[[], Moments], width: int) -> Kernel:
    """The same for rows that are known by their moments, which only `gamma="scale"` asks for."""
    gamma = estimator.gamma
    if estimator.kernel == "linear":
        return Kernel("linear")
    if gamma == "auto":
        gamma = 1 / width
    elif gamma == "scale":
        gamma = _scale_gamma(moments(), getattr(estimator, "feature_names_in_", None))
    return Kernel(estimator.kernel, float(gamma), int(estimator.degree), float(estimator.coef0))


def _scale_gamma(moments: Moments, names: Any) -> float:
    """1 / (n_features * X.var()), with each row counted by its weight."""
    means, variances = moments.means, moments.variances
    with np.errstate(over="ignore", invalid="ignore"):
        spread = float(variances.sum() + np.square(means - means.sum() / len(means)).sum())
    if spread == 0 and moments.is_flat:
        return 1.0
    if not 1e-290 < spread < 1e290:
        size = (
            "small that their squares underflow"
            if spread < 1
            else "large that their squares overflow"
        )
        raise ValueError(f"X holds values so {size}. Scale the features.")
    if (column := _swamping_column(means, variances, spread)) is not None:
        name = column if names is None else repr(names[column])
        warnings.warn(
            f"Feature column {name} is so large, or so far from the others, that it alone sets "
            "gamma='scale', and the kernel cannot see the rest. Scale the features, for example "
            "with StandardScaler.",
            stacklevel=2,
        )
    return 1 / spread


def _swamping_column(means: Floats, variances: Floats, spread: float) -> int | None:
    """The largest column, if most of the columns that vary add next to nothing to the spread."""
    varying = np.sort(variances[variances > 0])
    # Only a cliff counts: a long thin tail, as in text, is sound. Offsets come after the last.
    below, above = np.cumsum(varying), np.append(varying[1:], spread)
    half = (len(varying) - 1) // 2
    swamped = (below * _SWAMPING < above)[half:].any()
    return int(np.argmax(variances + means**2)) if swamped else None
