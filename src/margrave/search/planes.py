"""The one-pass planes along ν, δ or C: one set of sums, and one pass to score every value."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from margrave.estimator.gamma import resolve_kernel
from margrave.estimator.inputs import check_features, check_labels, check_weights
from margrave.planes.base import Planes
from margrave.planes.features import FeatureMap
from margrave.planes.one_pass import OnePass
from margrave.planes.sampling import SAMPLE_ROWS, Labelled, smallest
from margrave.planes.sums import GramSums
from margrave.runtime.arrays import Floats, Indices, Matrix
from margrave.runtime.blas import serial_blas
from margrave.runtime.device import on_device
from margrave.search.folds import Split
from margrave.search.paths import Path

_MOST_VALUES = 2**25  # kept for later steps or folds
_ROWS_PER_LANDMARK = 100  # with fewer, each fold draws its own landmarks
_GAMMA_SLACK = 0.01


class PlanePath(Path, OnePass):
    suits = OnePass
    _scored: tuple[tuple[Matrix, Floats], ...] = ()

    @staticmethod
    def free_parameters(model: Any) -> tuple[str, ...]:
        return (model._tuned,)

    def advance(self, number: int) -> None:
        self._take_step(number)
        self._number, self._solution = number, self._solutions[number]

    @property
    def _planes(self) -> Planes:
        return self._solutions[self._number]

    def _solve(
        self, features: FeatureMap, sums: GramSums, sample: Labelled, class_weights: Floats
    ) -> Planes:
        summary, values = self._summarise(features, sums, sample, class_weights), []
        for number in range(len(self._steps)):
            self._take_step(number)
            values.append(self._parameter(summary))
        path = self._path(summary.sums, np.array(values))
        self._solutions = [self._finish(summary, *each) for each in zip(path, values, strict=True)]
        self.advance(0)
        return self._planes

    def _score_batches(self, X: Any) -> Iterator[Floats]:
        """The kernel values at some rows serve every step, so all steps are scored at once."""
        X = check_features(self, X, reset=False)
        values = next((values for seen, values in self._scored if _equal(seen, X)), None)
        if values is None:
            planes = np.vstack([each.z * each.factors[:, None] for each in self._solutions])
            if len(planes) * X.shape[0] > _MOST_VALUES:
                return map(self._scores, self._features.batches(X, self._scaled_planes))
            values = self._features.values(X, planes).reshape(len(self._steps), -1, X.shape[0])
            self._scored = (*self._scored[-1:], (X, values))  # held-out and training rows
        return iter([self._scores(values[self._number])])


def _equal(first: Matrix, second: Matrix) -> bool:
    if first is second or first.shape != second.shape:
        return first is second
    differences = first != second
    return not (differences.nnz if sparse.issparse(differences) else np.any(differences))


@dataclass(frozen=True)
class Summed:
    """Some rows after the pass: all that a fit to them needs."""

    attributes: dict[str, Any]  # those that fix the classes and the feature map
    sums: GramSums
    sample: Labelled

    def fit(self, model: Any) -> None:
        vars(model).update(copy.deepcopy(self.attributes), _sums=self.sums, _sample=None)
        features = FeatureMap(model._kernel, model.landmarks_, model._origin)
        with serial_blas(), on_device(model.device):
            model._solution = model._solve(features, self.sums, self.sample, model._class_weights())


def sum_once(
    model: Any, X: Any, y: Any, splits: list[Split], sample_weight: Any = None
) -> tuple[Summed, list[Summed]] | None:
    """All the rows and each fold's training rows, from one pass; None if folds cannot share one.

    They must share a feature map. That is harmless only if there are so many rows that the
    held-out ones have no say in it. `model` is an unfitted estimator that may be changed.
    """
    unfitted = set(vars(model))
    X = check_features(model, X, reset=True)
    labels = check_labels(y, check_weights(sample_weight, X.shape[0]), model.class_weight)
    parts, classes = _parts(splits, X.shape[0]), len(labels.classes)
    if parts is None:
        return None
    model.classes_, parts = labels.classes, parts[labels.weights > 0]
    rows = Labelled.of_weight(X, labels.codes, labels.weights)
    features, sample = model._begin(rows)
    trains = [np.flatnonzero(parts != fold) for fold in range(len(splits))]
    if (
        (len(splits) + 1) * classes * features.width**2 > _MOST_VALUES
        or not all(np.bincount(rows.codes[train], minlength=classes).all() for train in trains)
        or not _suits_every_fold(model, rows, trains)
    ):
        return None

    cells = replace(rows, codes=parts * classes + rows.codes)
    with serial_blas(), on_device(model.device):
        by_part = GramSums.over(cells, features, (len(splits) + 1) * classes).grams
    by_part = by_part.reshape(-1, classes, *by_part.shape[1:])
    attributes = {name: value for name, value in vars(model).items() if name not in unfitted}
    keys = rows.keys(model._seed)
    folds = [
        Summed(
            attributes,
            GramSums(np.delete(by_part, fold, axis=0).sum(axis=0)),  # subtracting loses digits
            rows.take(train[smallest(keys[train], SAMPLE_ROWS)]).merged(),
        )
        for fold, train in enumerate(trains)
    ]
    return Summed(attributes, GramSums(by_part.sum(axis=0)), sample), folds


def _parts(splits: list[Split], count: int) -> Indices | None:
    """The fold that holds out each row, if each row has one at most and trains all the others."""
    parts = np.full(count, len(splits))
    for fold, (train, test) in enumerate(splits):
        if (parts[test] < fold).any() or len(train) + len(test) != count:
            return None
        covered = np.zeros(count, bool)
        covered[train] = covered[test] = True
        if not covered.all():
            return None
        parts[test] = fold
    return parts


def _suits_every_fold(model: Any, rows: Labelled, trains: list[Indices]) -> bool:
    drawn = model.landmarks is None and model.landmarks_ is not None
    if drawn and len(rows) < _ROWS_PER_LANDMARK * model.landmarks_.shape[0]:
        return False
    if model.gamma != "scale" or model.kernel == "linear":
        return True
    if len(rows) < SAMPLE_ROWS:
        return False
    own = (resolve_kernel(model, rows.X, train, rows.weights[train]).gamma for train in trains)
    return all(abs(gamma / model._kernel.gamma - 1) < _GAMMA_SLACK for gamma in own)
