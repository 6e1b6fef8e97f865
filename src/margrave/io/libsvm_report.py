"""The lines that LIBSVM's svm-train prints about a fit, worked out from the fitted model."""

import copy
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from margrave.io.libsvm_model import signed_as_libsvm


def result_lines(model: Any, X: Any, y: np.ndarray) -> Iterator[str]:
    """For each solved problem: its iterations, its ν, C or ε, its objective and its size."""
    coef, rho = signed_as_libsvm(model)
    iterations = np.broadcast_to(model.n_iter_, rho.shape)
    sums = _kernel_sums(model, X) + rho
    problems = _pairs(model, coef, sums, y) if hasattr(model, "classes_") else None
    for position, (lines, objective, alpha, bounded) in enumerate(
        problems or [_single(model, coef[0], sums[:, 0], rho[0], y)]
    ):
        yield f"*\noptimization finished, #iter = {iterations[position]}"
        yield from lines
        yield f"obj = {objective:f}, rho = {rho[position]:f}"
        yield f"nSV = {np.count_nonzero(alpha)}, nBSV = {bounded}"
    if problems:
        yield f"Total nSV = {coef.shape[1]}"


Solved = tuple[list[str], float, np.ndarray, int]


def _kernel_sums(model: Any, X: Any) -> np.ndarray:
    """LIBSVM's decision values at the support vectors, a column for each problem."""
    if not len(model.support_):
        return np.empty((0, len(model.intercept_)))
    model = copy.copy(model)
    model.decision_function_shape, model.verbose = "ovo", False
    values = getattr(model, "decision_function", model.predict)(X[model.support_])
    sign = -1 if len(getattr(model, "classes_", ())) == 2 else 1
    return sign * values.reshape(len(values), -1)


def _pairs(model: Any, coef: np.ndarray, sums: np.ndarray, y: np.ndarray) -> list[Solved]:
    members = np.split(np.arange(coef.shape[1]), np.cumsum(model.n_support_)[:-1])
    sizes, solved = np.bincount(y)[model.classes_], []
    for pair, (i, j) in enumerate(itertools.combinations(range(len(members)), 2)):
        signed = np.r_[coef[j - 1, members[i]], coef[i, members[j]]]
        alpha, mean = abs(signed), abs(signed).sum() / (sizes[i] + sizes[j])
        objective = signed @ sums[np.r_[members[i], members[j]], pair] / 2
        if hasattr(model, "nu"):
            bounds = mean / model.nu
            lines = [f"C = {bounds:f}"]
        else:
            costs = [model.C * (model.class_weight or {}).get(model.classes_[k], 1) for k in (i, j)]
            bounds = np.repeat(costs, model.n_support_[[i, j]])
            lines = [f"nu = {mean / costs[0]:f}"] if costs[0] == costs[1] else []
            objective -= alpha.sum()
        solved.append((lines, objective, alpha, _at_bound(alpha, bounds).sum()))
    return solved


def _single(model: Any, coef: np.ndarray, sums: np.ndarray, rho: float, y: np.ndarray) -> Solved:
    alpha, objective = abs(coef), coef @ sums / 2
    if hasattr(model, "decision_function"):
        return [], objective, alpha, _at_bound(alpha, 1).sum()
    targets, bounded = y[model.support_], _at_bound(alpha, model.C)
    objective -= coef @ targets
    if hasattr(model, "nu"):  # a free support vector lies on the tube
        misses = np.sign(coef) * (targets - sums + rho)
        width = misses.min(initial=np.inf) if bounded.all() else misses[~bounded].mean()
        line = f"epsilon = {width if len(coef) else 0:f}"
    else:
        objective += model.epsilon * alpha.sum()
        line = f"nu = {alpha.sum() / model.C / len(y):f}"
    return [line], objective, alpha, bounded.sum()


def _at_bound(alpha: np.ndarray, bounds: np.ndarray | float) -> np.ndarray:
    return alpha >= bounds * (1 - 1e-9)
