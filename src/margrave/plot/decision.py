"""A classifier's regions, with its margins and support vectors or its planes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_outlier_detector
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from margrave.compose import LocalSVC, ReducedSVC
from margrave.planes.base import PlaneClassifier
from margrave.planes.nearest import NearestPlane
from margrave.plot.style import LINES, Display, plain, series
from margrave.plot.view import Cloud, View, add_legend, encode, mark, numbers, take, thinned
from margrave.reduce.base import stack
from margrave.runtime.arrays import Floats, Indices, Matrix

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID_VALUES = 2**24  # the grid's points times their features: wide rows get a coarser grid
_MOST_PLANES = len(LINES)


@dataclass(eq=False)
class DecisionDisplay(Display):
    """A classifier's regions under its rows. Make one with `from_estimator`.

    A two-class SVM also shows its margins, where f(x) = ±1; a kernel machine, its support vectors;
    and `IGEPSVM`, `GEPSVM` and `TwinSVM`, the plane of each of up to four classes. With more than
    two features the rows are projected on their first two principal components, and the regions
    are a slice through the rows' mean, so a row need not lie in the region of its prediction.

    Attributes
    ----------
    xx0, xx1 : ndarray
        The grid's coordinates.
    regions : ndarray
        The place in `classes` of the prediction at each point of the grid.
    values, planes : ndarray or None
        The decision value of a two-class model there, and each non-parallel plane's value.
    ax_, figure_
        The axes and the figure.
    """

    view: View
    classes: Sequence[object]
    rows: Cloud
    support: Cloud | None
    xx0: Floats
    xx1: Floats
    regions: Indices
    values: Floats | None
    planes: Floats | None
    has_margins: bool

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike | None = None,
        *,
        feature_names: Sequence[object] | None = None,
        class_names: Sequence[object] | None = None,
        grid_resolution: int = 250,
        max_points: int = 1500,
        legend: bool = True,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a fitted classifier or `OneClassSVM`, or a pipeline or search that ends in one.

        About `max_points` rows are drawn, marked by `y` or else by their predictions, and at most
        half as many support vectors. `class_names` follows the order of `classes_`.
        """
        check_is_fitted(estimator)
        model = getattr(estimator, "best_estimator_", estimator)
        known = (
            np.array([-1, 1]) if is_outlier_detector(model) else getattr(model, "classes_", None)
        )
        if known is None:
            raise ValueError(f"{type(model).__name__} is not a classifier, so it has no regions")
        if getattr(_final(model), "kernel", None) == "precomputed":
            raise ValueError("a precomputed kernel gives the rows no place to be drawn at")
        X = X if hasattr(X, "shape") else np.asarray(X)
        labels, codes = encode(X, np.zeros(X.shape[0]) if y is None else y)
        chosen = thinned(codes, max_points)
        sample = take(X, chosen)
        shown = _codes(known, model.predict(sample) if y is None else labels)
        shown = shown if y is None else shown[codes[chosen]]

        if X.shape[1] != 2:
            model, sample = _final(model), _prepared(model, sample)
        names = getattr(sample, "columns", None) if feature_names is None else feature_names
        view = View.of(numbers(sample), names)
        rows = Cloud(view.project(numbers(sample)), shown, X.shape[0])
        resolution = min(grid_resolution, math.isqrt(_GRID_VALUES // sample.shape[1]))
        xx0, xx1 = np.meshgrid(*(_span(along, resolution) for along in rows.points.T))
        grid = _like(sample, view.lift(np.column_stack([xx0.ravel(), xx1.ravel()])))

        def over_grid(function: Callable[[Any], Any]) -> Any:
            result = np.asarray(function(grid))
            return result.reshape(*result.shape[:-1], *xx0.shape)

        machine, vectors = _final(model), _support_vectors(_final(model))
        has_planes = isinstance(machine, NearestPlane)
        is_signed = len(known) == 2 and hasattr(model, "decision_function") and not has_planes
        if class_names is None:
            class_names = ["outlier", "inlier"] if is_outlier_detector(model) else known.tolist()
        return cls(
            view,
            class_names,
            rows,
            _support_cloud(model, vectors, view, max_points // 2 or 1),
            xx0,
            xx1,
            regions=over_grid(lambda grid: _codes(known, model.predict(grid))),
            values=over_grid(model.decision_function) if is_signed else None,
            planes=over_grid(lambda grid: _plane_values(model, grid)) if has_planes else None,
            has_margins=not is_outlier_detector(model)
            and (vectors is not None or isinstance(machine, PlaneClassifier)),
        ).plot(ax, legend=legend)

    def plot(self, ax: Axes | None = None, *, legend: bool = True) -> Self:
        """Draw again, without asking the model anything."""
        from matplotlib.colors import to_rgba_array

        ax = self._begin(ax, (7.2, 4.8))
        tints = to_rgba_array([series(code)["color"] for code in range(len(self.classes))], 0.16)
        ax.pcolormesh(self.xx0, self.xx1, tints[self.regions], rasterized=True)
        self.rows.scatter(ax, s=14 if len(self.rows.points) > 300 else 28, linewidths=0)
        entries = {}
        if self.support is not None:
            ring: dict[str, Any] = {"marker": "o", "color": "0.15"}
            width = 0.6 if len(self.support.points) < 300 else 0.3
            x, y = self.support.points.T
            ax.scatter(x, y, s=48, facecolors="none", linewidths=width, **ring)
            entries[self.support.caption("support vectors")] = mark(mfc="none", ms=8, **ring)
        entries |= self._draw_boundary(ax) | self._draw_planes(ax)
        ax.set(xlim=self.xx0[0, [0, -1]], ylim=self.xx1[[0, -1], 0])
        if self.view.components is not None:
            ax.set_title("Rows projected; regions in a slice through their mean", size="medium")
        self.view.label(ax)
        if legend:
            add_legend(ax, self.rows, self.classes, entries)
        return self

    def _draw_boundary(self, ax: Axes) -> dict[str, Any]:
        solid = {"color": "black", "linewidth": 1.3 if self.planes is None else 0.5}
        # With probabilities, the sign of f may not be the prediction.
        if self.values is not None and ((self.values > 0) == self.regions).mean() > 0.999:
            self._contour(ax, self.values, [0], **solid)
        else:
            for code in np.unique(self.regions):
                self._contour(ax, 1.0 * (self.regions == code), [0.5], **solid)
        entries = {"boundary": mark(linestyle="-", **solid)}
        if self.values is not None and self.has_margins:
            dashed = {"color": "black", "linewidth": 0.7, "linestyle": "--"}
            self._contour(ax, self.values, [-1, 1], **dashed)
            entries["margins"] = mark(**dashed)
        return entries

    def _draw_planes(self, ax: Axes) -> dict[str, Any]:
        entries = {}
        if self.planes is not None and len(self.planes) == len(self.classes) <= _MOST_PLANES:
            for code, values in enumerate(self.planes):
                line = {"color": series(code)["color"], "linewidth": 2, "linestyle": LINES[code]}
                self._contour(ax, values, [0], **line)
                entries[f"plane of {plain(self.classes[code], 24)}"] = mark(**line)
        return entries

    def _contour(self, ax: Axes, values: Floats, levels: list[float], **line: Any) -> None:
        crossed = [level for level in levels if values.min() < level < values.max()]
        if crossed:
            plural: dict[str, Any] = {f"{name}s": value for name, value in line.items()}
            ax.contour(self.xx0, self.xx1, values, crossed, **plural)


def _final(model: Any) -> Any:
    return model[-1] if isinstance(model, Pipeline) else model


def _has_steps(model: Any) -> bool:
    return isinstance(model, Pipeline) and len(model) > 1


def _prepared(model: Any, X: Any) -> Any:
    """The rows as a pipeline's last step sees them."""
    return model[:-1].transform(X) if _has_steps(model) else X


def _like(given: Any, rows: Floats) -> Any:
    """A model that was fitted to a data frame wants its column names again."""
    if hasattr(given, "columns"):
        return type(given)(dict(zip(given.columns, rows.T, strict=True)))
    return rows


def _codes(known: np.ndarray, labels: np.ndarray) -> Indices:
    strangers = labels[~np.isin(labels, known)]
    if len(strangers):
        raise ValueError(f"y holds the label {strangers[0]}, which the model does not know")
    return np.searchsorted(known, labels)


def _span(values: Floats, count: int) -> Floats:
    room = 0.04 * np.ptp(values) or 0.5
    return np.linspace(values.min() - room, values.max() + room, count)


def _plane_values(model: Any, X: Any) -> Floats:
    machine = _final(model)
    return machine._features.values(numbers(_prepared(model, X)), machine._scaled_planes)


def _support_vectors(machine: Any) -> Matrix | None:
    if isinstance(machine, ReducedSVC):
        return _support_vectors(machine.estimator_)
    if isinstance(machine, LocalSVC):
        parts = [cell.support_vectors_ for cell in machine.estimators_ if cell is not None]
        return stack(parts) if parts else None
    return getattr(machine, "support_vectors_", None)


def _support_cloud(model: Any, vectors: Matrix | None, view: View, most: int) -> Cloud | None:
    """None also for a callable kernel, and for a pipeline that cannot be run backwards."""
    if vectors is None or not vectors.shape[0]:
        return None
    codes = np.zeros(vectors.shape[0], np.intp)
    chosen = thinned(codes, most)
    some = vectors[chosen]
    if _has_steps(model):
        if not hasattr(model[:-1], "inverse_transform"):
            return None
        some = model[:-1].inverse_transform(some)
    return Cloud(view.project(numbers(some)), codes[chosen], len(codes))
