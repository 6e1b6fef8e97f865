"""A classifier made of one two-class machine for each pair of classes."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import Hidden, StrOptions
from sklearn.utils.metaestimators import available_if

from margrave.estimator.base import fitting, predicting
from margrave.estimator.inputs import check_labels, check_weights
from margrave.kernels import Operator
from margrave.kernels.supplied import length
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.job import side_by_side, time_left
from margrave.solver import Problem, Settings, Solution
from margrave.svm import pairs, probability
from margrave.svm.machine import Gram, KernelMachine, Outcome
from margrave.svm.training_set import TrainingSet

_ROUGH_TOL = 0.5


class Pair(NamedTuple):
    """The points of two classes. The first class is the positive one."""

    points: Indices
    rows: Indices  # of the kernel operator
    sign: Floats
    weights: Floats
    class_weights: Floats  # of each point's class


class Separator(NamedTuple):
    """A solved pair: f = scale * K @ solution.coef + intercept."""

    problem: Problem
    solution: Solution
    scale: float
    intercept: float


class OneAgainstOne(ClassifierMixin, KernelMachine, ABC):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **KernelMachine._parameter_constraints,
        "probability": ["boolean", Hidden(StrOptions({"deprecated"}))],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
    }

    @abstractmethod
    def _separate(
        self, kernel: Operator, pair: Pair, settings: Settings, start: Floats | Solution | None
    ) -> Separator:
        """Pose and solve the problem of one pair."""

    def _check_feasible(self, totals: Floats, class_weights: Floats) -> None:
        """Raise if the parameters cannot suit classes of these total sample weights."""

    @fitting
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on the rows of X with labels y. A weight of n counts a row n times."""
        X = self._check_input(X, reset=True)
        labels = check_labels(y, check_weights(sample_weight, length(X)), self.class_weight)
        classes = len(labels.classes)
        self._check_feasible(np.bincount(labels.codes, labels.weights), labels.class_weights)
        data, gram = self._training_set(X, labels.codes, labels.weights)
        results = self._fit_pairs(data, gram, labels.classes, labels.class_weights)

        outcomes = [outcome for outcome, _ in results]
        support, sizes, coef = pairs.assemble(outcomes, labels.codes, classes)
        self._keep(X, gram, support, coef, outcomes)
        self.classes_, self.class_weight_ = labels.classes, labels.class_weights
        self._coef, self._intercept = self._sign * self._coef, self._sign * self._intercept
        self.n_support_ = sizes.astype(np.int32)
        self.n_iter_ = np.array([outcome.steps for outcome in outcomes])
        sigmoids = np.array([sigmoid for _, sigmoid in results if sigmoid]).reshape(-1, 2)
        self.probA_, self.probB_ = sigmoids.T.copy()
        return self

    def _fit_pairs(
        self, data: TrainingSet, gram: Gram, classes: NDArray[Any], class_weights: Floats
    ) -> list[tuple[Outcome, tuple[float, float] | None]]:
        members = [np.flatnonzero(data.labels == code) for code in range(len(classes))]
        previous, settings = self._previous_coef(data, classes), self._settings()
        rough: dict[tuple[int, int], Solution] = {}

        def separate(a: int, b: int, settings: Settings) -> tuple[Pair, Separator]:
            points = np.concatenate([members[a], members[b]])
            codes = data.labels[points]
            sign = np.where(codes == a, 1.0, -1.0)
            pair = Pair(points, gram.rows[points], sign, data.weights[points], class_weights[codes])
            start = None if previous is None else previous[np.where(codes == a, b - 1, a), points]
            return pair, self._separate(gram.operator, pair, settings, rough.get((a, b), start))

        def finish(codes: tuple[int, int]) -> tuple[Outcome, tuple[float, float] | None]:
            pair, separator = separate(*codes, settings)
            problem, solution, scale, intercept = separator
            rows, coef = data.unmerge(pair.points, solution.coef, problem.upper - problem.lower)
            outcome = Outcome(
                rows, scale * coef, intercept, solution.gap, solution.steps, solution.status
            )
            if not self._calibrates():
                return outcome, None
            return outcome, self._calibrate(
                gram.operator, pair, solution, data.copy_counts(pair.points)
            )

        every = pairs.class_pairs(len(classes))
        if len(every) > 1 and time_left() < math.inf:  # lest the first pairs take all the time
            loose = replace(settings, tol=max(settings.tol, _ROUGH_TOL))
            solved = side_by_side(lambda codes: separate(*codes, loose)[1].solution, every)
            rough.update(zip(every, solved, strict=True))
        return side_by_side(finish, every)

    def _previous_coef(self, data: TrainingSet, classes: NDArray[Any]) -> Floats | None:
        """For a warm start, the last fit's matrix of coefficients with a column for each point."""
        if not (self.warm_start and np.array_equal(getattr(self, "classes_", ()), classes)):
            return None
        points = self._previous_points(data, np.repeat(np.arange(len(classes)), self.n_support_))
        if points is None:
            return None
        return np.array([data.scatter(points, self._sign * row) for row in self._coef])

    def _calibrate(
        self, kernel: Operator, pair: Pair, whole: Solution, copies: Indices
    ) -> tuple[float, float]:
        """Fit a sigmoid to cross-validated decision values.

        Each fold starts from the whole pair's solution. Its held-out points stay in the problem
        with no weight, so their residuals give their decision values for nothing.
        """
        settings = self._settings()

        def score(share: Floats) -> tuple[Floats, Floats, Floats]:
            held, fold = np.flatnonzero(share), pair._replace(weights=pair.weights * (1 - share))
            signs = pair.sign[fold.weights > 0]
            if signs.min(initial=1) == signs.max(initial=-1):
                values = np.full(len(held), signs[0])
            else:
                problem, solution, scale, intercept = self._separate(kernel, fold, settings, whole)
                values = scale * (problem.target - solution.residual)[held] + intercept
            return values, pair.sign[held] > 0, (pair.weights * share)[held]

        folds = side_by_side(score, list(probability.held_out_shares(copies)))
        return probability.fit_sigmoid(*map(np.concatenate, zip(*folds, strict=True)))

    @predicting
    def decision_function(self, X: Any) -> Floats:
        """For two classes, a value per row, positive for `classes_[1]`.

        For more, a column per class, or with `decision_function_shape="ovo"` one per pair.
        """
        classes = len(self.classes_)
        if classes == 2:
            return self._map_values(X, lambda values: -values[:, 0])
        if self.decision_function_shape == "ovo":
            return self._map_values(X, lambda values: values)
        return self._map_values(X, lambda values: pairs.scores(values, classes))

    @predicting
    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the most votes or, with `probability=True`, the most probable one."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self._calibrates() and len(self.probA_):
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        if self.break_ties and len(self.classes_) > 2:
            return self.classes_[self.decision_function(X).argmax(axis=1)]
        winners, classes = [], len(self.classes_)
        for batch in self._expansion.batches(self._check_input(X, reset=False)):
            sums, error = batch.rough_sums()
            winner, unsure = pairs.vote(self._pair_values(sums), classes, error)
            if unsure.any():
                exact = self._pair_values(batch.sums(np.flatnonzero(unsure)))
                winner[unsure], _ = pairs.vote(exact, classes, 0.0)
            winners.append(winner)
        return self.classes_[np.concatenate(winners)]

    def _calibrates(self) -> bool:
        return self.probability != "deprecated" and bool(self.probability)  # scikit-learn's default

    def _has_probabilities(self) -> bool:
        if not self._calibrates():
            raise AttributeError("predict_proba is not available when probability=False")
        return True

    @available_if(_has_probabilities)
    @predicting
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        if not len(self.probA_):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        sigmoids = self.probA_, self.probB_, len(self.classes_)
        return self._map_values(X, lambda values: probability.couple(values, *sigmoids))

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    @property
    def _sign(self) -> int:
        """scikit-learn reverses LIBSVM's sign when there are two classes."""
        return -1 if len(self.classes_) == 2 else 1

    def _pair_values(self, sums: Floats) -> Floats:
        classes = len(self.classes_)
        if (
            sums.shape[:2] != (classes, classes - 1)
            or 2 * len(self._intercept) != classes**2 - classes
        ):
            raise ValueError(f"The internal representation of {type(self).__name__} was altered")
        values = pairs.pair_values(sums, self._intercept)
        return -values if classes == 2 else values

    def _map_values(self, X: Any, function: Any) -> Floats:
        batches = self._expansion.batches(self._check_input(X, reset=False))
        return np.concatenate([function(self._pair_values(batch.sums())) for batch in batches])

    def _coef_by_output(self) -> Any:
        return pairs.by_pair(self._coef, self.n_support_)
