"""C-classification and ν-classification."""

from collections.abc import Callable
from typing import Any

import numpy as np

from margrave.runtime.arrays import Floats
from margrave.solver import Problems, Solution, Status
from margrave.svm.docstrings import documented
from margrave.svm.machine import Gram
from margrave.svm.one_against_one import OneAgainstOne, Separators
from margrave.svm.pairs import Pairs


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
        device: str = "cpu",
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
        self.device = device
        self.max_time = max_time
        self.warm_start = warm_start

    def _separate(self, gram: Gram, batch: Pairs, guess: Floats | Solution | None) -> Separators:
        bound, count = batch.sign * batch.weights * batch.class_weights, len(batch.cuts) - 1
        np.multiply(bound, self.C, out=bound, where=bound != 0)  # C may be infinite
        problems = Problems(
            rows=gram.rows[batch.points],
            target=batch.sign,
            lower=np.minimum(bound, 0),
            upper=np.maximum(bound, 0),
            group=np.zeros(len(bound), np.int8),
            cuts=batch.cuts,
            totals=np.zeros((count, 1)),
            tol=np.full(count, float(self.tol)),
        )
        solution = self._solve(gram, problems, guess)
        return Separators(problems, solution, np.ones(count), solution.offsets[:, 0])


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
        self.probability = probability
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.max_time = max_time
        self.warm_start = warm_start

    def _check_feasible(self, totals: Floats, class_weights: Floats) -> None:
        # A pair's margin errors fall on its two classes in inverse proportion to their weights.
        shares = class_weights[:, None] / np.add.outer(class_weights, class_weights)
        sizes = totals / np.add.outer(totals, totals)
        most = max((sizes / shares).min(), 2 * sizes.min())
        if self.nu > most * (1 + 1e-12):
            raise ValueError(
                f"specified nu is infeasible: these class sizes allow at most {most:.4g}."
            )

    def _separate(self, gram: Gram, batch: Pairs, guess: Floats | Solution | None) -> Separators:
        first, second = batch.class_weights[[batch.cuts[:-1], batch.cuts[1:] - 1]]
        factors = batch.class_weights * batch.spread((1 / first + 1 / second) / 2)
        bound = batch.sign * batch.weights * factors
        lower, upper = np.minimum(bound, 0), np.maximum(bound, 0)
        # A lightly weighted class, or a cross-validation fold, may hold less than ν asks for.
        room = np.minimum(batch.sum(upper), -batch.sum(lower))
        half = np.minimum(self.nu * batch.sum(batch.weights) / 2, room)
        problems = Problems(
            rows=gram.rows[batch.points],
            target=np.zeros(len(bound)),
            lower=lower,
            upper=upper,
            group=(batch.sign < 0).astype(np.int8),
            cuts=batch.cuts,
            totals=half[:, None] * [1, -1],
            tol=np.full(len(half), float(self.tol)),
        )
        if isinstance(guess, np.ndarray):  # the last fit divided it by the margin
            guess = guess * batch.spread(2 * half / np.maximum(batch.sum(np.abs(guess)), 1e-100))
        return self._solve_to_scale(gram, problems, guess)

    def _solve_to_scale(
        self, gram: Gram, problems: Problems, guess: Floats | Solution | None
    ) -> Separators:
        """Decision values are in units of the margin, so a narrow one calls for a smaller gap."""
        while True:
            guess = self._solve(gram, problems, guess)
            first, second = guess.offsets.T
            margins = np.maximum((second - first) / 2, guess.gaps)
            margins[none := margins < 1e-250] = 1
            gaps = np.maximum(guess.gaps / np.minimum(margins, 1), none)
            short = (gaps > self.tol) & (guess.status == Status.OPTIMAL) & ~none
            for pair in np.flatnonzero(short & (margins < 1e-6)):
                span = slice(*problems.cuts[pair : pair + 2])
                noise = gram.operator.rounding(problems.rows[span], guess.coef[span], np.float64)
                short[pair] = margins[pair] > 1e9 * noise  # else it is none, for any purpose
            if not short.any():
                break
            problems.tol[short] = np.maximum(self.tol * margins / 2, guess.gaps / 100)[short]
        status = np.where(guess.status, guess.status, Status.PRECISION_LIMIT) * (gaps > self.tol)
        solution = guess._replace(gaps=gaps, status=status)
        return Separators(problems, solution, 1 / margins, (first + second) / 2 / margins)
