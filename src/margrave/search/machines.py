"""The kernel machines along C, ν and ε: one training set, and each solution from the last."""

from typing import Any, Self

import numpy as np

from margrave.runtime.arrays import Floats
from margrave.search.paths import Path
from margrave.solver import Problems, Solution
from margrave.svm.machine import Gram, KernelMachine
from margrave.svm.training_set import TrainingSet


class MachinePath(Path, KernelMachine):
    suits = KernelMachine
    _prepared: tuple[TrainingSet, Gram] | None = None
    _last: tuple[Problems, Solution] | None = None

    @staticmethod
    def free_parameters(model: Any) -> tuple[str, ...]:
        # The start would show in a fit that stops early, or whose problem has many optima.
        indefinite = model.kernel == "sigmoid" or (model.kernel == "poly" and model.coef0 < 0)
        return () if indefinite or model.max_iter != -1 else ("C", "nu", "epsilon")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._given = X, y, sample_weight
        return super().fit(*self._given)

    def advance(self, number: int) -> None:
        self._take_step(number)
        self.fit(*self._given)

    def _training_set(self, X: Any, labels: Floats, weights: Floats) -> tuple[TrainingSet, Gram]:
        if self._prepared is None:
            self._prepared = super()._training_set(X, labels, weights)
        return self._prepared

    def _solve(self, gram: Gram, problems: Problems, guess: Floats | Solution | None) -> Solution:
        if isinstance(guess, Solution):  # a fit's own further rounds, such as calibration
            return super()._solve(gram, problems, guess)
        if self._last is not None and np.array_equal(self._last[0].rows, problems.rows):
            guess = carried_over(*self._last, problems)
        solution = super()._solve(gram, problems, guess)
        self._last = problems, solution
        return solution


def carried_over(old: Problems, solution: Solution, new: Problems) -> Solution:
    """A start for the new problems whose residuals are known without any kernel value.

    Where many coefficients are at their bounds, all grow as C does; where few are, they stay.
    """
    starts, sizes = old.cuts[:-1], np.diff(old.cuts)
    coef, products, room = solution.coef, old.target - solution.residual, old.upper - old.lower
    bounded = np.abs(coef) == room
    with np.errstate(invalid="ignore"):  # C may be infinite
        growth = (new.upper - new.lower)[starts] / room[starts]
    many = 3 * np.add.reduceat(bounded, starts) >= np.add.reduceat(coef != 0, starts)
    grows = ((many | new.totals.any(axis=1)) & np.isfinite(growth)).repeat(sizes)
    factor = np.where(grows, growth.repeat(sizes), 1)
    bound = np.where(coef > 0, new.upper, new.lower)  # a product could round to just inside it
    return solution._replace(
        coef=np.where(bounded & grows, bound, factor * coef),
        residual=new.target - factor * products,
        doubt=factor * (solution.doubt + 4 * np.spacing(np.abs(products) + np.abs(old.target))),
        steps=np.zeros_like(solution.steps),
    )
