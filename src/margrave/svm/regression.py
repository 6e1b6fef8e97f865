"""ε-regression and ν-regression."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from margrave.estimator.base import Regressor, fitting, predicting
from margrave.estimator.inputs import check_targets, check_weights
from margrave.kernels.supplied import length
from margrave.runtime.arrays import Floats
from margrave.solver import Problems
from margrave.svm.docstrings import documented
from margrave.svm.machine import KernelMachine, Outcome


def _unit(target: Floats, bound: Floats) -> float:
    """The scale of the fit: in small units, an absolute `tol` would accept anything.

    Outliers inflate the deviation, but cannot pull the fit by more than their bounds allow.
    """
    typical = np.partition(np.abs(target), len(target) // 2)[len(target) // 2]
    return float(min(target.std(), max(typical, bound.mean()))) or 1.0


class _Regressor(Regressor, KernelMachine, ABC):
    """Each point has two variables: one that pulls the fit up, and one that pulls it down."""

    @abstractmethod
    def _add_tube(self, problem: Problems) -> Problems:
        """Complete the problem, whose first half of variables pull up."""

    @fitting
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on the rows of X with targets y. A weight of n counts a row n times."""
        X = self._check_input(X, reset=True)
        weights = check_weights(sample_weight, length(X))
        data, gram = self._training_set(X, check_targets(y, len(weights), float), weights)
        count, bound = len(data.rows), self.C * data.weights
        if not np.abs(data.labels).max() < 1e150:
            raise ValueError("y holds values so large that their squares overflow. Scale it.")
        middle = np.partition(data.labels, count // 2)[count // 2]
        target, zeros = data.labels - middle, np.zeros(count)
        problem = Problems(
            rows=np.concatenate([gram.rows, gram.rows]),
            target=np.concatenate([target, target]),
            lower=np.concatenate([zeros, -bound]),
            upper=np.concatenate([bound, zeros]),
            group=np.zeros(2 * count, np.int8),
            cuts=np.array([0, 2 * count]),
            totals=np.zeros((1, 1)),
            tol=np.array([self.tol * min(_unit(target, bound), 1.0)]),
        )
        points = self._previous_points(data)
        guess = None if points is None else np.tile(data.scatter(points, self._coef[0]), 2)
        solution = self._solve(gram, self._add_tube(problem), guess)

        coef = solution.coef[:count] + solution.coef[count:]
        rows, coef, _ = data.unmerge(np.arange(count), coef, bound)
        intercepts = middle + solution.offsets.mean(axis=1)
        outcome = Outcome(rows, coef, intercepts, solution.gaps, solution.steps, solution.status)
        self._keep_single(X, gram, outcome)
        return self

    @predicting
    def predict(self, X: Any) -> Floats:
        """The fitted function at each row of X."""
        return self._single_values(X)


@documented
class SVR(_Regressor):
    """Support vector regression (Vapnik 1995), solved exactly."""

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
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
        self.C = C
        self.epsilon = epsilon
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

    def _add_tube(self, problem: Problems) -> Problems:
        edges = np.repeat([self.epsilon, -self.epsilon], len(problem.rows) // 2)
        return problem._replace(target=problem.target - edges)


@documented
class NuSVR(_Regressor):
    """Regression with ν in place of ε (Schölkopf et al. 2000), solved exactly."""

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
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
        self.C = C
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

    def _add_tube(self, problem: Problems) -> Problems:
        if math.isinf(self.C):
            raise ValueError("NuSVR has no finite optimum with C=inf. Use a finite C.")
        half = self.nu * problem.upper.sum() / 2
        group = np.repeat(np.arange(2, dtype=np.int8), len(problem.rows) // 2)
        return problem._replace(group=group, totals=np.array([[half, -half]]))
