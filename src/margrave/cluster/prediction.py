"""Predictions for Dask input, a partition at a time."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import dask.array as da
import numpy as np
from sklearn.metrics import accuracy_score

from margrave.cluster.partitions import part_weights
from margrave.cluster.pieces import Pieces, aligned, example
from margrave.cluster.tasks import outside_jobs, remote, total
from margrave.estimator.gamma import Moments
from margrave.estimator.inputs import check_targets

_is_lazy = ContextVar("margrave_is_lazy", default=True)


def predict(model: Any, method: str, X: Any, like: Any = None) -> Any:
    """A Dask array of what the method returns. `like` is its result for any rows, if known."""
    pieces = Pieces(X).inputs
    none = (getattr(model, method)(example(X)) if like is None else like)[:0]
    # The copy outlasts a refit, and the result outlasts the job that is running now.
    task = outside_jobs(remote, _predict, copy.copy(model), method, none)
    sizes = X.chunks[0] if isinstance(X, da.Array) else [math.nan] * len(pieces)
    parts = [
        da.from_delayed(task(piece), (size, *none.shape[1:]), meta=none)
        for piece, size in zip(pieces, sizes, strict=True)
    ]
    whole = da.concatenate(parts)
    return whole if _is_lazy.get() else whole.compute()


@contextmanager
def at_once() -> Iterator[None]:
    """Predictions come as NumPy arrays, for scikit-learn's metrics."""
    with _is_lazy.set(False):
        yield


def score(model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """Accuracy or R², from sums that the workers take."""
    task = remote(_loss, model)
    tasks = [task(*piece) for piece in aligned(X, y, sample_weight, guess=False)]
    found = total(tasks, lambda first, second: (first[0] + second[0], first[1] + second[1]))
    if found is None:
        raise ValueError("Every sample weight is zero; at least one must be positive.")
    loss, basis = found
    worst = basis if hasattr(model, "classes_") else basis.weight * basis.variances[0]
    return float(1 - loss / worst if worst else loss == 0)


def _predict(model: Any, method: str, none: Any, X: Any) -> Any:
    return getattr(model, method)(X) if X.shape[0] else none


def _loss(model: Any, count: int, X: Any, y: Any, weights: Any) -> tuple[float, Any] | None:
    if count == 0 or not (weights := part_weights(weights, count)).any():
        return None
    if hasattr(model, "classes_"):
        right = accuracy_score(y, model.predict(X), sample_weight=weights, normalize=False)
        return weights.sum() - right, weights.sum()
    y = check_targets(y, count, float)
    moments = Moments.over(y[:, None], np.arange(count), weights)
    return weights @ (y - model.predict(X)) ** 2, moments
