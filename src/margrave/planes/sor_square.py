"""The twin SVM's dual where there are no more rows than landmarks, as in the papers.

Woodbury's identity then gives the dual's matrix Q = F (AᵀA + εI)⁻¹ Fᵀ, for the class's rows A and
the others' F, from the rows' products alone. Those are the same for every class.
"""

import numpy as np

from margrave.planes.algebra import cholesky, inverse
from margrave.planes.design import Design
from margrave.planes.iterative import Outcome, Stopping
from margrave.planes.sums import GramSums
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import compiled
from margrave.runtime.job import report, side_by_side, time_left
from margrave.solver import Status

_MOST_ROWS = 4000
_LEAST_EPSILON = 1e-9  # of a typical product: below this, the identity cancels too many digits
_SWEEPS_PER_ROUND, _PATIENCE = 10, 500


def suits(design: Design, sums: GramSums, epsilon: float) -> bool:
    """Whether `relax_all` is both the faster way and accurate."""
    small = len(design) <= min(sums.order, _MOST_ROWS)
    return small and epsilon > _LEAST_EPSILON * np.einsum("kii->", sums.grams) / len(design)


def relax_all(design: Design, C: float, epsilon: float, stopping: Stopping) -> list[Outcome]:
    """Every class's plane."""
    order = np.argsort(design.codes, kind="stable")
    cuts = np.r_[0, np.cumsum(np.bincount(design.codes))]
    E, weights = design.rows(order), design.weights[order]
    products = E @ E.T

    def plane(k: int) -> Outcome:
        time_left()
        own, rest = slice(*cuts[k : k + 2]), np.r_[: cuts[k], cuts[k + 1] : len(E)]
        T = inverse(cholesky(products[own, own] + np.diag(epsilon / weights[own]), 0))
        Y = T @ products[own].take(rest, axis=1)
        Q = Y.T @ Y  # this holds εQ, and so `a` holds the dual variables over ε
        _subtract_from(products, rest, Q)
        a, gap, rounds, status = _solve(Q, C / epsilon * weights[rest], stopping)
        coef = np.empty(len(E))
        coef[own], coef[rest] = Y @ a @ T, -a
        return Outcome(coef @ E, gap, rounds, status)

    return side_by_side(plane, range(len(cuts) - 1))


def _solve(Q: Floats, bounds: Floats, stopping: Stopping) -> tuple[Floats, float, int, Status]:
    a, slack, gaps = np.zeros(len(Q)), np.ones(len(Q)), []
    random = np.random.default_rng(0)
    while True:
        for _ in range(_SWEEPS_PER_ROUND):
            _sweep(Q, a, bounds, slack, random.permutation(len(a)))
        square = a @ (1 - slack)
        gaps.append(1 - (a.sum() - square / 2) / (square / 2 + bounds @ slack.clip(0)))
        report("relaxing", round=len(gaps), gap=gaps[-1])
        stalled = len(gaps) > _PATIENCE and gaps[-1] > 0.8 * gaps[-1 - _PATIENCE]
        if (status := stopping.status(gaps[-1], len(gaps), stalled)) is not None:
            return a, gaps[-1], len(gaps), status


@compiled
def _subtract_from(products: Floats, rows: Indices, Q: Floats) -> None:
    for i in range(len(rows)):
        for j in range(len(rows)):
            Q[i, j] = products[rows[i], rows[j]] - Q[i, j]


@compiled
def _sweep(Q: Floats, a: Floats, bounds: Floats, slack: Floats, order: Indices) -> None:
    """Relax each variable in `order`, keeping slack = 1 - Q a."""
    for i in order:
        if (slack[i] > 0 and a[i] < bounds[i]) or (slack[i] < 0 and a[i] > 0):
            new = min(max(a[i] + slack[i] / max(Q[i, i], 1e-300), 0.0), bounds[i])
            change, a[i] = new - a[i], new
            for j in range(len(a)):
                slack[j] -= change * Q[i, j]
