"""The scaling of LIBSVM's svm-scale, and its range files."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from margrave.io import libsvm_text
from margrave.io.files import StrPath, opened, replaced
from margrave.io.libsvm_text import Lines

Interval = tuple[float, float]

_ENTRIES_PER_BATCH = 1 << 19


class Ranges(NamedTuple):
    """Feature `indices[i]` goes from `low[i]..high[i]` to `limits`. Other features become 0."""

    limits: Interval
    indices: np.ndarray
    low: np.ndarray
    high: np.ndarray
    y_limits: Interval | None
    y_range: Interval

    @classmethod
    def measure(cls, lines: Lines, limits: Interval, y_limits: Interval | None) -> Ranges:
        indices = np.unique(lines.X.indices)
        X = _columns(lines.X, indices)
        low, high = (extreme(axis=0).toarray().ravel() for extreme in (X.min, X.max))
        varies, y_range = low != high, (lines.y.min(), lines.y.max())
        return cls(limits, indices[varies], low[varies], high[varies], y_limits, y_range)

    def restored(self, path: StrPath) -> Ranges:
        """These ranges, replaced by those that the file holds."""
        with opened(path) as stream:
            numbered = enumerate(map(str.split, libsvm_text.as_text(stream)), 1)
            rows = [(f"{path}, line {number}", words) for number, words in numbered if words]
        ranges = self
        if len(rows) > 2 and rows[0][1] == ["y"]:
            ranges = self._replace(y_limits=_interval(*rows[1]), y_range=_interval(*rows[2]))
            rows = rows[3:]
        if len(rows) < 2 or rows[0][1] != ["x"]:
            raise ValueError(f"{path} is not a range file: it lacks the line `x` and its limits")
        features = {}
        for place, (index, *words) in rows[2:]:
            if not index.isdecimal() or len(index) > 10 or int(index) > libsvm_text.MOST_INDEX:
                raise ValueError(f"{place}: expected a feature's index, but found {index!r:.40}")
            features[int(index)] = _interval(place, words)
        indices = np.array(sorted(i for i, (low, high) in features.items() if low != high), int)
        low, high = np.reshape([features[index] for index in indices], (-1, 2)).T
        return ranges._replace(limits=_interval(*rows[1]), indices=indices, low=low, high=high)

    def save(self, path: StrPath) -> None:
        rows = [("y",), self.y_limits, self.y_range] if self.y_limits else []
        rows += [("x",), self.limits, *zip(self.indices, self.low, self.high, strict=True)]
        with replaced(path) as file:
            for row in rows:
                words = (word if isinstance(word, str) else f"{word:.17g}" for word in row)
                file.write(f"{' '.join(words)}\n".encode())

    def scaled(self, lines: Lines) -> Iterator[tuple[np.ndarray, sparse.csr_array]]:
        """The scaled labels and rows, a batch at a time, as zeros may turn into many entries."""
        y = _mapped(lines.y, *self.y_range, self.y_limits) if self.y_limits else lines.y
        X = _columns(lines.X, self.indices)
        filled = np.flatnonzero(_mapped(np.zeros(len(self.low)), self.low, self.high, self.limits))
        step = max(1, _ENTRIES_PER_BATCH // (1 + len(filled) + X.nnz // len(y)))
        for start in range(0, len(y), step):
            given = X[start : start + step].tocoo()
            count = given.shape[0]
            rows = np.r_[given.row, np.repeat(np.arange(count), len(filled))]
            columns = np.r_[given.col, np.tile(filled, count)]
            values = np.r_[given.data, np.zeros(count * len(filled))]
            batch = sparse.csr_array((values, (rows, columns)), given.shape)
            low, high = self.low[batch.indices], self.high[batch.indices]
            parts = _mapped(batch.data, low, high, self.limits), self.indices[batch.indices]
            batch = sparse.csr_array((*parts, batch.indptr), (count, libsvm_text.MOST_INDEX + 1))
            batch.eliminate_zeros()
            yield y[start : start + step], batch


def _columns(X: sparse.csr_array, indices: np.ndarray) -> sparse.csr_array:
    """`X[:, indices]`, with no work for each of the columns, which may be billions."""
    kept = np.isin(X.indices, indices)
    indptr = np.r_[0, np.cumsum(kept)][X.indptr]
    parts = X.data[kept], np.searchsorted(indices, X.indices[kept]), indptr
    return sparse.csr_array(parts, (X.shape[0], len(indices)))


def _mapped(
    values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float, limits: Interval
) -> np.ndarray:
    lower, upper = limits
    with np.errstate(all="ignore"):
        inside = lower + (upper - lower) * (values - low) / (high - low)
    return np.where(values == low, lower, np.where(values == high, upper, inside))


def _interval(place: str, words: list[str]) -> Interval:
    try:
        low, high = map(float, words)
        if -np.inf < low <= high < np.inf:
            return low, high
    except ValueError:
        pass
    raise ValueError(f"{place}: expected a lower and an upper number")
