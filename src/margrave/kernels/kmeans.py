"""Weighted k-means on dense or sparse rows."""

import numpy as np
from scipy import sparse

from margrave.kernels.allowance import Allowance
from margrave.kernels.nearest import Seekers, nearest_centres, rows_at
from margrave.kernels.rows import canonical
from margrave.runtime.arrays import Floats, Indices, Matrix
from margrave.runtime.job import report

_SAMPLE_PER_CENTRE = 64
_LEAST_SAMPLE = 2000
_MOST_ROUNDS = 20
_SLACK = 1e-3  # near ties need no exact decision while the centres still move
_SETTLED = 3e-3  # a round that lowers the error by less than this share is the last


def kmeans(
    X: Matrix, chosen: Indices, weights: Floats, count: int, random: np.random.Generator
) -> Indices:
    """The number of each chosen row's cluster. There are at most `count`, and none is empty."""
    centres = find_centres(X, chosen, weights, count, random)
    return _renumbered(nearest_centres(X, chosen, centres))


def find_centres(
    X: Matrix, chosen: Indices, weights: Floats | None, count: int, random: np.random.Generator
) -> Matrix:
    """At most `count` centres, sparse if X is, by Lloyd's method on a sample of the chosen rows."""
    size = min(max(_SAMPLE_PER_CENTRE * count, _LEAST_SAMPLE), len(chosen))
    sample = random.choice(len(chosen), size, replace=False)
    masses = np.ones(size) if weights is None else weights[sample] / weights[sample].max()
    rows = rows_at(X, chosen[sample])
    seekers, allowance = Seekers(rows), Allowance()
    centres, error = rows[_seeds(seekers, rows, masses, count, random)], np.inf
    for done in range(_MOST_ROUNDS):
        report("k-means", centres=centres.shape[0], round=done + 1)
        clusters, _, distances = seekers.assign(centres, _SLACK)
        centres = means(rows, np.arange(size), masses, _renumbered(clusters))
        before, error = error, np.einsum("i,i", distances[0], masses)
        if error >= before * (1 - _SETTLED) or allowance.is_spent():
            break
    return centres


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
        latest = seekers.assign(rows[drawn], _SLACK).distances[0]
        distances = np.minimum(distances, latest) if len(seeds) else latest
        distances[drawn] = 0
        seeds = np.append(seeds, np.sort(drawn))
    return seeds


def _renumbered(clusters: Indices) -> Indices:
    """Without gaps where clusters are empty."""
    return (np.cumsum(np.bincount(clusters) > 0) - 1)[clusters]
