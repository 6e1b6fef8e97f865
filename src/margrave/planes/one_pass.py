"""The methods that need nothing but the sums, and so can learn from a stream of chunks."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from margrave.estimator.base import derived, fitting
from margrave.estimator.inputs import check_features, check_labels, check_targets, check_weights
from margrave.planes.base import PlaneClassifier, Planes
from margrave.planes.features import FeatureMap
from margrave.planes.limits import SMALL_DATA
from margrave.planes.sampling import Labelled
from margrave.planes.sums import GramSums
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.blas import serial_blas
from margrave.runtime.job import running


class OnePass(PlaneClassifier):
    """`partial_fit` only adds to the sums. The planes are solved for when first needed."""

    _sums: GramSums
    _sample: Labelled | None  # kept by `partial_fit` alone

    @fitting
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add a chunk of rows to those already seen.

        Unless they are given, `gamma` and the landmarks are settled by the chunks that bring the
        first 1,000 rows, so those should be typical. If the first chunk lacks a class, list them
        all in `classes`. After `fit`, the chosen parameter and thresholds stay as they are.
        """
        is_first = not self.__sklearn_is_fitted__()
        X = check_features(self, X, reset=is_first)
        y = check_targets(y, X.shape[0])
        if is_first:
            listed = y if classes is None else np.asarray(classes)
            self.classes_ = check_labels(listed, np.ones(len(listed))).classes
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes must stay as they were first given: {self.classes_}.")
        if not is_first and sample_weight is not None and not np.any(sample_weight):
            return self
        rows = Labelled.of_weight(X, self._encode(y), check_weights(sample_weight, len(y)))
        with serial_blas():
            self._add(rows, is_first)
            self._solution = None if self._sample is not None else self._carry_on()
        return self

    def _fit(self, rows: Labelled, class_weights: Floats) -> None:
        features, sample = self._begin(rows)
        sums = GramSums.over(rows, features, len(self.classes_))
        self._conclude(features, sums, sample, class_weights)

    def _conclude(
        self, features: FeatureMap, sums: GramSums, sample: Labelled, class_weights: Floats
    ) -> None:
        self._sums, self._sample = sums, None
        self._solution = self._solve(features, sums, sample, class_weights)

    def _add(self, rows: Labelled, is_first: bool) -> None:
        if not is_first and self._sample is not None and len(self._sample) <= SMALL_DATA:
            rows, is_first = self._sample + rows, True  # all are still at hand, so begin again
        if is_first:
            features, self._sample = self._begin(rows)
            self._sums = GramSums.over(rows, features, len(self.classes_))
            return
        self._sums += GramSums.over(rows, self._features, len(self.classes_))
        if self._sample is not None:
            both = self._sample + rows.sample(rows.keys(self._seed))
            self._sample = both.sample(both.keys(self._seed))

    def _solve(
        self, features: FeatureMap, sums: GramSums, sample: Labelled, class_weights: Floats
    ) -> Planes:
        """The model, from sums however they were gathered."""
        summary = self._summarise(features, sums, sample, class_weights)
        value = self._parameter(summary)
        planes = self._finish(summary, self._path(summary.sums, np.array([value]))[0], value)
        return replace(planes, classes=np.flatnonzero(class_weights))

    def _carry_on(self) -> Planes:
        """`fit` leaves no training rows in the model, so what it chose from them stays."""
        fitted, sums = self._planes, self._sums.weighted(self._class_weights())
        given = getattr(self, self._tuned)
        value = fitted.parameter if given == "auto" else float(given)
        coordinates = self._coordinates(self._features, sums)
        z = self._path(coordinates.of_sums(sums), np.array([value]))[0]
        return replace(fitted, z=coordinates.to_plain(z), parameter=value)

    def _class_weights(self) -> Floats:
        """Zero for a class that has had no rows."""
        labels = check_labels(self.classes_, self._sums.sizes, self.class_weight)
        return (labels.weights > 0) * labels.class_weights[labels.codes]

    def _encode(self, y: Any) -> Indices:
        known = np.isin(y, self.classes_)
        if not known.all():
            raise ValueError(
                f"y holds the label {y[~known][0]}, which is not among the classes "
                f"{self.classes_}. List every class in the first call's `classes`."
            )
        return np.searchsorted(self.classes_, y)

    @derived
    def _planes(self) -> Planes:
        self._require_fitted()
        if self._sample is None:
            return super()._planes
        with running(self.n_jobs), serial_blas():
            return self._solve(self._features, self._sums, self._sample, self._class_weights())
