"""Weighted k-means on dense or sparse rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from margrave.kernels.allowance import Allowance
from margrave.kernels.nearest import Seekers, nearest_centres
from margrave.kernels.rows import canonical
from margrave.runtime.arrays import Floats, Indices, Matrix
from margrave.runtime.job import report

_SAMPLE_PER_CENTRE = 64
_LEAST_SAMPLE = 2000
_MOST_ROUNDS = 20
_SLACK = 1e-3  # near ties need no exact decision while the centres still move
_SETTLED = 3e-3  # a round that lowers the error by less than this share is the last


class Clustering(NamedTuple):
    centres: Matrix  # sparse if X is
    clusters: Indices  # each row's nearest centre; no centre is without a row


def kmeans(
    X: Matrix, chosen: Indices, weights: Floats, count: int, random: np.random.Generator
) -> Clustering:
    """At most `count` centres, found by Lloyd's method on a sample of the chosen rows."""
    size = max(_SAMPLE_PER_CENTRE * count, _LEAST_SAMPLE)
    sample = random.choice(len(chosen), min(size, len(chosen)), replace=False)
    rows, masses = X[chosen[sample]], weights[sample] / weights[sample].max()
    seekers, allowance = Seekers(rows), Allowance()
    centres, error = rows[_seeds(seekers, rows, masses, count, random)], np.inf
    for _ in range(_MOST_ROUNDS):
        report("k-means", centres=centres.shape[0])
        clusters, distances = seekers.nearest(centres, _SLACK)
        centres = means(rows, np.arange(len(sample)), masses, _renumbered(clusters))
        before, error = error, np.einsum("i,i", distances, masses)
        if error >= before * (1 - _SETTLED) or allowance.is_spent():
            break
    clusters = nearest_centres(X, chosen, centres)
    return Clustering(centres[np.flatnonzero(np.bincount(clusters))], _renumbered(clusters))


def means(X: Matrix, chosen: Indices, weights: Floats, clusters: Indices) -> Matrix:
    """The weighted mean of each cluster of the chosen rows."""
    totals = np.bincount(clusters, weights)
    shape = len(totals), X.shape[0]
    return combine(sparse.csr_array((weights / totals[clusters], (clusters, chosen)), shape), X)


def combine(shares: sparse.csr_array, X: Matrix) -> Matrix:
    """shares @ X, in X's kind of container."""
    return canonical(type(X)(shares @ X)) if sparse.issparse(X) else shares @ X


def _seeds(
    seekers: Seekers, rows: Matrix, weights: Floats, count: int, random: np.random.Generator
) -> Indices:
    """k-means++ (Arthur & Vassilvitskii 2007), drawing a batch of seeds for each pass."""
    seeds, distances = np.empty(0, np.intp), np.ones(len(weights))
    while len(seeds) < count and len(open_rows := np.flatnonzero(distances * weights)):
        with np.errstate(over="ignore"):
            waits = (
                random.exponential(size=len(weights))[open_rows] / (distances * weights)[open_rows]
            )
        batch = min(len(seeds) // 2 + 1, count - len(seeds), len(open_rows))
        drawn = open_rows[np.argpartition(waits, batch - 1)[:batch]]
        _, latest = seekers.nearest(rows[drawn], _SLACK)
        distances = np.minimum(distances, latest) if len(seeds) else latest
        distances[drawn] = 0
        seeds = np.append(seeds, np.sort(drawn))
    return seeds


def _renumbered(clusters: Indices) -> Indices:
    """Without gaps where clusters are empty."""
    return (np.cumsum(np.bincount(clusters) > 0) - 1)[clusters]
