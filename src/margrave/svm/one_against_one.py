"""A classifier made of one two-class machine for each pair of classes."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import Hidden, StrOptions
from sklearn.utils.metaestimators import available_if

from margrave.estimator.base import Classifier, fitting, predicting
from margrave.estimator.inputs import check_labels, check_weights
from margrave.kernels.supplied import length
from margrave.runtime.arrays import Floats, Indices, Matrix
from margrave.runtime.job import side_by_side
from margrave.solver import Problems, Solution, Status
from margrave.svm import pairs, probability
from margrave.svm.machine import Gram, KernelMachine, Outcome
from margrave.svm.pairs import Pairs
from margrave.svm.training_set import TrainingSet


class Separators(NamedTuple):
    """Solved pairs: each f is scale * K @ solution.coef + intercept."""

    problems: Problems
    solution: Solution
    scales: Floats
    intercepts: Floats


class OneAgainstOne(Classifier, KernelMachine, ABC):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **KernelMachine._parameter_constraints,
        "probability": ["boolean", Hidden(StrOptions({"deprecated"}))],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
    }

    @abstractmethod
    def _separate(self, gram: Gram, batch: Pairs, guess: Floats | Solution | None) -> Separators:
        """Pose and solve the problems of some pairs."""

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
        previous = self._previous_coef(data, labels.classes)
        parts = [
            self._fit_batch(data, gram, batch, previous)
            for batch in pairs.in_batches(data, labels.class_weights)
        ]
        outcomes, matrix_rows, sigmoids = zip(*parts, strict=True)
        found = Outcome(*map(np.concatenate, zip(*outcomes, strict=True)))
        support, matrix = pairs.assemble(
            found.rows, found.coef, np.concatenate(matrix_rows), labels.codes, classes
        )

        self.classes_, self.class_weight_ = labels.classes, labels.class_weights
        coef, intercepts = self._sign * matrix, self._sign * found.intercepts
        self._keep(X, gram, found._replace(rows=support, coef=coef, intercepts=intercepts))
        self.n_support_ = np.bincount(labels.codes[support], minlength=classes).astype(np.int32)
        self.n_iter_ = found.steps
        self.probA_, self.probB_ = np.concatenate(sigmoids).T.copy()
        return self

    def _fit_batch(
        self, data: TrainingSet, gram: Gram, batch: Pairs, previous: Floats | None
    ) -> tuple[Outcome, Indices, Floats]:
        """The solved pairs, the matrix row of each of their coefficients, and their sigmoids."""
        guess = None if previous is None else previous[batch.matrix_row, batch.points]
        problems, solution, scales, intercepts = self._separate(gram, batch, guess)
        rows, coef, sources = data.unmerge(
            batch.points, solution.coef, problems.upper - problems.lower
        )
        sigmoids = np.empty((0, 2))
        if self._calibrates():
            sigmoids = self._calibrate(gram, batch, solution, data.multiplicities()[batch.points])
        coef *= batch.spread(scales)[sources]
        outcome = Outcome(rows, coef, intercepts, solution.gaps, solution.steps, solution.status)
        return outcome, batch.matrix_row[sources], sigmoids

    def _previous_coef(self, data: TrainingSet, classes: NDArray[Any]) -> Floats | None:
        """For a warm start, the last fit's matrix of coefficients with a column for each point."""
        if not (self.warm_start and np.array_equal(getattr(self, "classes_", ()), classes)):
            return None
        points = self._previous_points(data, np.repeat(np.arange(len(classes)), self.n_support_))
        if points is None:
            return None
        return np.array([data.scatter(points, self._sign * row) for row in self._coef])

    def _calibrate(self, gram: Gram, batch: Pairs, whole: Solution, copies: Indices) -> Floats:
        """Fit each pair's sigmoid to cross-validated decision values.

        Every fold starts from the whole solution. Its held-out points stay in the problem with no
        weight, so their residuals give their decision values for nothing.
        """
        shares = list(probability.held_out_shares(copies))
        gram = gram._replace(users=len(shares))

        def score(share: Floats) -> Floats:
            fold = batch._replace(weights=batch.weights * (1 - share))
            guess = whole._replace(steps=np.zeros_like(whole.steps))
            problems, solution, scales, intercepts = self._separate(gram, fold, guess)
            cut_short = np.isin(solution.status, (Status.STEP_LIMIT, Status.TIME_LIMIT))
            whole.status[cut_short] = solution.status[cut_short]  # so that the user is warned
            products = problems.target - solution.residual
            return share * (batch.spread(scales) * products + batch.spread(intercepts))

        small = len(batch.points) < 1000  # threads would take longer to start
        values = map(score, shares) if small else side_by_side(score, shares)
        # Class weights count, or `predict` would lose them. Platt's prior asks for a row count.
        weights = batch.weights * batch.class_weights
        rows = np.maximum(batch.sum(batch.weights), batch.sum(copies))
        weighted = batch._replace(weights=weights * batch.spread(rows / batch.sum(weights)))
        return probability.fit_sigmoids(weighted, np.sum(list(values), axis=0))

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


def least_margins(model: OneAgainstOne, X: Matrix, codes: Indices) -> Floats:
    """The least y f(x) of each checked row among the pairs of its class, which `codes` gives.

    It is in float64 wherever float32 leaves a doubt about which side of 1 it is on.
    """
    margins, classes = np.empty(len(codes)), len(model.classes_)
    done = 0
    for batch in model._expansion.batches(X):
        sums, error = batch.rough_sums()
        span = slice(done, done := done + sums.shape[2])
        found = pairs.least_margins(model._pair_values(sums), codes[span], classes)
        if error and len(unsure := np.flatnonzero(np.abs(found - 1) <= error)):
            exact = model._pair_values(batch.sums(unsure))
            found[unsure] = pairs.least_margins(exact, codes[span][unsure], classes)
        margins[span] = found
    return margins
