"""Reducers that keep the rows where classes meet."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils._param_validation import Interval

from margrave.kernels.kmeans import kmeans, means
from margrave.kernels.neighbours import Neighbourhoods
from margrave.reduce.base import COUNT, Made, Reducer, Reduction
from margrave.reduce.distinct import Distinct
from margrave.reduce.docstrings import documented

_RADIUS_SAMPLE = 4096


@documented
class EdgeKMeans(Reducer):
    """The rows with another label among their neighbours, plus centres (Li, Wang & Hu 2009).

    Parameters
    ----------
    n_neighbors : int, default=8
        How many nearest rows to look at. They are found exactly. Where more rows tie for the last
        places than fit, the other labels count as spread evenly through the tie. A row that also
        occurs with another label is always an edge.
    n_clusters : int, default=None
        The number of k-means centres, each labelled by its members' majority; 0 keeps the edges
        only. By default a tenth of the distinct rows, but at most 200 and half of `size`.

    Examples
    --------
    >>> from margrave.reduce import EdgeKMeans
    >>> X, y = [[0], [1], [2.1], [3], [4.2], [5]], [0, 0, 0, 1, 1, 1]
    >>> EdgeKMeans(n_neighbors=1, n_clusters=0).fit(X, y).sample_indices_.tolist()
    [2, 3]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Reducer._parameter_constraints,
        "n_neighbors": [COUNT],
        "n_clusters": [None, Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        n_neighbors: int = 8,
        n_clusters: int | None = None,
        *,
        size: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: bool | int = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_clusters = n_clusters
        self.size = size
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    def _reduce(self, data: Distinct, size: int | None, random: np.random.Generator) -> Reduction:
        edges, count = data.rows_of(self._is_edge(data)), self.n_clusters
        if count is None:
            count = min(200, len(data) // 10, (size or len(data)) // 2)
        if count == 0:
            return Reduction(edges)
        clusters = kmeans(data.X, data.rows, data.weights, min(count, len(data)), random)
        votes = sparse.csr_array((data.weights, (clusters, data.codes)))
        # A centre weighs as much as one of its rows: its cluster's whole weight did not help.
        weights = np.bincount(clusters, data.weights) / np.bincount(clusters, data.counts)
        centres = means(data.X, data.rows, data.weights, clusters)
        return Reduction(edges, Made(centres, votes.argmax(axis=1), weights))

    def _is_edge(self, data: Distinct) -> NDArray[np.bool_]:
        if self.n_neighbors >= np.bincount(data.codes, data.counts).max():
            return np.ones(len(data), bool)
        search = Neighbourhoods(data.X, data.rows, data.codes)
        balls = search.holding(self.n_neighbors + 1, data.counts)
        closer = balls.own - balls.own_on_rim - 1  # a row is not its own neighbour
        wins_tie = closer + balls.own_on_rim / (balls.other_on_rim + 1) < self.n_neighbors
        is_inside = (balls.other > balls.other_on_rim) | (balls.radius == 0)
        return (balls.other > 0) & (is_inside | wins_tie)


@documented
class DensityEdges(Reducer):
    """The edge points of each class's density clusters: SVM-DC (Wu, Zhao & Jiang 2005).

    A row is a *core* if its ball holds enough rows, and enough of them have its label. The edges
    are the other rows that have a core of their class in their ball; the rest is noise.

    Parameters
    ----------
    radius : float, default=None
        The radius ε of the balls. By default the median distance to the `2 * min_samples`-th
        neighbour; the value used is `radius_`.
    min_samples : int, default=8
        The least number θ of rows in a core's ball, itself included.
    purity : float, default=0.8
        The least share η of them with its label.
    keep_noise : bool, default=False
        Keep every row that is not a core.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Reducer._parameter_constraints,
        "radius": [None, Interval(Real, 0, None, closed="left")],
        "min_samples": [COUNT],
        "purity": [Interval(Real, 0, 1, closed="both")],
        "keep_noise": ["boolean"],
    }

    def __init__(
        self,
        radius: float | None = None,
        min_samples: int = 8,
        purity: float = 0.8,
        *,
        keep_noise: bool = False,
        size: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: bool | int = False,
    ) -> None:
        self.radius = radius
        self.min_samples = min_samples
        self.purity = purity
        self.keep_noise = keep_noise
        self.size = size
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    def _reduce(self, data: Distinct, size: int | None, random: np.random.Generator) -> Reduction:
        search = Neighbourhoods(data.X, data.rows, data.codes)
        radius = self._typical_radius(search, data) if self.radius is None else float(self.radius)
        balls = search.within(radius, data.counts)
        held = balls.own + balls.other
        is_core = (held >= self.min_samples) & (balls.own / held >= self.purity)
        is_edge = ~is_core
        if not self.keep_noise:
            is_edge[~is_core] = search.within(radius, is_core, np.flatnonzero(~is_core)).own > 0
        if not is_edge.any() and self.radius is not None:
            raise ValueError(
                f"radius={radius:g} selects no rows: {is_core.mean():.0%} of them are cores, and "
                "no other row is that near a core of its class. Leave radius=None to take it from "
                f"the data ({self._typical_radius(search, data):.3g}), or change min_samples or "
                "purity."
            )
        if not self.keep_noise:  # a class too rare or too mixed to have a core is not all noise
            is_edge |= (np.bincount(data.codes, is_core) == 0)[data.codes]
        self.radius_ = radius
        return Reduction(data.rows_of(is_edge))

    def _typical_radius(self, search: Neighbourhoods, data: Distinct) -> float:
        sample = np.arange(0, len(data), len(data) // _RADIUS_SAMPLE + 1)
        radii = search.holding(2 * self.min_samples + 1, data.counts, sample).radius
        # Over distinct rows, since a few rows with many copies would make the median zero.
        return float(np.median(radii))
