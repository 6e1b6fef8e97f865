"""Probabilities: a sigmoid for each pair (Platt 1999), and their coupling (Wu, Lin & Weng 2004)."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import compiled
from margrave.runtime.job import in_slices

FOLDS = 5
_LEAST = 1e-7  # a pair's probability is kept this far from 0 and 1, as in LIBSVM


def held_out_shares(copies: Indices) -> Iterator[Floats]:
    """For each fold, the share of each point that it holds out. Copies are dealt in turn."""
    ends = np.cumsum(copies)
    for fold in range(FOLDS):
        yield ((ends - fold - 1) // FOLDS - (ends - copies - fold - 1) // FOLDS) / copies


def fit_sigmoid(values: Floats, positive: Floats, weights: Floats) -> tuple[float, float]:
    """A and B such that 1 / (1 + exp(A * value + B)) is the probability of the positive class."""
    many, few = weights[positive].sum(), weights[~positive].sum()
    target = np.where(positive, (many + 1) / (many + 2), 1 / (few + 2))
    design = np.array([values, np.ones(len(values))])

    def loss(point: Floats) -> float:
        exponent = point[0] * values + point[1]
        return float((weights * (np.logaddexp(0, exponent) - (1 - target) * exponent)).sum())

    point = np.array([0.0, np.log((few + 1) / (many + 1))])
    current = loss(point)
    for _ in range(100):  # Newton's method, with backtracking
        chance = expit(-point[0] * values - point[1])
        gradient = np.einsum("ai,i", design, weights * (target - chance))
        hessian = np.einsum("ai,bi", design, design * (weights * chance * (1 - chance)))
        step = np.linalg.solve(hessian + 1e-12 * hessian.trace() * np.eye(2), gradient)
        if step @ gradient < 1e-12 * (many + few):
            break
        while (trial := loss(point - step)) > current and np.abs(step).max() > 1e-12:
            step /= 2
        point, current = point - step, trial
    return float(point[0]), float(point[1])


def couple(values: Floats, a: Floats, b: Floats, classes: int) -> Floats:
    """Class probabilities of shape (rows, classes), from the pairs' decision values."""
    out = np.empty((len(values), classes))

    def solve(part: slice) -> None:
        chances = expit(-a * values[part] - b).clip(_LEAST, 1 - _LEAST)
        _couple(chances, np.empty((classes, classes)), np.empty(classes), out[part])

    in_slices(solve, len(values), 20 * classes**2)
    return out


@compiled
def _couple(chances: Floats, Q: Floats, Qp: Floats, out: Floats) -> None:
    """Minimise p'Qp on the simplex by the paper's Algorithm 2.

    It stops where LIBSVM does, so that an exported model gives the very same numbers.
    """
    classes = len(Q)
    for row in range(len(out)):
        p, pair = out[row], 0
        for a in range(classes):
            p[a], Q[a, a] = 1 / classes, 0
        for a in range(classes):
            for b in range(a + 1, classes):
                wins = chances[row, pair]
                Q[a, a] += (1 - wins) ** 2
                Q[b, b] += wins**2
                Q[a, b] = Q[b, a] = -wins * (1 - wins)
                pair += 1
        for _ in range(max(100, classes)):
            level = imbalance = 0.0
            for a in range(classes):
                Qp[a] = 0
                for b in range(classes):
                    Qp[a] += Q[a, b] * p[b]
                level += p[a] * Qp[a]
            for a in range(classes):
                imbalance = max(imbalance, abs(Qp[a] - level))
            if imbalance < 0.005 / classes:
                break
            for a in range(classes):
                step = (level - Qp[a]) / Q[a, a]
                p[a] += step
                shrink = 1 / (1 + step)
                level = (level + step * (step * Q[a, a] + 2 * Qp[a])) * shrink**2
                for b in range(classes):
                    Qp[b], p[b] = (Qp[b] + step * Q[a, b]) * shrink, p[b] * shrink
