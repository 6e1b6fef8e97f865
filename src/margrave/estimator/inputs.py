"""Checking features, labels and weights. Plain arrays skip scikit-learn's slower general checks."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import assert_all_finite, column_or_1d, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from margrave.estimator.base import is_dask
from margrave.kernels.points import MAX_FEATURES
from margrave.kernels.rows import canonical
from margrave.runtime.arrays import Floats, Indices, Matrix

MAX_CLASSES = 1000


def check_features(estimator: Any, X: Any, *, reset: bool) -> Matrix:
    """X as a finite float64 array or canonical CSR matrix. `reset` is for fitting."""
    if _is_plain(X) and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return np.ascontiguousarray(X, np.float64)
    if is_dask(X):
        raise TypeError(
            f"{type(estimator).__name__} cannot take Dask input here: compute it first."
        )
    X = validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=np.float64, order="C")
    if X.shape[1] > MAX_FEATURES:
        raise ValueError(f"X has {X.shape[1]:,} features; the limit is {MAX_FEATURES:,}.")
    return canonical(X)


def _is_plain(X: Any) -> bool:
    if type(X) is not np.ndarray or X.ndim != 2 or X.size == 0 or X.dtype.kind not in "fiub":
        return False
    return bool(np.isfinite(np.einsum("ij->", X)))


def check_weights(sample_weight: ArrayLike | None, count: int) -> Floats:
    """One finite, non-negative weight for each of `count` rows."""
    if sample_weight is None:
        return np.ones(count)
    weights = np.array(sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(count, weights)
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {count} rows.")
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight contains NaN or infinity.")
    if (weights < 0).any():
        raise ValueError("Negative values in sample_weight: weights must be zero or more.")
    if not weights.any():
        raise ValueError("Every sample weight is zero; at least one must be positive.")
    return weights


def check_targets(y: Any, count: int, dtype: type | None = None) -> NDArray[Any]:
    """One finite target for each of `count` rows."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if type(y) is not np.ndarray or y.ndim != 1 or y.dtype.kind not in "fiubU":
        y = column_or_1d(y, warn=True)
    y = np.asarray(y, dtype)
    if y.dtype.kind == "O" or (y.dtype.kind == "f" and not np.isfinite(y).all()):
        assert_all_finite(y, input_name="y")
    if len(y) != count:
        raise ValueError(f"X and y have inconsistent numbers of samples: {count} and {len(y)}.")
    return y


class Labels(NamedTuple):
    classes: NDArray[Any]  # sorted; a class whose rows all weigh nothing is not among them
    codes: Indices  # each row's place in `classes`; meaningless where its weight is zero
    weights: Floats  # the sample weights, and zero for a class of weight zero
    class_weights: Floats


def check_labels(y: Any, weights: Floats, class_weight: Any = None) -> Labels:
    """Encode the class labels of rows with the given sample weights."""
    return weigh_classes(*encode_labels(y, len(weights)), weights, class_weight)


def encode_labels(y: Any, count: int) -> tuple[NDArray[Any], Indices]:
    """The sorted classes, and each row's place among them."""
    y = check_targets(y, count)
    if y.dtype.kind not in "iubU" and not (y.dtype.kind == "f" and (y == np.floor(y)).all()):
        check_classification_targets(y)
    classes = limit_classes(np.unique(y))
    return classes, np.searchsorted(classes, y)


def limit_classes(classes: NDArray[Any]) -> NDArray[Any]:
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes; the limit is {MAX_CLASSES:,}. "
            "For a numeric target, use a regressor."
        )
    return classes


def weigh_classes(
    classes: NDArray[Any], codes: Indices, weights: Floats, class_weight: Any
) -> Labels:
    """Work out each class's factor, and drop the classes that weigh nothing."""
    totals = np.bincount(codes, weights)
    present = totals > 0
    factors = np.ones(len(classes))
    if isinstance(class_weight, dict):
        factors = compute_class_weight(class_weight, classes=classes, y=classes)
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise ValueError("class_weight must hold finite weights of zero or more.")
        present &= factors > 0
    elif class_weight == "balanced":
        factors[present] = totals[present].mean() / totals[present]
    if (found := np.count_nonzero(present)) < 2:
        which = "" if present.all() else " with a positive class_weight and sample_weight"
        raise ValueError(
            f"The number of classes has to be greater than one; got {found} class{which}."
        )
    if not present.all():
        weights, codes = weights * present[codes], (np.cumsum(present) - 1).clip(0)[codes]
    return Labels(classes[present], codes, weights, factors[present])
