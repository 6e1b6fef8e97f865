"""Checks that the parts of a model fit together, as compiled code trusts every index."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from margrave.io.preparation import CategoryColumn, Scaling
from margrave.io.prepared_model import PreparedModel, unwrapped


def check_model(model: Any) -> None:
    """Raise a ValueError unless the model is a fitted estimator whose parts agree."""
    estimator, *_ = unwrapped(model)
    _require(isinstance(estimator, BaseEstimator), f"a {type(estimator).__name__} is no estimator")
    check_is_fitted(estimator)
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
    elif isinstance(value, BaseEstimator):
        _check_nested(list(vars(value).values()))
        if hasattr(value, "from_solution") and hasattr(value, "support_"):
            value._validate_params()
            _check_machine(value)


def _check_machine(machine: Any) -> None:
    coef, sizes, support = dense(machine.dual_coef_), machine.n_support_, machine.support_
    classes = len(machine.classes_) if is_classifier(machine) else 2
    pairs = math.comb(classes, 2)
    if is_classifier(machine):
        _require(2 <= classes == len(set(machine.classes_)), "the classes are not distinct")
        sigmoids = {machine.probA_.shape, machine.probB_.shape}
        _require(sigmoids in ({(0,)}, {(pairs,)}), "the sigmoids do not match the classes")
    _require(
        support.dtype.kind == sizes.dtype.kind == "i"
        and sizes.shape == (classes if is_classifier(machine) else 1,)
        and sizes.min() >= 0
        and support.shape == (sizes.sum(),),
        "the counts of support vectors do not add up",
    )
    _require(coef.shape == (classes - 1, len(support)), "the coefficients have the wrong shape")
    vectors, width = machine.support_vectors_, machine.n_features_in_
    if machine.kernel == "precomputed":
        _require(((support >= 0) & (support < width)).all(), "a support vector is out of range")
    else:
        _require(vectors.shape == (len(support), width), "the support vectors have the wrong shape")
    _require(machine.intercept_.shape == (pairs,), "the intercepts do not match the classes")
    values = vectors.data if sparse.issparse(vectors) else vectors
    _require(isinstance(machine.kkt_gap_, float), "the gap is not a number")
    _require(coef.dtype == machine.intercept_.dtype == float, "the coefficients are not float64")
    _require(values.dtype.kind in "biuf", "the support vectors are not numbers")
    _require(_finite(coef, machine.intercept_, values, machine.gamma_), "it holds NaN or infinity")


def _check_preparation(model: PreparedModel) -> None:
    preparation, target, estimator = model.preparation, model.target, model.estimator
    _require(preparation.width == estimator.n_features_in_, "the columns do not match the features")
    numbers: list[Any] = [math.fabs(target.centre), math.fabs(target.scale or np.nan)]
    words = [target.name or "", *(target.labels or ())]
    if isinstance(preparation, Scaling):
        centre = preparation.scale if preparation.centre is None else preparation.centre
        _require(centre.shape == preparation.scale.shape == (preparation.width,), "bad scaling")
        numbers += [centre, np.where(preparation.scale > 0, preparation.scale, np.nan)]
    else:
        words += [*preparation.columns, *preparation.missing, preparation.weight or ""]
        for column in preparation.features:
            words.append(column.name)
            if isinstance(column, CategoryColumn):
                _require(column.width > 0, "a column has no categories")
                words += column.categories
            else:
                numbers += map(math.fabs, [column.fill, column.centre, column.scale or np.nan])
    _require(_finite(*numbers), "the preparation holds NaN, infinity or a scale of 0")
    _require(all(isinstance(word, str) for word in words), "a name is not text")
    if target.labels is not None:
        codes = estimator.classes_
        known = codes.dtype.kind == "i" and np.isin(codes, range(len(target.labels))).all()
        _require(known, "the labels do not match the classes")


def _finite(*arrays: Any) -> bool:
    return all(np.isfinite(array).all() for array in arrays)


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
