"""The optimality conditions of the five machines, from public attributes and plain formulas."""

from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def kernel_matrix(A, B, kernel, gamma=1.0, degree=3, coef0=0.0):
    if kernel == "rbf":
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    if kernel == "linear":
        return A @ B.T
    base = gamma * A @ B.T + coef0
    return base**degree if kernel == "poly" else np.tanh(base)


def problems(model, y):
    """For each problem that the model solved: its rows, their coefficients and their signs."""
    stored = dense(model.dual_coef_)
    coefs = np.zeros((len(stored), len(y)))
    coefs[:, model.support_] = stored
    if not hasattr(model, "classes_"):
        yield np.arange(len(y)), coefs[0], None
        return
    flip = -1 if len(model.classes_) == 2 else 1
    for (a, first), (b, second) in combinations(enumerate(model.classes_), 2):
        rows = np.flatnonzero((y == first) | (y == second))
        sign = np.where(y[rows] == first, 1.0, -1.0)
        yield rows, flip * np.where(sign > 0, coefs[b - 1, rows], coefs[a, rows]), sign


def dual_objectives(model, X, y, gamma):
    """The part of each problem's objective that is comparable between two solvers."""
    values = []
    for rows, coef, sign in problems(model, y):
        K = kernel_matrix(X[rows], X[rows], model.kernel, gamma, model.degree, model.coef0)
        linear = {"SVC": sign, "SVR": y, "NuSVR": y}.get(type(model).__name__, 0)
        tube = model.epsilon * np.abs(coef).sum() if type(model).__name__ == "SVR" else 0
        values.append(coef @ K @ coef / 2 - np.sum(linear * coef) + tube)
    return np.array(values)


def kkt_gap(model, X, y, weights=None):
    """The worst violation, and the most that this check's own rounding may have added."""
    X, name = dense(X).astype(float), type(model).__name__
    weights = np.ones(len(X)) if weights is None else weights
    if model.kernel == "linear" and name != "OneClassSVM":
        X = X - np.median(X, axis=0)
    worst = rounding = 0.0
    for rows, coef, sign in problems(model, y):
        used, weight = np.flatnonzero(coef), weights[rows]
        K = kernel_matrix(
            X[rows], X[rows[used]], model.kernel, model.gamma_, model.degree, model.coef0
        )
        fitted = K @ coef[used]
        if name == "SVC":
            factors = dict(zip(model.classes_, model.class_weight_, strict=True))
            bound = model.C * weight * np.array([factors[label] for label in y[rows]])
            gap = _gap(sign - fitted, coef, (sign * bound).clip(max=0), (sign * bound).clip(0), 0)
        elif name == "NuSVC":
            half = np.abs(coef).sum() / 2
            bound = sign * weight * half / (model.nu * weight.sum() / 2)
            gap = max(
                _gap(-fitted[own], coef[own], bound[own].clip(max=0), bound[own].clip(0), total)
                for own, total in ((sign > 0, half), (sign < 0, -half))
            )
        elif name == "OneClassSVM":
            gap = _gap(-fitted, coef, 0 * weight, weight, model.nu * weight.sum())
        else:
            gap = _regression_gap(model, y - np.median(y) - fitted, coef, model.C * weight)
        worst = max(worst, gap)
        rounding = max(rounding, 2e-15 * np.sqrt(np.square(K) @ coef[used] ** 2).max(initial=0))
        rounding = max(rounding, 2e-15 * np.abs(fitted).max())
    return worst, rounding


def _regression_gap(model, residual, coef, bound):
    up, down, zero = coef.clip(0), coef.clip(max=0), 0 * bound
    half = getattr(model, "nu", np.nan) * bound.sum() / 2
    if np.isclose(up.sum(), half, rtol=1e-9, atol=0):
        return max(_gap(residual, up, zero, bound, half), _gap(residual, down, -bound, zero, -half))
    # A ν machine with some of its budget unspent has no tube. Both its halves add to this gap.
    epsilon = getattr(model, "epsilon", 0)
    halves = [(residual - epsilon, residual + epsilon), (up, down), (zero, -bound), (bound, zero)]
    return _gap(*map(np.concatenate, halves), 0) / (2 if hasattr(model, "nu") else 1)


def _gap(residual, coef, lower, upper, total):
    assert (coef >= lower * (1 + 1e-9)).all()
    assert (coef <= upper * (1 + 1e-9)).all()
    assert abs(coef.sum() - total) <= 1e-9 * np.abs(coef).sum() + 1e-14 * (upper - lower).sum()
    top = residual[coef < upper * (1 - 1e-9)].max(initial=-np.inf)
    return max(top - residual[coef > lower * (1 - 1e-9)].min(initial=np.inf), 0.0)
