"""Rows on a page: which of them to draw, and where."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.utils import _safe_indexing, check_array, check_consistent_length, column_or_1d

from margrave.plot.style import plain, series
from margrave.runtime.arrays import Floats, Indices, Matrix

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RARE = 20  # rows that any class may show, whatever its share
_MOST_NAMED = 12  # classes in a legend


@dataclass(frozen=True)
class View:
    """A plane in the space of the features: their own if there are two, or else the widest."""

    names: tuple[str, str]
    components: PCA | None = None

    @classmethod
    def of(cls, rows: Matrix, names: Sequence[object] | None) -> View:
        if rows.shape[1] < 2:
            raise ValueError("a picture of the rows needs at least two features")
        if rows.shape[1] == 2:
            first, second = ("Feature 1", "Feature 2") if names is None else map(str, names)
            return cls((first, second))
        if rows.shape[0] < 3 or not abs(rows[1:] - rows[:-1]).max():
            raise ValueError("the rows are too few or too alike to have principal components")
        components = PCA(2, svd_solver="arpack", random_state=0).fit(rows)
        first, second = (
            f"({share:.0%} of variance)" for share in components.explained_variance_ratio_
        )
        return cls(
            (f"Principal component 1 {first}", f"Principal component 2 {second}"), components
        )

    def label(self, ax: Axes) -> None:
        ax.set(xlabel=plain(self.names[0], 60), ylabel=plain(self.names[1], 60))

    def project(self, rows: Matrix) -> Floats:
        if self.components is not None and rows.shape[0]:
            return self.components.transform(rows)
        return rows[:, :2].toarray() if sparse.issparse(rows) else np.asarray(rows[:, :2], float)

    def lift(self, points: Floats) -> Floats:
        """The rows that lie in the plane at these points."""
        return points if self.components is None else self.components.inverse_transform(points)


class Cloud(NamedTuple):
    """The points drawn for a set of rows, which may be fewer than its `total`."""

    points: Floats
    codes: Indices
    total: int

    def caption(self, what: str) -> str:
        shown = f"{len(self.points):,} of " * (len(self.points) < self.total)
        return f"{what} ({shown}{self.total:,})"

    def scatter(self, ax: Axes, **style: Any) -> None:
        for code in np.unique(self.codes):
            ax.scatter(*self.points[self.codes == code].T, **(series(code) | style))


def encode(X: Any, y: ArrayLike) -> tuple[NDArray[Any], Indices]:
    """The classes, and each row's place among them."""
    check_consistent_length(X, y)
    labels = column_or_1d(y)
    classes = np.array(sorted(set(labels))) if labels.dtype == object else np.unique(labels)
    return classes, np.searchsorted(classes, labels.astype(classes.dtype))


def thinned(codes: Indices, most: int) -> Indices:
    """About `most` rows, the same every time, in which even a rare class can be seen."""
    if most < 1:
        raise ValueError(f"max_points must be at least 1; got {most}")
    if len(codes) <= most:
        return np.arange(len(codes))
    sizes = np.bincount(codes)
    shares = np.maximum(most / len(codes), min(_RARE, most / len(sizes)) / sizes.clip(1))
    return np.flatnonzero(np.random.default_rng(0).random(len(codes)) < shares[codes])


def take(X: Any, rows: Indices) -> Any:
    return X.tocsr()[rows] if sparse.issparse(X) else _safe_indexing(X, rows)


def numbers(X: Any) -> Matrix:
    return check_array(X, "csr", dtype=np.float64, ensure_min_samples=0, input_name="X")


def mark(**style: Any) -> Any:
    """A legend's entry."""
    from matplotlib.lines import Line2D

    style.setdefault("linestyle", "")
    return Line2D([], [], **style)


def add_legend(ax: Axes, rows: Cloud, classes: Sequence[object], entries: dict[str, Any]) -> None:
    """The classes and then the other `entries`, beside the axes."""
    labels = [plain(label, 24) for label in classes[:_MOST_NAMED]]
    handles = [mark(**series(code)) for code in range(len(labels))]
    if len(classes) > _MOST_NAMED:
        entries = {f"and {len(classes) - _MOST_NAMED:,} more classes": mark()} | entries
    ax.legend(
        [*handles, *entries.values()],
        [*labels, *entries],
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        title=rows.caption("rows"),
        title_fontsize="small",
        alignment="left",
    )
