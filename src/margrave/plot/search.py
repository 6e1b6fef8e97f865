"""A search's scores as a heat map."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from margrave.plot.style import Display, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_WRITTEN = 11  # cells along a side that still have room for their figures
_MOST_TICKS = 17


class SearchDisplay(Display):
    """A heat map of a search's mean score over two parameters, with the best cell outlined.

    Parameters
    ----------
    scores : array of shape (len(y_values), len(x_values))
        Greater is better. NaN leaves a cell empty.
    x_values, y_values : sequence
        The parameter's value in each column, and in each row.
    x_name, y_name, score_name : str
        The labels of the axes and of the colour bar.

    Attributes
    ----------
    ax_, figure_, im_
        The axes, the figure and the image, after `plot`.
    """

    def __init__(
        self,
        scores: ArrayLike,
        x_values: Sequence[Any],
        y_values: Sequence[Any],
        *,
        x_name: str = "",
        y_name: str = "",
        score_name: str = "Mean test score",
    ) -> None:
        self.scores = np.asarray(scores, float)
        self.x_values, self.y_values = x_values, y_values
        self.x_name, self.y_name, self.score_name = x_name, y_name, score_name

    @classmethod
    def from_search(
        cls,
        search: Any,
        *,
        x: str | None = None,
        y: str | None = None,
        metric: str | None = None,
        score_name: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a fitted search, ours or scikit-learn's, or its `cv_results_`.

        `x` and `y` name parameters, by default the two with the most values. A cell shows the best
        score over any others; under successive halving, in the last round that it reached.
        `metric` chooses among several scorers, by default the one that `refit` names.
        """
        results = getattr(search, "cv_results_", search)
        if not (hasattr(results, "keys") and "params" in results):
            raise ValueError("expected a fitted search, or its cv_results_")
        candidates = list(results["params"])
        values = _values(candidates, getattr(search, "resource", None))
        x, y = _axes(values, x, y)
        metric = _metric(results, metric, getattr(search, "refit", None))
        scores = np.asarray(results[f"mean_test_{metric}"], float)
        rounds = np.asarray(results.get("iter", np.zeros(len(scores))))

        columns, rows = values.get(x, [""]), values.get(y, [""])
        grid = np.full((len(rows), len(columns)), np.nan)
        best = None
        for i in np.lexsort((-np.arange(len(scores)), scores, rounds)):
            if np.isfinite(scores[i]):
                best = _place(rows, candidates[i], y), _place(columns, candidates[i], x)
                grid[best] = scores[i]
        display = cls(
            grid,
            columns,
            rows,
            x_name=x.rpartition("__")[2],
            y_name=y.rpartition("__")[2],
            score_name=score_name or f"Mean test {metric}",
        )
        return display.plot(ax, best=best)

    def plot(self, ax: Axes | None = None, *, best: tuple[int, int] | None = None) -> Self:
        """Draw the map. `best` is the (row, column) to outline, by default the highest."""
        scores = np.ma.masked_invalid(self.scores)
        if scores.shape != (len(self.y_values), len(self.x_values)):
            raise ValueError("scores must have a row for each y value and a column for each x")
        if not scores.count():
            raise ValueError("there is no score to draw: every candidate failed")
        ax = self._begin(ax)
        # A few hopeless candidates must not take the colours from those that compete.
        floor = np.quantile(scores.compressed(), 0.25, method="lower")
        floor = floor if floor < scores.max() else scores.min()
        self.im_ = ax.imshow(scores, "cividis", aspect="auto", origin="lower", vmin=floor)
        extend = "min" if floor > scores.min() else "neither"
        self.figure_.colorbar(self.im_, ax=ax, label=plain(self.score_name), extend=extend)
        if max(scores.shape) <= _MOST_WRITTEN:
            self._write_scores(scores)
        row, column = best or np.unravel_index(scores.argmax(), scores.shape)
        outline = column + np.array([-1, 1, 1, -1]) / 2, row + np.array([-1, -1, 1, 1]) / 2
        for colour, width in ("white", 5), ("black", 2.5):
            ax.fill(*outline, fill=False, edgecolor=colour, linewidth=width, clip_on=False)

        for axis, values in (ax.xaxis, self.x_values), (ax.yaxis, self.y_values):
            step = -(-len(values) // _MOST_TICKS)
            axis.set_ticks(range(0, len(values), step), [_word(each) for each in values[::step]])
        if sum(len(label.get_text()) + 1 for label in ax.get_xticklabels()) > 50:
            ax.tick_params("x", labelrotation=90)
        ax.set(xlabel=plain(self.x_name), ylabel=plain(self.y_name))
        return self

    def _write_scores(self, scores: np.ma.MaskedArray) -> None:
        form = ".3f" if 0.1 <= abs(scores).max() <= 1 else ".3g"
        size = "small" if scores.shape[1] <= 8 else "x-small"
        middle = np.mean(self.im_.get_clim())
        for (row, column), score in np.ma.ndenumerate(scores):
            colour = "black" if score > middle else "white"
            self.ax_.text(
                column, row, format(score, form), color=colour, size=size, ha="center", va="center"
            )


def _key(value: Any) -> Any:
    """Something to hash and compare in place of any parameter's value."""
    return value if isinstance(value, Real | str) else repr(value)


def _word(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float | np.floating) else plain(value)


def _values(candidates: list[Mapping[str, Any]], resource: str | None) -> dict[str, list[Any]]:
    """Each parameter's distinct values: numbers in rising order, then the others as they came."""
    names = dict.fromkeys(name for each in candidates for name in each if name != resource)
    return {
        name: sorted(
            dict.fromkeys(_key(each.get(name, "")) for each in candidates),
            key=lambda value: (True, 0) if isinstance(value, str) else (False, value),
        )
        for name in names
    }


def _place(values: list[Any], candidate: Mapping[str, Any], name: str) -> int:
    return values.index(_key(candidate.get(name, "")))


def _axes(values: dict[str, list[Any]], x: str | None, y: str | None) -> tuple[str, str]:
    for name in x, y:
        if name is not None and name not in values:
            raise ValueError(f"{name!r} was not searched. The parameters are {list(values)}")
    widest = sorted(values, key=lambda name: -len(values[name]))
    spare = (name for name in widest if name not in (x, y))
    return x or next(spare, ""), y or next(spare, "")


def _metric(results: Any, metric: str | None, refit: Any) -> str:
    known = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
    if metric is None:
        return refit if refit in known else known[0]
    if metric not in known:
        raise ValueError(f"{metric!r} was not scored. The metrics are {known}")
    return metric
