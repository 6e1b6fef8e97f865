"""The data of a search: its folds, and how a model is fitted to one and scored on it."""

import functools
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics._scorer import _MultimetricScorer
from sklearn.model_selection._validation import _score
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.validation import _check_method_params

from margrave.estimator.base import Classifier, Estimator, is_dask
from margrave.runtime.arrays import Indices


class Split(NamedTuple):
    train: Indices
    test: Indices


@dataclass(frozen=True)
class Trial:
    """What all the candidates of a search have in common."""

    X: Any
    y: Any
    splits: list[Split]
    fit_params: dict[str, Any]
    score_params: dict[str, Any]
    scorer: Any
    scoring: Any  # as the user gave it
    error_score: float | str
    scores_training_rows: bool

    def failed_scores(self) -> Any:
        if isinstance(self.scorer, _MultimetricScorer):
            return dict.fromkeys(self.scorer._scorers, self.error_score)
        return self.error_score


def for_metrics(X: Any) -> AbstractContextManager[None]:
    """A block in which predictions for X are not lazy."""
    if not is_dask(X):
        return nullcontext()
    from margrave.cluster.prediction import at_once

    return at_once()


class Fold:
    """One split's rows, copied out when first needed and then used by a whole path."""

    def __init__(self, trial: Trial, split: Split, estimator: Any) -> None:
        self.trial, self.split, self._estimator = trial, split, estimator

    def fit(self, model: Any) -> None:
        X, y = self._rows(self.split.train)  # a step of a pipeline may overwrite them
        params = _check_method_params(self.trial.X, self.trial.fit_params, self.split.train)
        model.fit(*([X] if y is None else [X, y]), **params)

    def test_scores(self, model: Any) -> Any:
        rows = self._held_out if isinstance(model, Estimator) else self._scored(self.split.test)
        return self._scores(model, *rows)

    def train_scores(self, model: Any) -> Any:
        return self._scores(model, *self._scored(self.split.train))

    @functools.cached_property
    def _held_out(self) -> tuple[Any, Any, dict[str, Any]]:
        return self._scored(self.split.test)

    def _rows(self, rows: Indices) -> tuple[Any, Any]:
        return _safe_split(self._estimator, self.trial.X, self.trial.y, rows, self.split.train)

    def _scored(self, rows: Indices) -> tuple[Any, Any, dict[str, Any]]:
        return *self._rows(rows), _check_method_params(self.trial.X, self.trial.score_params, rows)

    def _scores(self, model: Any, X: Any, y: Any, params: dict[str, Any]) -> Any:
        trial = self.trial
        is_ours = isinstance(model, Estimator) and _scores_by_accuracy(model)
        # scikit-learn's checks of the labels take longer than a small fit.
        is_plain = is_ours and trial.scoring in (None, "accuracy") and not params
        scorer = _accuracy if is_plain and np.ndim(y) == 1 else trial.scorer
        with for_metrics(X):
            return _score(model, X, y, scorer, params, trial.error_score)


def _scores_by_accuracy(model: Any) -> bool:
    return getattr(type(model), "score", None) is Classifier.score


def _accuracy(model: Any, X: Any, y: Any) -> float:
    return np.count_nonzero(model.predict(X) == np.asarray(y)) / len(y)
