"""Probabilities: a sigmoid for each pair (Platt 1999), and their coupling (Wu, Lin & Weng 2004)."""

import numpy as np
from scipy.special import expit

from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import compiled
from margrave.runtime.job import in_slices
from margrave.svm.pairs import Pairs

FOLDS = 5
_LEAST = 1e-7  # a pair's probability is kept this far from 0 and 1, as in LIBSVM


def held_out_shares(copies: Indices) -> Floats:
    """For each fold, the share of each point that it holds out. Copies are dealt in turn."""
    last = np.cumsum(copies) - 1 - np.arange(FOLDS)[:, None]
    return (last // FOLDS - (last - copies) // FOLDS) / copies


def fit_sigmoids(pairs: Pairs, values: Floats) -> Floats:
    """For each pair, A and B such that 1 / (1 + exp(A * value + B)) is the first class's chance.

    On a few rows, held-out values can point the wrong way. The sigmoid then stays centred on the
    machine's own boundary, and is never allowed to reverse it.
    """
    a, b = _newton(pairs, values, np.ones(len(pairs.cuts) - 1, bool))
    if (backwards := a > -1e-9).any():
        centred, _ = _newton(pairs, values, ~backwards)
        a, b = np.where(backwards, np.minimum(centred, -0.1), a), b * ~backwards
    return np.column_stack([a, b])


def _newton(pairs: Pairs, values: Floats, fits_b: Floats) -> Floats:
    """Minimise Platt's loss for all pairs at once. A pair whose step fails then tries half."""
    positive = pairs.sign > 0
    firsts, seconds = (pairs.sum(pairs.weights * side) for side in (positive, ~positive))
    high, low = pairs.spread(np.array([1 - 1 / (firsts + 2), 1 / (seconds + 2)]))
    target = np.where(positive, high, low)

    def total(terms: Floats) -> Floats:
        return pairs.sum(pairs.weights * terms)

    def evaluate(point: Floats) -> tuple[Floats, Floats]:
        a, b = pairs.spread(point)
        exponent = a * values + b
        return total(np.logaddexp(0, exponent) - (1 - target) * exponent), expit(-exponent)

    point = np.array([np.zeros(len(firsts)), fits_b * np.log((seconds + 1) / (firsts + 1))])
    loss, chance = evaluate(point)
    damping = np.ones(len(firsts))
    for _ in range(200):
        error, curve = target - chance, chance * (1 - chance) + 1e-12
        gradient = np.array([total(error * values), total(error) * fits_b])
        aa, ab, bb = (
            total(curve * (values**2 + 1e-12)),
            total(curve * values) * fits_b,
            total(curve),
        )
        step = np.einsum("xyp,yp->xp", [[bb, -ab], [-ab, aa]], gradient) / (aa * bb - ab**2)
        if (damping * (step * gradient).sum(axis=0) < 1e-10 * (firsts + seconds)).all():
            break
        trial_loss, trial_chance = evaluate(point - damping * step)
        better = trial_loss <= loss
        point, loss = point - better * damping * step, np.where(better, trial_loss, loss)
        chance = np.where(pairs.spread(better), trial_chance, chance)
        damping = np.where(better, 1.0, damping / 2)
    return point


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
