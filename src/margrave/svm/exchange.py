"""Fitted models into scikit-learn's classes, and from other programs' solutions."""

import copy
from typing import Any

import numpy as np
from scipy import sparse

from margrave.kernels import Kernel
from margrave.kernels.rows import canonical
from margrave.kernels.supplied import take

_COPIED = ("classes_", "class_weight_", "n_features_in_", "feature_names_in_", "offset_")


def to_sklearn(machine: Any) -> Any:
    """scikit-learn has no public way to set a solution, so this fills its private attributes."""
    from sklearn import svm

    name = next(kind.__name__ for kind in type(machine).__mro__ if hasattr(svm, kind.__name__))
    twin = getattr(svm, name)()
    calibrated = len(getattr(machine, "probA_", ())) > 0
    params = {key: getattr(machine, key) for key in twin.get_params()}
    if "probability" in params:
        params["probability"] = calibrated or twin.probability  # False would warn
    kernel = machine._kernel  # as fitted, whatever has been set since
    if isinstance(kernel, Kernel):
        params |= {"kernel": kernel.name, "degree": kernel.degree, "coef0": kernel.coef0}
    twin.set_params(**params)

    vectors, coef, support = machine.support_vectors_.copy(), machine._coef.copy(), machine.support_
    if machine._origin is not None:  # far from zero, LIBSVM's dot products would lose every digit
        centred = machine._expansion.basis.points
        if np.square(machine._origin).sum() > 1e6 * centred.largest_square:
            vectors = machine._like_vectors(centred.matrix()).copy()
    twin._sparse, twin.shape_fit_ = sparse.issparse(vectors), machine.shape_fit_
    if twin._sparse:  # it reads the stored entries of the coefficients as a full matrix
        vectors.indices, vectors.indptr = (
            a.astype(np.int32) for a in (vectors.indices, vectors.indptr)
        )
        full = type(vectors)(np.ones_like(coef))
        full.data, coef = coef.ravel(), full
    if callable(machine._kernel):  # it calls the kernel on all training rows, and picks by support_
        places = np.zeros(machine.shape_fit_[0], np.intp)
        places[support] = np.arange(len(support))
        twin._BaseLibSVM__Xfit = take(machine._objects, places)
    classifies = hasattr(machine, "classes_")
    sign = -1 if classifies and len(machine.classes_) == 2 else 1
    twin.support_, twin.support_vectors_ = support.copy(), vectors
    twin.dual_coef_, twin._dual_coef_ = coef, sign * coef
    twin.intercept_, twin._intercept_ = machine.intercept_.copy(), sign * machine.intercept_
    twin._n_support = np.tile(machine.n_support_, 1 if classifies else 2)
    twin._probA, twin._probB = (np.array(getattr(machine, key, ())) for key in ("probA_", "probB_"))
    twin._gamma, twin._effective_probability = machine.gamma_, calibrated
    for key in (*_COPIED, "n_iter_", "fit_status_"):
        if hasattr(machine, key):
            setattr(twin, key, copy.copy(getattr(machine, key)))
    return twin


def from_solution(
    kind: type,
    vectors: Any,
    coef: Any,
    intercept: Any,
    *,
    support: Any = None,
    classes: Any = None,
    n_support: Any = None,
    prob_a: Any = None,
    prob_b: Any = None,
    **params: Any,
) -> Any:
    if prob_a is not None:
        params["probability"] = True
    machine = kind(**params)
    machine._validate_params()
    machine._coef = np.array(coef.toarray() if sparse.issparse(coef) else coef, float, ndmin=2)
    machine._intercept = np.array(intercept, float, ndmin=1)
    machine._origin = machine._objects = None
    count = machine._coef.shape[1]
    machine.support_ = np.array(range(count) if support is None else support, np.int32)
    machine.n_support_ = np.array([count] if n_support is None else n_support, np.int32)
    rows = int(machine.support_.max(initial=-1)) + 1
    if machine.kernel == "precomputed":
        machine._kernel, machine.support_vectors_ = machine.kernel, np.empty((0, 0))
        machine.n_features_in_ = rows
    else:
        gamma = 1.0 if machine.kernel == "linear" else float(machine.gamma)
        machine._kernel = Kernel(machine.kernel, gamma, machine.degree, machine.coef0)
        vectors = vectors.tocsr() if sparse.issparse(vectors) else np.asarray(vectors)
        machine.support_vectors_ = canonical(vectors.astype(float))
        machine.n_features_in_ = vectors.shape[1]
    machine.shape_fit_ = rows, machine.n_features_in_
    machine.kkt_gap_, machine.fit_status_, machine.n_iter_ = np.nan, 0, 0
    if classes is not None:
        machine.classes_, machine.class_weight_ = np.asarray(classes), np.ones(len(classes))
        machine.n_iter_ = np.zeros(len(machine._intercept), np.int32)
        machine.probA_, machine.probB_ = (
            np.array(() if values is None else values, float) for values in (prob_a, prob_b)
        )
    return machine
