"""Novelty detection."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from margrave.estimator.base import fitting, predicting
from margrave.estimator.inputs import check_weights
from margrave.kernels.supplied import length
from margrave.runtime.arrays import Floats, Indices
from margrave.solver import Problems
from margrave.svm.docstrings import documented
from margrave.svm.machine import KernelMachine, Outcome


@documented
class OneClassSVM(OutlierMixin, KernelMachine):
    """A region that holds all but a share ν of the training rows (Schölkopf et al. 2001)."""

    _sums_to_zero: ClassVar[bool] = False

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | Callable[..., Any] = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.device = device
        self.max_time = max_time
        self.warm_start = warm_start

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Train on the rows of X; y is ignored. A weight of n counts a row n times."""
        X = self._check_input(X, reset=True)
        weights = check_weights(sample_weight, length(X))
        data, gram = self._training_set(X, np.zeros(len(weights)), weights)
        count = len(data.rows)
        tol = self.tol * min(data.weights.mean(), 1.0)  # decision values shrink with the weights
        problem = Problems(
            rows=gram.rows,
            target=np.zeros(count),
            lower=np.zeros(count),
            upper=data.weights,
            group=np.zeros(count, np.int8),
            cuts=np.array([0, count]),
            totals=np.array([[self.nu * data.weights.sum()]]),
            tol=np.array([tol]),
        )
        points = self._previous_points(data)
        guess = None if points is None else data.scatter(points, self._coef[0])
        solution = self._solve(gram, problem, guess)

        # Rows on the boundary fall either side of it by chance. Moving it past them, by less than
        # tol, leaves outside only rows at their upper bound, and those weigh at most ν.
        offset, top = solution.offsets[0], solution.tops[0]
        intercepts = np.maximum(offset, top + 1e-4 * tol + 1e-14 * np.abs(offset))
        rows, coef, _ = data.unmerge(np.arange(count), solution.coef, data.weights)
        outcome = Outcome(rows, coef, intercepts, solution.gaps, solution.steps, solution.status)
        self._keep_single(X, gram, outcome)
        return self

    @property
    def offset_(self) -> Floats:
        """`score_samples` minus `decision_function`."""
        return -self._intercept

    @predicting
    def decision_function(self, X: Any) -> Floats:
        """Positive inside the region and negative outside."""
        return self._single_values(X)

    def score_samples(self, X: Any) -> Floats:
        """The weighted sum of kernel values, before the offset."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Indices:
        """+1 for a row inside the region, -1 for an outlier."""
        return np.where(self.decision_function(X) >= 0, 1, -1)
