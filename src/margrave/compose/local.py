"""One exact SVC for each cell of space."""

import copy
import itertools
from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils._param_validation import Interval
from sklearn.utils.metaestimators import available_if

from margrave.compose import cells
from margrave.compose.base import Composite, has_probabilities
from margrave.compose.cells import Path, Plot, Surveyor
from margrave.estimator.base import predicting
from margrave.estimator.convergence import warn_short
from margrave.estimator.inputs import check_features
from margrave.estimator.soundness import are_places, require
from margrave.kernels.nearest import rows_at
from margrave.kernels.rows import origin_at
from margrave.reduce.base import COUNT, generator
from margrave.reduce.distinct import Distinct
from margrave.runtime.arrays import Floats, Indices, Matrix
from margrave.runtime.job import report, side_by_side, time_left
from margrave.svm import SVC
from margrave.svm.pairs import scores

_BATCH_VALUES = 2**22  # of one cell's rows, copied at once for prediction


class Cell(NamedTuple):
    model: SVC | None
    majority: int
    size: int
    is_skipped: bool  # for lack of time


class Trained(NamedTuple):
    centres: dict[Path, Matrix]
    cells: dict[Path, Cell]


def train_cells(
    surveyor: Surveyor, template: SVC, data: Distinct, plot: Plot | None = None
) -> Trained:
    """Divide a plot, or all space, and train its cells. `data` holds the rows that are in it."""
    centres, members = surveyor.divide(data, plot)
    labels, done = data.labels, itertools.count(1)

    def train(path: Path) -> Cell:
        points = members[path]
        codes, weights, model = data.codes[points], data.weights[points], None
        majority = np.bincount(codes, weights * labels.class_weights[codes]).argmax()
        if (is_mixed := np.ptp(codes) > 0) and time_left() > 0:
            model = copy.copy(template)
            model.decision_function_shape = "ovr"
            model.device = "cpu"  # which means wherever the whole runs
            model.fit(rows_at(data.X, data.rows[points]), labels.classes[codes], weights)
        report("training cells", done=next(done), of=len(members))
        return Cell(model, int(majority), len(points), is_mixed and model is None)

    paths = sorted(members, key=lambda path: -len(members[path]))
    return Trained(centres, dict(zip(paths, side_by_side(train, paths), strict=True)))


class LocalSVC(Composite):
    """Split the space into cells and train an exact SVC in each, in time linear in the rows.

    A row is classified by its cell alone, so decision values jump at the cells' borders.

    Parameters
    ----------
    estimator : SVC, default=None
        The machine to train; None is `SVC()`. `gamma="scale"` and `class_weight="balanced"` are
        worked out from all rows.
    cell_size : int, default=4000
        About how many distinct rows a cell holds. Larger cells are slower, and nearer to one SVC.
    overlap : float, default=0.3
        The share of the rows, those nearest to a border, that also train the cell across it; at
        most 0.5.
    random_state : int or RandomState, default=0
        The seed of the k-means that places the cells.
    n_jobs : int, default=None
        The number of threads; None is the estimator's. It does not change the result.
    device : {'cpu', 'cuda'}, default='cpu'
        With 'cuda' here or in a part, all parts use the GPU.
    max_time : float, default=None
        Stop after about this many seconds, and warn. Cells not reached predict their majority.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    estimators_ : list
        Each cell's SVC, or None where it needs none because it has one class.
    cell_sizes_ : ndarray
        The distinct training rows of each cell, those from across its borders included.
    classes_ : ndarray
        The labels.

    Examples
    --------
    >>> from margrave import SVC, LocalSVC
    >>> from sklearn.datasets import make_moons
    >>> X, y = make_moons(20_000, noise=0.1, random_state=0)
    >>> LocalSVC(SVC(C=10)).fit(X, y).score(X, y) > 0.99
    True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Composite._parameter_constraints,
        "cell_size": [COUNT],
        "overlap": [Interval(Real, 0, 0.5, closed="both")],
    }
    _sorts_points = False  # on millions of rows that would take longer than the training

    def __init__(
        self,
        estimator: SVC | None = None,
        cell_size: int = 4000,
        *,
        overlap: float = 0.3,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.cell_size = cell_size
        self.overlap = overlap
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.max_time = max_time
        self.verbose = verbose

    def _train(self, data: Distinct, template: SVC) -> None:
        surveyor = self._surveyor(data.X[data.rows[:1]])
        self._keep(train_cells(surveyor, template, data), template)

    def _surveyor(self, first_row: Matrix) -> Surveyor:
        origin = origin_at((first_row.toarray() if sparse.issparse(first_row) else first_row)[0])
        seed = int(generator(self.random_state).integers(2**63))
        return Surveyor(self.cell_size, self.overlap, seed, origin)

    def _keep(self, trained: Trained, template: SVC) -> None:
        self._regions, paths = cells.numbered(trained.centres, list(trained.cells))
        models, majorities, sizes, skipped = zip(
            *map(trained.cells.__getitem__, paths), strict=True
        )
        self.estimators_, self.cell_sizes_ = list(models), np.array(sizes)
        self._majorities = np.array(majorities, np.intp)
        if any(skipped):
            warn_short(
                f"LocalSVC ran out of time (max_time={template.max_time}): {sum(skipped):,} of "
                f"{len(models):,} cells only predict their commonest class. Raise max_time or "
                "lower cell_size."
            )

    def check_parts(self) -> None:
        """Raise a ValueError unless the fitted parts agree. `save` and `load` ask this."""
        super().check_parts()
        count, majorities = len(self.estimators_), self._majorities
        fits = majorities.shape == (count,) and are_places(majorities, self.classes_)
        require(
            fits and cells.are_sound(self._regions, count), "the cells do not match the regions"
        )

    def _machines(self) -> list[SVC]:
        return [model for model in getattr(self, "estimators_", ()) if model is not None]

    @predicting
    def apply(self, X: Any) -> Indices:
        """The cell of each row, as a place in `estimators_`."""
        return self._by_cell(X, lambda cell, _: cell, (), np.intp)

    @predicting
    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row."""

        def classify(cell: int, X: Matrix) -> Any:
            model = self.estimators_[cell]
            return self.classes_[self._majorities[cell]] if model is None else model.predict(X)

        return self._by_cell(X, classify, (), self.classes_.dtype)

    @predicting
    def decision_function(self, X: Any) -> Floats:
        """For two classes, a value per row, positive for `classes_[1]`; ±1 in a cell of one class.

        For more, a column per class, which is -1 where the row's cell lacks that class.
        """

        def one_value(cell: int, X: Matrix) -> Any:
            model = self.estimators_[cell]
            return 2 * self._majorities[cell] - 1 if model is None else model.decision_function(X)

        def per_class(model: SVC, X: Matrix) -> Floats:
            values = model.decision_function(X)
            return scores(-values[:, None], 2) if values.ndim == 1 else values

        if len(self.classes_) == 2:
            return self._by_cell(X, one_value, (), float)
        return self._by_class(X, per_class, absent=-1.0)

    @available_if(has_probabilities)
    @predicting
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability within the row's cell, if the estimator gives them."""
        return self._by_class(X, lambda model, X: model.predict_proba(X), absent=0.0)

    def _by_class(self, X: Any, method: Callable[[SVC, Matrix], Floats], absent: float) -> Floats:
        def widen(cell: int, X: Matrix) -> Floats:
            model, values = (
                self.estimators_[cell],
                np.full((X.shape[0], len(self.classes_)), absent),
            )
            if model is None:
                values[:, self._majorities[cell]] = 1
            else:
                values[:, np.searchsorted(self.classes_, model.classes_)] = method(model, X)
            return values

        return self._by_cell(X, widen, (len(self.classes_),), float)

    def _by_cell(
        self, X: Any, method: Callable[[int, Matrix], Any], shape: tuple[int, ...], dtype: Any
    ) -> NDArray[Any]:
        X = check_features(self, X, reset=False)
        out = np.empty((X.shape[0], *shape), dtype)
        step = max(512, _BATCH_VALUES // (X.size // X.shape[0] + len(self.classes_)))

        def fill(found: tuple[int, Indices]) -> None:
            cell, rows = found
            for first in range(0, len(rows), step):
                some = rows[first : first + step]
                out[some] = method(cell, rows_at(X, some))

        side_by_side(fill, cells.locate(self._regions, X))
        return out
