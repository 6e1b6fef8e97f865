"""What it takes to train an SVC on part of the data as if it had seen the whole."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from margrave.estimator.base import Classifier, Estimator, fitting
from margrave.estimator.gamma import Moments, kernel_for
from margrave.estimator.inputs import Labels, check_features, check_labels, check_weights
from margrave.estimator.soundness import require
from margrave.reduce.distinct import Distinct
from margrave.runtime.arrays import Floats
from margrave.runtime.job import running
from margrave.svm import SVC


def has_probabilities(composite: Composite) -> bool:
    """Whether they are asked for and, after a fit, were asked for then."""
    machines = composite.estimator, *composite._machines()
    return all(hasattr(machine, "predict_proba") for machine in machines)


def pin_to_all_rows(
    template: SVC, owner: Estimator, labels: Labels, moments: Callable[[], Moments]
) -> None:
    """Put numbers for the parameters whose meaning depends on the rows that `owner` was given."""
    if template.gamma == "scale" and template.kernel in ("rbf", "poly", "sigmoid"):
        named = SimpleNamespace(**(vars(owner) | vars(template)))  # a warning names the column
        template.gamma = kernel_for(named, moments, owner.n_features_in_).gamma
    if template.class_weight is not None:
        factors = labels.class_weights.tolist()
        template.class_weight = dict(zip(labels.classes.tolist(), factors, strict=True))


class Composite(Classifier, Estimator, ABC):
    """A classifier made of copies of `estimator`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Estimator._parameter_constraints,
        "estimator": [None, SVC],
    }
    _sorts_points: ClassVar[bool] = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _train(self, data: Distinct, template: SVC) -> None:
        """Set the fitted attributes. `template` is an unfitted SVC that may be changed."""

    @abstractmethod
    def _machines(self) -> list[SVC]:
        """The fitted SVCs, if any."""

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn; `estimator__C` and its like also work on the default SVC."""
        nested = any(name.startswith("estimator__") for name in params)
        if nested and params.get("estimator", self.estimator) is None:
            params["estimator"] = SVC()
        return super().set_params(**params)

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on the rows of X with labels y. A weight of n counts a row n times."""
        self._validate_params()
        template = SVC() if self.estimator is None else clone(self.estimator)
        template._validate_params()
        if template.kernel == "precomputed":
            raise ValueError(
                f"{type(self).__name__} needs the rows' features, so it cannot take a precomputed "
                "kernel. Use SVC itself."
            )
        template.n_jobs = self.n_jobs or template.n_jobs
        template.max_time = self.max_time or template.max_time
        with running(template.n_jobs, template.max_time, self.verbose or template.verbose):
            return self._fit(X, y, sample_weight, template)

    @fitting
    def _fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None, template: SVC) -> Self:
        X = check_features(self, X, reset=True)
        labels = check_labels(y, check_weights(sample_weight, X.shape[0]), template.class_weight)
        data = Distinct(X, labels, self._sorts_points)
        pin_to_all_rows(template, self, labels, lambda: Moments.over(X, data.rows, data.weights))
        self.classes_ = labels.classes
        template.device = self._device
        self._train(data, template)
        for machine in self._machines():
            machine.device = "cpu"  # from now on they run wherever the whole does
        return self

    @property
    def _device(self) -> str:
        parts = self, self.estimator, getattr(self, "reducer", None)
        return "cuda" if any(getattr(part, "device", None) == "cuda" for part in parts) else "cpu"

    def check_parts(self) -> None:
        """Raise a ValueError unless the fitted parts agree. `save` and `load` ask this."""
        for part in self._machines():
            fits = hasattr(part, "support_") and part.n_features_in_ == self.n_features_in_
            require(fits and set(part.classes_) <= set(self.classes_), "an inner SVC does not fit")

    @available_if(has_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))
