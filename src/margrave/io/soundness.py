"""Checks that the parts of a model fit together, as compiled code trusts every index."""

from __future__ import annotations

import math
from collections.abc import Sized
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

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
    _require(isinstance(estimator, BaseEstimator), f"a {type(estimator).__name__} is no estimator")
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
        _require(value.name in ("linear", "poly", "rbf", "sigmoid"), "the kernel is unknown")
        _require(value.degree >= 0 and value.gamma >= 0, "the kernel has a negative parameter")
    elif isinstance(value, BaseEstimator):
        _check_nested(list(vars(value).values()))
        if not hasattr(value, "n_features_in_"):  # a template, from which others were fitted
            return
        value._validate_params()
        for name, kind in _ATTRIBUTE_TYPES.items():
            _require(isinstance(vars(value).get(name, 0), kind), f"{name} is not a number")
        if is_classifier(value):
            _require(value.classes_.shape == (len(set(value.classes_)),), "the classes repeat")
        if hasattr(value, "from_solution"):
            _check_machine(value)
        elif hasattr(value, "landmarks_"):
            _check_planes(value)
        elif hasattr(value, "refine"):
            _check_parts(value, [value.estimator_])
            _require(all(isinstance(rows, Integral) for rows in value.n_rows_), "bad row counts")
            _require(value.support_.shape == value.estimator_.support_.shape, "bad support rows")
        elif hasattr(value, "cell_size"):
            _check_cells(value)


def _check_parts(whole: Any, parts: list[Any]) -> None:
    for part in parts:
        fits = hasattr(part, "support_") and part.n_features_in_ == whole.n_features_in_
        _require(fits and set(part.classes_) <= set(whole.classes_), "an inner model does not fit")


def _check_cells(model: Any) -> None:
    cells, majorities = model.estimators_, model._majorities
    _check_parts(model, [cell for cell in cells if cell is not None])
    fits = majorities.shape == (len(cells),) and _are_places(majorities, model.classes_)
    for region in model._regions:
        if isinstance(region, int):
            fits &= 0 <= region < len(cells)
        else:
            centres, first = region
            fits &= centres.ndim == 2 and 0 < first <= len(model._regions) - centres.shape[0]
    _require(fits and model._regions, "the cells do not match the regions")


def _check_planes(model: Any) -> None:
    intercepts, seen = model.intercept_, model._planes.classes  # the first checks the shapes
    _require(_finite(intercepts), "it holds NaN or infinity")
    counts_agree = seen.shape == (len(intercepts),) or (len(seen), len(intercepts)) == (2, 1)
    _require(
        counts_agree and _are_places(seen, model.classes_), "the planes do not match the classes"
    )


def _check_machine(machine: Any) -> None:
    coef, sizes, support = dense(machine.dual_coef_), machine.n_support_, machine.support_
    classes = len(machine.classes_) if is_classifier(machine) else 2
    pairs = math.comb(classes, 2)
    if is_classifier(machine):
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
    _require(coef.dtype == machine.intercept_.dtype == float, "the coefficients are not float64")
    _require(values.dtype.kind in "biuf", "the support vectors are not numbers")
    _require(_finite(coef, machine.intercept_, values, machine.gamma_), "it holds NaN or infinity")


def _check_preparation(model: PreparedModel) -> None:
    preparation, target, estimator = model.preparation, model.target, model.estimator
    _require(preparation.width == estimator.n_features_in_, "the columns do not match the features")
    numbers: list[Any] = [target.centre, target.scale or np.nan]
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
                numbers += [column.fill, column.centre, column.scale or np.nan]
    _require(_finite(*numbers), "the preparation holds NaN, infinity or a scale of 0")
    _require(all(isinstance(word, str) for word in words), "a name is not text")
    if target.labels is not None:
        _require(
            _are_places(estimator.classes_, target.labels), "the labels do not match the classes"
        )
    if is_classifier(estimator):
        _require((target.centre, target.scale) == (0, 1), "labels cannot be scaled")


def _are_places(codes: np.ndarray, items: Sized) -> bool:
    return codes.dtype.kind == "i" and bool(((codes >= 0) & (codes < len(items))).all())


def _finite(*arrays: Any) -> bool:
    return all(np.isfinite(array).all() for array in arrays)


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
