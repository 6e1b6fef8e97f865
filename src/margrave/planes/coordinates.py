"""The coordinates in which a method measures the length of a plane.

The sums are always taken over plain φ. Centring, scaling and whitening are changes of coordinates
made afterwards, so they cost no pass and do not depend on how the rows arrived.
"""

import warnings

import numpy as np
from scipy import linalg

from margrave.estimator.convergence import warn_short
from margrave.planes.features import FeatureMap
from margrave.planes.sums import GramSums
from margrave.runtime.arrays import Floats
from margrave.runtime.job import side_by_side

_NEGLIGIBLE = 1e-8  # an eigenvalue of K below this share of the largest is lost in the sums
_FLAT = 1e-3  # a variance below this share of the mean square leaves few digits for the rest
_FAR = 1e4  # a mean of this many standard deviations costs the sums half their digits


class Coordinates:
    """Rows become (φ(x), 1) @ W, still ending in 1. With no W they stay as they are."""

    def __init__(self, W: Floats | None = None) -> None:
        self.W = W

    def of_gram(self, gram: Floats) -> Floats:
        return gram if self.W is None else self.W.T @ gram @ self.W

    def of_sums(self, sums: GramSums) -> GramSums:
        if self.W is None:
            return sums
        return GramSums(np.array(side_by_side(self.of_gram, list(sums.grams))))

    def of_rows(self, rows: Floats) -> Floats:
        return rows if self.W is None else rows @ self.W

    def to_plain(self, planes: Floats) -> Floats:
        """The same planes, over plain φ."""
        return planes if self.W is None else planes @ self.W.T


def choose_coordinates(
    features: FeatureMap, sums: GramSums, *, centre: bool, whiten: bool
) -> Coordinates:
    """`centre` concerns the linear kernel alone. `whiten` also scales that kernel's features."""
    if features.kernel.name == "poly":
        _warn_if_flat(sums)
    if not features.is_linear:
        return Coordinates(linalg.block_diag(_whitener(features), 1.0) if whiten else None)
    total = sums.total() / sums.sizes.sum()
    mean = total[-1, :-1]
    if features.landmarks is None:
        variances = (total.diagonal()[:-1] - mean**2).clip(0)
        scale = np.diag(_inverse_roots(variances) if whiten else np.ones(len(mean)))
        if not centre:
            _warn_if_far(features.origin + mean, variances)
            mean = -features.origin
    else:  # the landmarks stand in for features too many to sum, and keep their geometry
        scale = _whitener(features)
        if whiten:
            spread = np.einsum("ij,ij", scale, (total[:-1, :-1] - np.outer(mean, mean)) @ scale)
            scale *= _inverse_roots(np.array([spread]))
        if not centre:
            mean = np.zeros(len(mean))
    W = linalg.block_diag(scale, 1.0)
    W[-1, :-1] = -mean @ scale
    return Coordinates(W)


def _whitener(features: FeatureMap) -> Floats:
    """V Λ^(-1/2) for K = V Λ Vᵀ, under which a plane's squared length is wᵀKw. Λ ascends."""
    values, vectors = np.linalg.eigh(features.landmark_kernel)
    values = np.abs(values)  # a sigmoid kernel has negative ones
    kept = np.argsort(values)[np.count_nonzero(values <= _NEGLIGIBLE * values.max()) :]
    if features.is_linear and len(kept) < len(values) // 10:
        warnings.warn(
            f"The {len(values):,} landmarks span only {len(kept)} directions. If that is because a "
            "few features dwarf the rest, the model cannot see the rest: scale the features.",
            stacklevel=2,
        )
    return vectors[:, kept] / np.sqrt(values[kept])


def _inverse_roots(variances: Floats) -> Floats:
    """Scales to a total variance of one, shared equally by the columns that vary."""
    varying = variances > 0
    spreads = np.sqrt(variances.clip(0) * varying.sum())
    return np.divide(1, spreads, out=np.zeros(len(spreads)), where=varying)


def _warn_if_flat(sums: GramSums) -> None:
    squares = np.einsum("kii->i", sums.grams)[:-1] / sums.sizes.sum()
    means = sums.moments.sum(axis=0)[:-1] / sums.sizes.sum()
    if (squares - means**2 < _FLAT * squares).all():
        warn_short(
            "The polynomial kernel is nearly constant on these rows, so the planes lose most of "
            "their precision. Scale the features, for example with StandardScaler."
        )


def _warn_if_far(means: Floats, variances: Floats) -> None:
    far = np.flatnonzero((np.abs(means) > _FAR * np.sqrt(variances)) & (variances > 0))
    if len(far):
        warnings.warn(
            f"Feature column {far[0]} lies so far from zero that a model of the features as "
            "passed loses its precision. Centre the features, or leave whiten or center on.",
            stacklevel=2,
        )
