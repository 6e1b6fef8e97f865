"""The two plainest reductions, against which the papers measure theirs."""

import math
from typing import Any, ClassVar

import numpy as np

from margrave.kernels.kmeans import kmeans, means
from margrave.reduce.base import COUNT, NO_ROWS, Made, Reducer, Reduction, apportion, stack
from margrave.reduce.distinct import Distinct, groups
from margrave.reduce.docstrings import documented
from margrave.runtime.arrays import Floats
from margrave.runtime.job import side_by_side


@documented
class RandomSubset(Reducer):
    """Random rows, with the classes in proportion: by default a tenth, but at least 100."""

    def __init__(
        self,
        size: float | None = None,
        *,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.size = size
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _target(self, rows: int, classes: int) -> int:
        return super()._target(rows, classes) or min(max(rows // 10, 100, classes), rows)

    def _reduce(self, data: Distinct, size: int | None, random: np.random.Generator) -> Reduction:
        return Reduction(NO_ROWS)  # and the size target draws them all


@documented
class ClusterCenters(Reducer):
    """The k-means centres of each class.

    Parameters
    ----------
    n_clusters : int, default=None
        The number of centres, shared among the classes by their weight. By default it is `size`
        or, for n distinct rows, the lesser of 8√n and n/3.
    weighted : bool, default=False
        Give a centre its cluster's whole weight; by default it weighs as much as one row.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Reducer._parameter_constraints,
        "n_clusters": [None, COUNT],
        "weighted": ["boolean"],
    }

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        weighted: bool = False,
        size: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: bool | int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.weighted = weighted
        self.size = size
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    def _reduce(self, data: Distinct, size: int | None, random: np.random.Generator) -> Reduction:
        total = self.n_clusters or size or min(8 * math.isqrt(len(data)), len(data) // 3)
        members = groups(data.codes)
        counts = apportion(total, np.bincount(data.codes, data.weights), np.bincount(data.codes))
        randoms = random.spawn(len(members))

        def summarise(code: int) -> Made:
            rows, weights = data.rows[members[code]], data.weights[members[code]]
            clusters = kmeans(data.X, rows, weights, counts[code], randoms[code])
            totals: Floats = np.bincount(clusters, weights)
            if not self.weighted:
                totals /= np.bincount(clusters, data.counts[members[code]])
            return Made(means(data.X, rows, weights, clusters), np.full(len(totals), code), totals)

        parts = side_by_side(summarise, range(len(members)))
        return Reduction(NO_ROWS, Made(*(stack(list(field)) for field in zip(*parts, strict=True))))
