"""An estimator together with the preparation of its data."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if

from margrave.estimator.base import is_dask
from margrave.io.preparation import Scaling, TablePreparation, Target


def _offers(method: str) -> Any:
    return available_if(lambda model: hasattr(model.estimator, method))


def _by_partition(method: Callable[..., np.ndarray]) -> Callable[..., Any]:
    """Makes the method lazy on Dask input."""

    @functools.wraps(method)
    def lazy(model: PreparedModel, X: Any) -> Any:
        if not is_dask(X):
            return method(model, X)
        from margrave.cluster.prediction import predict

        like = getattr(model.estimator, method.__name__)(np.zeros((1, model.preparation.width)))
        is_label = method.__name__ == "predict" and model.target.labels is not None
        return predict(model, method.__name__, X, model.classes_ if is_label else like)

    return lazy


@dataclass(frozen=True)
class PreparedModel:
    """What `load` returns for a model that ``margrave train`` made from a table or scaled data.

    Its methods take the data as it was before preparation: for a table, a data frame of pandas,
    Polars, Arrow or Dask, whose columns are matched by name.

    Attributes
    ----------
    estimator : estimator
        The fitted estimator, which works on prepared rows.
    classes_ : ndarray of shape (n_classes,)
        The labels, as numbers or booleans if they all are, and otherwise as text.
    """

    estimator: Any
    preparation: TablePreparation | Scaling
    target: Target

    @functools.cached_property
    def classes_(self) -> np.ndarray:
        labels = self.target.labels
        if labels is None:
            return self.estimator.classes_
        if {label.lower() for label in labels} == {"false", "true"}:
            return np.array([label.lower() == "true" for label in labels])
        for kind in int, float:
            try:
                values = np.array([kind(label) for label in labels])
            except ValueError:
                continue
            faithful = len(set(values)) == len(labels) and "_" not in "".join(labels)
            if faithful and values.dtype != object and np.isfinite(values).all():
                return values
        return np.array(labels, object)

    def transform(self, X: Any) -> Any:
        """The rows as the estimator sees them."""
        if is_dask(X):
            raise TypeError("transform does not take Dask input: use map_partitions")
        if isinstance(self.preparation, Scaling):
            return self.preparation.transform(X)
        from margrave.io.cells import Cells

        cells = Cells.from_frame(X, self.preparation.missing)
        source, features = cells.source, self.preparation.features
        is_unnamed = source.columns == list(map(str, range(len(source.columns))))  # by pandas
        if is_unnamed and not any(source.has(feature.name) for feature in features):
            self.preparation.name_by_position(source, self.target.name)
        return self.preparation.transform(cells)

    @_by_partition
    def predict(self, X: Any) -> np.ndarray:
        """The label of each row, or its value in the target's own units."""
        predicted = self.estimator.predict(self.transform(X))
        if self.target.labels is not None:
            return self.classes_[predicted]
        if (self.target.centre, self.target.scale) == (0, 1):
            return predicted
        return predicted * self.target.scale + self.target.centre

    @_offers("predict_proba")
    @_by_partition
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        return self.estimator.predict_proba(self.transform(X))

    @_offers("decision_function")
    @_by_partition
    def decision_function(self, X: Any) -> np.ndarray:
        """The estimator's decision values."""
        return self.estimator.decision_function(self.transform(X))

    @_offers("score")
    def score(self, X: Any, y: Any) -> float:
        """Accuracy for a classifier, and R² for a regressor."""
        if is_dask(X):
            from margrave.cluster.prediction import score

            return score(self, X, y)
        metric = accuracy_score if hasattr(self.estimator, "classes_") else r2_score
        return float(metric(y, self.predict(X)))


def unwrapped(model: Any) -> tuple[Any, TablePreparation | Scaling | None, Target]:
    """The estimator, preparation and target of any saved model."""
    if isinstance(model, PreparedModel):
        return model.estimator, model.preparation, model.target
    return model, None, Target()
