"""Labelled rows that stay where they are. Each pass reads and checks them again."""

import functools
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray
from sklearn.utils import check_array

from margrave.cluster.pieces import Miscounted, aligned, example
from margrave.cluster.tasks import Function, remote, sending_data, total
from margrave.estimator.gamma import Moments
from margrave.estimator.inputs import (
    check_features,
    check_weights,
    encode_labels,
    limit_classes,
    weigh_classes,
)
from margrave.kernels.rows import canonical
from margrave.planes.sampling import Labelled
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.job import report


class Part(NamedTuple):
    """The rows of one partition that have a weight, and their places among all rows."""

    numbers: Indices
    rows: Labelled


class _Targets(NamedTuple):
    """One partition's labels and weights, small enough to keep in memory."""

    classes: NDArray[Any]
    codes: Indices
    weights: Floats | None


class _Tally(NamedTuple):
    classes: NDArray[Any]
    weights: Floats
    counts: Floats  # of rows that have a weight


class Partitions:
    """Making one checks the columns, as `fit` does, and takes a pass over the labels."""

    def __init__(
        self, estimator: Any, X: Any, y: Any, weights: Any, class_weight: Any, guess: bool
    ) -> None:
        width = check_features(estimator, example(X), reset=True).shape[1]
        report("reading labels")
        sizes, self._X, *given = zip(*aligned(X, y, weights, guess=guess), strict=True)
        with sending_data():
            self._targets = dask.persist(
                *map(remote(_encode), sizes, *given, strict=True), optimize_graph=False
            )
        tally = total(list(map(remote(_tally), self._targets)), _add_tallies)
        # These labels have one entry for each class, not for each row.
        every = np.arange(len(tally.classes))
        totals = check_weights(tally.weights, len(every))
        self.labels = weigh_classes(tally.classes, every, totals, class_weight)
        self.counts: Floats = tally.counts[self.labels.weights > 0]
        self.shape, self._starts = (sum(sizes), width), np.cumsum([0, *sizes[:-1]]).tolist()
        self.most_rows = max(sizes)  # in one partition
        self._read = functools.partial(_read, type(estimator).__name__, width, self.labels.classes)

    def map(self, function: Function, *first: Any, empty: Any = None) -> list[Delayed]:
        """A task for `function(*first, part)` on each part. An empty part gives `empty`."""
        visit = remote(_visit, self._read, functools.partial(function, *first), empty)
        return list(map(visit, self._starts, self._X, self._targets, strict=True))

    def survey(self, draw: Function, add: Function) -> tuple[Moments, Any]:
        """The columns' moments and, from the same pass, the sum of what `draw` finds."""
        report("surveying")
        return total(self.map(_survey, draw), functools.partial(_add_surveys, add))


def part_weights(weights: Any, count: int) -> Floats:
    """As `check_weights`, but one partition's may all be zero."""
    if weights is not None and not np.any(np.asarray(weights, float)):
        return np.zeros(count)
    return check_weights(weights, count)


def _encode(count: int, y: Any, weights: Any) -> _Targets | None:
    if count == 0:
        return None
    classes, codes = encode_labels(y, count)
    weights = None if weights is None else part_weights(weights, count)
    return _Targets(classes, codes.astype(np.int16), weights)


def _tally(targets: _Targets | None) -> _Tally | None:
    if targets is None:
        return None
    classes, codes, weights = targets
    counts = np.bincount(codes, None if weights is None else weights > 0)
    return _Tally(classes, np.bincount(codes, weights), counts)


def _add_tallies(*both: _Tally) -> _Tally:
    labels, weights, counts = map(np.concatenate, zip(*both, strict=True))
    classes, codes = np.unique(labels, return_inverse=True)
    return _Tally(limit_classes(classes), np.bincount(codes, weights), np.bincount(codes, counts))


def _read(
    name: str, width: int, classes: NDArray[Any], start: int, X: Any, targets: _Targets | None
) -> Part | None:
    if X.shape != (0 if targets is None else len(targets.codes), width):
        raise Miscounted
    if targets is None:
        return None
    X = canonical(check_array(X, "csr", dtype=float, order="C", estimator=name, input_name="X"))
    places = np.searchsorted(classes, targets.classes).clip(max=len(classes) - 1)
    weights = (classes[places] == targets.classes).astype(float)[targets.codes]
    if targets.weights is not None:
        weights *= targets.weights
    rows = Labelled.of_weight(X, places[targets.codes], weights)
    return Part(start + np.flatnonzero(weights), rows) if len(rows) else None


def _visit(read: Function, function: Function, empty: Any, *piece: Any) -> Any:
    part = read(*piece)
    return empty if part is None else function(part)


def _survey(draw: Function, part: Part) -> tuple[Moments, Any]:
    return part.rows.moments(), draw(part)


def _add_surveys(add: Function, first: Any, second: Any) -> tuple[Moments, Any]:
    return first[0] + second[0], add(first[1], second[1])
