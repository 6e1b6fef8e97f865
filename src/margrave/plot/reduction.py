"""What a reducer kept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from margrave.plot.style import Display
from margrave.plot.view import Cloud, View, add_legend, encode, mark, numbers, take, thinned
from margrave.runtime.arrays import Indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False)
class ReductionDisplay(Display):
    """The rows that a reducer kept or made up, over a faint picture of them all.

    Make one with `from_reducer` or `from_rows`. With more than two features the rows are
    projected on their first two principal components.

    Attributes
    ----------
    rows, kept, made
        The `points` drawn for each set, their classes' `codes`, and the set's `total`.
    ax_, figure_
        The axes and the figure.
    """

    view: View
    classes: Sequence[object]
    rows: Cloud
    kept: Cloud
    made: Cloud

    @classmethod
    def from_reducer(cls, reducer: Any, X: Any, y: ArrayLike, **options: Any) -> Self:
        """Run a copy of a sampler of `margrave.reduce`. The options are those of `from_rows`."""
        reducer = clone(reducer)
        X_reduced, y_reduced = reducer.fit_resample(X, y)
        kept = reducer.sample_indices_
        made = np.arange(len(kept), len(y_reduced))
        return cls.from_rows(X, y, kept, take(X_reduced, made), take(y_reduced, made), **options)

    @classmethod
    def from_rows(
        cls,
        X: Any,
        y: ArrayLike,
        kept: ArrayLike,
        X_made: Any = None,
        y_made: ArrayLike = (),
        *,
        feature_names: Sequence[object] | None = None,
        class_names: Sequence[object] | None = None,
        max_points: int = 2500,
        legend: bool = True,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a reduction that has been done: the indices `kept`, and any made-up rows.

        About `max_points` rows of each set are drawn. `class_names` follows the sorted labels.
        """
        classes, codes = encode(X, y)
        chosen, kept = thinned(codes, max_points), np.arange(len(codes))[np.asarray(kept)]
        sample = numbers(take(X, chosen))
        names = getattr(X, "columns", None) if feature_names is None else feature_names
        view = View.of(sample, names)

        def cloud(X: Any, rows: Indices, codes: Indices) -> Cloud:
            some = thinned(codes, max_points)
            points = view.project(numbers(take(X, rows[some]))) if len(some) else np.empty((0, 2))
            return Cloud(points, codes[some], len(codes))

        made_codes = np.searchsorted(classes, np.asarray(y_made, classes.dtype))
        return cls(
            view,
            classes.tolist() if class_names is None else class_names,
            Cloud(view.project(sample), codes[chosen], len(codes)),
            cloud(X, kept, codes[kept]),
            cloud(X_made, np.arange(len(made_codes)), made_codes),
        ).plot(ax, legend=legend)

    def plot(self, ax: Axes | None = None, *, legend: bool = True) -> Self:
        """Draw again, without reducing again."""
        ax = self._begin(ax, (7.2, 4.8))
        self.rows.scatter(ax, s=8, alpha=0.25, linewidths=0)
        self.kept.scatter(ax, s=14, linewidths=0)
        size = 44 if len(self.made.points) < 500 else 20
        self.made.scatter(ax, s=size, edgecolors="black", linewidths=0.8)
        entries = {"left out": mark(marker="o", ms=3, color="0.75")}
        if self.kept.total:
            entries[self.kept.caption("kept")] = mark(marker="o", ms=4, color="0.3")
        if self.made.total:
            entries[self.made.caption("made up")] = mark(marker="o", ms=7, mfc="0.7", mec="black")
        self.view.label(ax)
        if legend:
            add_legend(ax, self.rows, self.classes, entries)
        return self
