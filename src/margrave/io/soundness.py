"""Checks that the parts of a model fit together, as compiled code trusts every index."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from margrave.estimator.soundness import are_places, finite, require
from margrave.io.preparation import CategoryColumn, Scaling
from margrave.io.prepared_model import PreparedModel, unwrapped
from margrave.kernels import Kernel

_ATTRIBUTE_TYPES = {
    "n_features_in_": Integral,
    "first_index_": Integral,
    "kkt_gap_": Real,
    "gap_": Real,
}


def check_model(model: Any) -> None:
    """Raise a ValueError unless the model is a fitted estimator whose parts agree."""
    estimator, *_ = unwrapped(model)
    require(isinstance(estimator, BaseEstimator), f"a {type(estimator).__name__} is no estimator")
    check_is_fitted(estimator, "n_features_in_")
    _check_nested(estimator)
    if isinstance(model, PreparedModel):
        _check_preparation(model)


def dense(array: Any) -> np.ndarray:
    """As in scikit-learn, `dual_coef_` is sparse when the support vectors are."""
    return array.toarray() if sparse.issparse(array) else array


def _check_nested(value: Any) -> None:
    if isinstance(value, list | tuple):
        for item in value:
            _check_nested(item)
    elif isinstance(value, Kernel):
        require(value.name in ("linear", "poly", "rbf", "sigmoid"), "the kernel is unknown")
        require(value.degree >= 0 and value.gamma >= 0, "the kernel has a negative parameter")
    elif isinstance(value, BaseEstimator):
        _check_nested(list(vars(value).values()))
        if not hasattr(value, "n_features_in_"):  # a template, from which others were fitted
            return
        value._validate_params()
        for name, kind in _ATTRIBUTE_TYPES.items():
            require(isinstance(vars(value).get(name, 0), kind), f"{name} is not a number")
        if is_classifier(value):
            require(value.classes_.shape == (len(set(value.classes_)),), "the classes repeat")
        if hasattr(value, "from_solution"):
            _check_machine(value)
        elif hasattr(value, "check_parts"):
            value.check_parts()


def _check_machine(machine: Any) -> None:
    coef, sizes, support = dense(machine.dual_coef_), machine.n_support_, machine.support_
    classes = len(machine.classes_) if is_classifier(machine) else 2
    pairs = math.comb(classes, 2)
    if is_classifier(machine):
        sigmoids = {machine.probA_.shape, machine.probB_.shape}
        require(sigmoids in ({(0,)}, {(pairs,)}), "the sigmoids do not match the classes")
    require(
        support.dtype.kind == sizes.dtype.kind == "i"
        and sizes.shape == (classes if is_classifier(machine) else 1,)
        and sizes.min() >= 0
        and support.shape == (sizes.sum(),),
        "the counts of support vectors do not add up",
    )
    require(coef.shape == (classes - 1, len(support)), "the coefficients have the wrong shape")
    vectors, width = machine.support_vectors_, machine.n_features_in_
    if machine.kernel == "precomputed":
        require(((support >= 0) & (support < width)).all(), "a support vector is out of range")
    else:
        require(vectors.shape == (len(support), width), "the support vectors have the wrong shape")
    require(machine.intercept_.shape == (pairs,), "the intercepts do not match the classes")
    values = vectors.data if sparse.issparse(vectors) else vectors
    require(coef.dtype == machine.intercept_.dtype == float, "the coefficients are not float64")
    require(values.dtype.kind in "biuf", "the support vectors are not numbers")
    require(finite(coef, machine.intercept_, values, machine.gamma_), "it holds NaN or infinity")


def _check_preparation(model: PreparedModel) -> None:
    preparation, target, estimator = model.preparation, model.target, model.estimator
    require(preparation.width == estimator.n_features_in_, "the columns do not match the features")
    numbers: list[Any] = [target.centre, target.scale or np.nan]
    words = [target.name or "", *(target.labels or ())]
    if isinstance(preparation, Scaling):
        centre = preparation.scale if preparation.centre is None else preparation.centre
        require(centre.shape == preparation.scale.shape == (preparation.width,), "bad scaling")
        numbers += [centre, np.where(preparation.scale > 0, preparation.scale, np.nan)]
    else:
        words += [*preparation.columns, *preparation.missing, preparation.weight or ""]
        for column in preparation.features:
            words.append(column.name)
            if isinstance(column, CategoryColumn):
                require(column.width > 0, "a column has no categories")
                words += column.categories
            else:
                numbers += [column.fill, column.centre, column.scale or np.nan]
    require(finite(*numbers), "the preparation holds NaN, infinity or a scale of 0")
    require(all(isinstance(word, str) for word in words), "a name is not text")
    if target.labels is not None:
        require(
            are_places(estimator.classes_, target.labels), "the labels do not match the classes"
        )
    if is_classifier(estimator):
        require((target.centre, target.scale) == (0, 1), "labels cannot be scaled")
