"""Novelty detection."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from margrave.estimator.base import fitting, predicting
from margrave.estimator.inputs import check_weights
from margrave.kernels.supplied import length
from margrave.runtime.arrays import Floats, Indices
from margrave.solver import Problem, solve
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
        self.max_time = max_time
        self.warm_start = warm_start

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Train on the rows of X; y is ignored. A weight of n counts a row n times."""
        X = self._check_input(X, reset=True)
        weights = check_weights(sample_weight, length(X))
        data, gram = self._training_set(X, np.zeros(len(weights)), weights)
        zeros, total = np.zeros(len(data.rows)), self.nu * data.weights.sum()
        problem = Problem(gram.rows, zeros, zeros, data.weights, zeros.astype(np.int8), (total,))
        points = self._previous_points(data)
        start = None if points is None else data.scatter(points, self._coef[0])
        solution = solve(gram.operator, problem, self._settings(), start)

        # Rows on the boundary fall either side of it by chance. Moving it past them, by less than
        # tol, leaves outside only rows at their upper bound, and those weigh at most ν.
        top = solution.tops[0]
        intercept = max(
            solution.offsets[0], top + max(1e-4 * self.tol, 1e-14 * abs(solution.offsets[0]))
        )
        rows, coef = data.unmerge(np.arange(len(zeros)), solution.coef, data.weights)
        outcome = Outcome(rows, coef, intercept, solution.gap, solution.steps, solution.status)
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
