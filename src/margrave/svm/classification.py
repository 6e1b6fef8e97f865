"""C-classification and ν-classification."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from margrave.kernels import Operator
from margrave.runtime.arrays import Floats
from margrave.solver import Problem, Settings, Solution, Status, solve
from margrave.svm.docstrings import documented
from margrave.svm.one_against_one import OneAgainstOne, Pair, Separator


@documented
class SVC(OneAgainstOne):
    """The support vector classifier (Cortes & Vapnik 1995), solved exactly.

    Examples
    --------
    >>> from margrave import SVC
    >>> SVC().fit([[0, 0], [1, 1]], ["no", "yes"]).predict([[0.9, 0.8]]).tolist()
    ['yes']
    """

    def __init__(
        self,
        *,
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
        probability: bool | str = False,
        class_weight: dict[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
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
        self.probability = probability
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.warm_start = warm_start

    def _separate(
        self, kernel: Operator, pair: Pair, settings: Settings, start: Floats | Solution | None
    ) -> Separator:
        bound = pair.sign * pair.weights * pair.class_weights
        np.multiply(bound, self.C, out=bound, where=bound != 0)  # C may be infinite
        group = np.zeros(len(bound), np.int8)
        problem = Problem(
            pair.rows, pair.sign, np.minimum(bound, 0), np.maximum(bound, 0), group, (0.0,)
        )
        solution = solve(kernel, problem, settings, start)
        return Separator(problem, solution, 1.0, solution.offsets[0])


@documented
class NuSVC(OneAgainstOne):
    """The classifier with ν in place of C (Schölkopf et al. 2000), solved exactly."""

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
        probability: bool | str = False,
        class_weight: dict[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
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
        self.probability = probability
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.warm_start = warm_start

    def _check_feasible(self, totals: Floats, class_weights: Floats) -> None:
        relative = class_weights / np.minimum.outer(class_weights, class_weights)
        most = (2 * totals * relative / np.add.outer(totals, totals)).min()
        if self.nu > most * (1 + 1e-12):
            raise ValueError(
                f"specified nu is infeasible: these class sizes allow at most {most:.4g}."
            )

    def _separate(
        self, kernel: Operator, pair: Pair, settings: Settings, start: Floats | Solution | None
    ) -> Separator:
        bound = pair.sign * pair.weights * pair.class_weights / pair.class_weights.min()
        lower, upper = np.minimum(bound, 0), np.maximum(bound, 0)
        # A cross-validation fold may hold a little less of a class than ν asks for.
        half = min(self.nu * pair.weights.sum() / 2, upper.sum(), -lower.sum())
        group = (pair.sign < 0).astype(np.int8)
        problem = Problem(pair.rows, np.zeros(len(bound)), lower, upper, group, (half, -half))
        if isinstance(start, np.ndarray) and start.any():  # it was scaled by the last margin
            start = start * (2 * half / np.abs(start).sum())

        # Decision values are in units of the margin, so a narrow one calls for a smaller gap.
        tol, steps = settings.tol, 0
        while True:
            start = solve(
                kernel,
                problem,
                replace(settings, tol=tol, max_steps=settings.max_steps - steps),
                start,
            )
            steps += start.steps
            margin = max((start.offsets[1] - start.offsets[0]) / 2, start.gap) or 1.0
            gap = start.gap / min(margin, 1)
            if gap <= settings.tol or start.status is not Status.OPTIMAL:
                break
            tol = start.gap * settings.tol / gap / 2
        status = Status.OPTIMAL if gap <= settings.tol else start.status
        solution = replace(start, gap=gap, steps=steps, status=status)
        return Separator(problem, solution, 1 / margin, start.offsets.mean() / margin)
