"""What the reducers share: input, the size target, and the promise to keep every class."""

from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt

from margrave.estimator.base import Estimator, fitting
from margrave.estimator.inputs import check_features, check_labels, check_weights
from margrave.reduce.distinct import Distinct
from margrave.runtime.arrays import Floats, Indices, Matrix

COUNT = Interval(Integral, 1, None, closed="left")
NO_ROWS = np.empty(0, np.intp)


class Made(NamedTuple):
    """Rows that a reducer made up, such as centres."""

    X: Matrix
    codes: Indices
    weights: Floats


class Reduction(NamedTuple):
    kept: Indices  # the caller's rows
    made: Made | None = None


class Reducer(Estimator, ABC):
    """A sampler. Subclasses choose and make rows; this class brings them to size."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Estimator._parameter_constraints,
        "size": [None, COUNT, Interval(RealNotInt, 0, 1, closed="right")],
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "sampler"
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    @abstractmethod
    def _reduce(self, data: Distinct, size: int | None, random: np.random.Generator) -> Reduction:
        """Apply the method, aiming at `size` rows if it can."""

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """As `fit_resample`, for its attributes alone."""
        self.fit_resample(X, y, sample_weight)
        return self

    @fitting
    def fit_resample(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> tuple[Any, Any]:
        """The reduced X and y: the rows in `sample_indices_`, then any that were made up.

        A weight of n counts a row n times, and rows of weight zero are never kept.
        """
        features = check_features(self, X, reset=True)
        labels = check_labels(y, check_weights(sample_weight, features.shape[0]))
        rows, codes = self.resample_distinct(Distinct(features, labels))
        return _like(X, rows), _like(y, labels.classes[codes])

    def resample_distinct(self, data: Distinct) -> tuple[Matrix, Indices]:
        """`fit_resample` for rows that are already checked and grouped. Classes come as codes."""
        self.n_features_in_ = data.X.shape[1]
        random = generator(self.random_state)
        size = self._target(int(np.count_nonzero(data.labels.weights)), len(data.labels.classes))
        kept, made = self._reduce(data, size, random)
        made = made or Made(data.X[NO_ROWS], NO_ROWS, np.empty(0))
        kept, retained = _bring_to_size(data, kept, made.codes, size, random)
        self.sample_indices_ = kept
        self.sample_weight_ = np.concatenate([data.labels.weights[kept], made.weights[retained]])
        codes = np.concatenate([data.labels.codes[kept], made.codes[retained]])
        return stack([data.X[kept], made.X[retained]]), codes

    def _target(self, rows: int, classes: int) -> int | None:
        if self.size is None:
            return None
        size = int(self.size) if isinstance(self.size, Integral) else round(self.size * rows)
        return min(max(size, classes), rows)


def generator(random_state: Any) -> np.random.Generator:
    """NumPy's newer generator, which can draw a few of many without shuffling them all."""
    return np.random.default_rng(check_random_state(random_state).randint(2**31, size=4))


def stack(parts: list[Matrix]) -> Matrix:
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def apportion(total: int, shares: Floats, most: Indices) -> Indices:
    """Whole numbers from 1 to `most`, in proportion to `shares`, with that total if possible."""
    counts = np.ones(len(shares), np.intp)
    while (left := total - counts.sum()) > 0 and (is_open := counts < most).any():
        due = shares * is_open / shares[is_open].max()
        due = (due / due.sum() * (left + counts[is_open].sum()) - counts).clip(0)
        step = np.floor(due / due.sum() * left).astype(np.intp)
        step[due.argmax()] += not step.any()
        counts = np.minimum(counts + step, most)
    return counts


def _bring_to_size(
    data: Distinct,
    kept: Indices,
    made_codes: Indices,
    size: int | None,
    random: np.random.Generator,
) -> tuple[Indices, Indices]:
    """The caller's rows and the made rows to return: `size` in all, and some of every class.

    Made rows come first, then kept rows, then the others, each evenly from all classes.
    """
    codes, classes = data.labels.codes, len(data.labels.classes)
    present = len(np.unique(np.append(codes[kept], made_codes)))
    if present == classes and size in (None, len(kept) + len(made_codes)):
        return kept, np.arange(len(made_codes))
    size = size or len(kept) + len(made_codes) + classes - present
    tiers = np.full(len(codes), 2)
    tiers[kept] = 1
    rows = random.permutation(np.flatnonzero(data.labels.weights))
    made = random.permutation(len(made_codes))
    codes = np.append(made_codes[made], codes[rows])
    tiers = np.append(np.zeros_like(made), tiers[rows])

    strata = (3 * codes + tiers).astype(np.int16)
    order, sizes = np.argsort(strata, kind="stable"), np.bincount(strata)
    ranks = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    turns = tiers[order] + (ranks + 0.5) / np.repeat(sizes, sizes)
    turns[np.searchsorted(codes[order], np.arange(classes))] = -1
    taken = order[np.argpartition(turns, size - 1)[:size]]
    is_made = taken < len(made)
    return np.sort(rows[taken[~is_made] - len(made)]), np.sort(made[taken[is_made]])


def _like(given: Any, values: Any) -> Any:
    """`values` in the kind of container that the caller used."""
    if hasattr(given, "iloc") and given.ndim == 1:
        return type(given)(values, name=given.name, dtype=given.dtype)
    if hasattr(given, "iloc"):
        return type(given)(values, columns=given.columns)
    return values.astype(np.float32) if getattr(given, "dtype", None) == np.float32 else values
