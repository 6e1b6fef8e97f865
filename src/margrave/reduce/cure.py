"""SVM-HC: each class is summed up by the representatives of a hierarchical clustering."""

import math
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg.lapack import dpstrf
from sklearn.utils._param_validation import Interval

from margrave.kernels import Basis, Kernel
from margrave.kernels.distances import rough_precision
from margrave.kernels.kmeans import combine, means
from margrave.kernels.points import Points
from margrave.reduce.agglomeration import Merged, agglomerate
from margrave.reduce.base import COUNT, NO_ROWS, Made, Reducer, Reduction, apportion, stack
from margrave.reduce.distinct import Distinct, groups
from margrave.reduce.docstrings import documented
from margrave.runtime.arrays import Floats, Indices, Matrix
from margrave.runtime.blas import serial_blas
from margrave.runtime.job import side_by_side

_AMOUNT = Interval(Real, 0, None, closed="left")
_PART_ROWS = 256, 1000  # by default, between these
_PART_VALUES = 2**16  # as a merge reads the whole part
_MOST_COORDINATES = 2**26  # of one class's sample: 512 MB a copy


@documented
class CURE(Reducer):
    """The shrunken representatives of each class's clusters: SVM-HC (Li, Tian, Zhao & Li).

    A sample of each class is clustered by CURE (Guha, Rastogi & Shim 1998), first in parts and
    then as a whole.

    Parameters
    ----------
    n_clusters : int, default=None
        The number K of clusters, shared among the classes by their weight. By default a third of
        the sample.
    sample_size : int, default=None
        The number s of distinct rows to cluster. By default 6,000 or 1.5 times `size`, and at least
        3K.
    n_partitions : int, default=None
        The number p of parts. By default a part has at most 1,000 rows of a class, or as few as
        256 if the rows are wide.
    partial_factor : float, default=3
        The factor q: each part is merged down to 1/q as many clusters as it has rows.
    n_representatives : int, default=10
        The most representatives c of one cluster.
    shrink : float, default=0.7
        The share α of the way to the cluster's mean that they move; 1 gives the means.
    remove_outliers : bool, default=False
        Drop small clusters twice, unless that would leave none.
    outlier_sizes : pair of int, default=(2, 5)
        Clusters of at most so many rows are small, the first and the second time.
    outlier_stages : pair of float, default=(1/3, 2)
        The first time is when a part has this many clusters per row, or when its merging ends;
        the second is when the clusters number this many times K.
    weighted : bool, default=False
        Share a cluster's whole weight among its representatives; by default each weighs as much as
        one row.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Reducer._parameter_constraints,
        "n_clusters": [None, COUNT],
        "sample_size": [None, COUNT],
        "n_partitions": [None, COUNT],
        "partial_factor": [Interval(Real, 1, None, closed="left")],
        "n_representatives": [COUNT],
        "shrink": [Interval(Real, 0, 1, closed="both")],
        "remove_outliers": ["boolean"],
        "weighted": ["boolean"],
        "outlier_sizes": [tuple, list],
        "outlier_stages": [tuple, list],
    }

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        sample_size: int | None = None,
        n_partitions: int | None = None,
        partial_factor: float = 3,
        n_representatives: int = 10,
        shrink: float = 0.7,
        remove_outliers: bool = False,
        outlier_sizes: tuple[int, int] = (2, 5),
        outlier_stages: tuple[float, float] = (1 / 3, 2),
        weighted: bool = False,
        size: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.sample_size = sample_size
        self.n_partitions = n_partitions
        self.partial_factor = partial_factor
        self.n_representatives = n_representatives
        self.shrink = shrink
        self.remove_outliers = remove_outliers
        self.outlier_sizes = outlier_sizes
        self.outlier_stages = outlier_stages
        self.weighted = weighted
        self.size = size
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _reduce(self, data: Distinct, size: int | None, random: np.random.Generator) -> Reduction:
        for name in ("outlier_sizes", "outlier_stages"):
            pair = getattr(self, name)
            if len(pair) != 2 or not all(isinstance(x, Real) and x in _AMOUNT for x in pair):
                raise ValueError(f"{name} must be two numbers of zero or more; got {pair!r}.")
        shares = np.bincount(data.codes, data.weights)
        wanted = self.sample_size or max(
            3 * size // 2 if size else 6000, 3 * (self.n_clusters or 0)
        )
        sizes = apportion(wanted, shares, np.bincount(data.codes))
        counts = apportion(self.n_clusters, shares, sizes) if self.n_clusters else (sizes + 2) // 3
        if (most := int(sizes.max())) * min(most, data.X.shape[1]) > _MOST_COORDINATES:
            raise ValueError(
                f"CURE cannot hold a class of {most:,} sampled rows with {data.X.shape[1]:,} "
                "features. Lower sample_size, size or n_clusters."
            )
        samples = [
            random.choice(members, sizes[code], replace=False)
            for code, members in enumerate(groups(data.codes))
        ]

        def summarise(code: int) -> Made:
            sample = samples[code]
            rows, weights = data.rows[sample], data.weights[sample]
            members, merged = self._cluster(
                data.X, rows, weights, data.counts[sample], counts[code]
            )
            made, owners = self._shrunken(data.X[rows[members]], weights[members], merged)
            totals = np.bincount(merged.clusters, weights[members])
            if self.weighted:  # the sample stands for its whole class
                weights = totals / np.bincount(owners) * (shares[code] / totals.sum())
            else:
                weights = totals / np.bincount(merged.clusters, data.counts[sample[members]])
            return Made(made, np.full(len(owners), code), weights[owners])

        parts = side_by_side(summarise, range(len(samples)))
        return Reduction(NO_ROWS, Made(*(stack(list(field)) for field in zip(*parts, strict=True))))

    def _cluster(
        self, X: Matrix, rows: Indices, weights: Floats, copies: Floats, count: int
    ) -> tuple[Indices, Merged]:
        """Which of one class's sampled rows are not outliers, and their clusters."""
        weights = weights / 2 ** math.frexp(weights.max())[1]  # lest weighted sums overflow
        settings = self.n_representatives, self.shrink

        def weed_and_merge(
            members: Indices, start: Indices, count: int, stage: float, smallest: int
        ) -> tuple[Indices, Merged]:
            points = _coordinates(X, rows[members])
            if self.remove_outliers:
                pause = max(math.ceil(stage), count)
                start = agglomerate(points, weights[members], start, pause, *settings).clusters
                is_large = _is_large(start, copies[members], smallest)
                points, members, start = points[is_large], members[is_large], start[is_large]
            return members, agglomerate(points, weights[members], start, count, *settings)

        def cluster_part(members: Indices) -> tuple[Indices, Merged]:
            share = max(1 / self.partial_factor, count / len(rows))
            left = max(round(share * (members[-1] + 1)) - round(share * members[0]), 1)
            stage = self.outlier_stages[0] * len(members)
            return weed_and_merge(members, members, left, stage, self.outlier_sizes[0])

        part_rows = np.clip(_PART_VALUES // X.shape[1], *_PART_ROWS)
        partitions = min(self.n_partitions or math.ceil(len(rows) / part_rows), len(rows))
        parts = side_by_side(cluster_part, np.array_split(np.arange(len(rows)), partitions))
        members, pooled = _pool(parts)
        if pooled.clusters.max() < count and not self.remove_outliers:
            return members, pooled
        stage = self.outlier_stages[1] * count
        return weed_and_merge(members, pooled.clusters, count, stage, self.outlier_sizes[1])

    def _shrunken(self, X: Matrix, weights: Floats, merged: Merged) -> tuple[Matrix, Indices]:
        """The representatives in the original features, and their clusters."""
        clusters, chosen = merged
        if self.shrink == 1:  # they coincide
            chosen = chosen[np.unique(clusters[chosen], return_index=True)[1]]
        owners, every = clusters[chosen], sparse.eye_array(len(chosen))
        ends = stack([X[chosen], means(X, np.arange(len(clusters)), weights, clusters)[owners]])
        mix = sparse.hstack([(1 - self.shrink) * every, self.shrink * every], "csr")
        return combine(mix, ends), owners


def _pool(parts: list[tuple[Indices, Merged]]) -> tuple[Indices, Merged]:
    """The parts as one, with their clusters and representatives numbered through."""
    clusters, representatives, named, placed = [], [], 0, 0
    for members, merged in parts:
        clusters.append(named + merged.clusters)
        representatives.append(placed + merged.representatives)
        named, placed = clusters[-1].max() + 1, placed + len(members)
    members = np.concatenate([members for members, _ in parts])
    return members, Merged(np.concatenate(clusters), np.concatenate(representatives))


def _is_large(clusters: Indices, copies: Floats, smallest: int) -> NDArray[np.bool_]:
    is_large = (np.bincount(clusters, copies) > smallest)[clusters]
    return is_large if is_large.any() else ~is_large


def _coordinates(X: Matrix, rows: Indices) -> Floats:
    """The rows as a dense array with the same distances, and no more columns than they need."""
    points = Points.around(None, X, rows)
    rough_precision(points, 0)  # refuses values too small to square
    centred = points.matrix()
    used = np.unique(centred.indices) if sparse.issparse(centred) else centred.any(0).nonzero()[0]
    if len(used) <= max(len(rows), 64):
        some = X[rows][:, used]
        return some.toarray() if sparse.issparse(some) else some
    every = np.arange(len(rows))
    products = Basis(Kernel("linear"), X, rows, centred=True).gram().block(every, every)
    with serial_blas():
        factor, pivots, rank, _ = dpstrf(products, lower=True)
    return np.tril(factor)[np.argsort(pivots), :rank]
