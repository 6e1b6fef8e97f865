"""An SVC trained on a reduced set of rows, and then refined."""

import math
import time
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.metaestimators import available_if

from margrave.compose import refinement
from margrave.compose.base import Composite, has_probabilities
from margrave.compose.refinement import Rows
from margrave.estimator.base import predicting
from margrave.estimator.convergence import warn_short
from margrave.estimator.inputs import check_features
from margrave.estimator.soundness import require
from margrave.reduce import EdgeKMeans, RandomSubset
from margrave.reduce.base import Reducer
from margrave.reduce.distinct import Distinct, groups
from margrave.runtime.arrays import Floats, Indices
from margrave.svm import SVC

_NEGLIGIBLE = 0.02  # summed violations per support vector, at which "auto" has its last round


class ReducedSVC(Composite):
    """Shrink the training set, train an SVC on it, and win back what the reduction lost.

    Parameters
    ----------
    reducer : a sampler of `margrave.reduce`, default=None
        How to shrink the training set; None is `EdgeKMeans()`.
    estimator : SVC, default=None
        The machine to train; None is `SVC()`. `gamma="scale"` and `class_weight="balanced"` are
        worked out from all rows.
    refine : {'auto', 'exact'} or int, default='auto'
        A round of refinement drops any made-up rows, adds the rows that violate the margin, and
        solves again. 0 is the papers' method, and a whole number is at most that many rounds.
        'auto' stops once the violations left are slight. 'exact' goes on to the certified optimum
        over all rows; so does 'auto' with `probability=True`, since calibration needs them all.
    random_state : int or RandomState, default=0
        The seed for a reducer that has none of its own.
    n_jobs : int, default=None
        The number of threads; None is the estimator's. It does not change the result.
    device : {'cpu', 'cuda'}, default='cpu'
        With 'cuda' here or in a part, all parts use the GPU.
    max_time : float, default=None
        Stop after about this many seconds with the best model so far, and warn.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    estimator_ : SVC
        The final machine.
    reducer_ : sampler
        The fitted reducer.
    n_rows_ : list of int
        The rows trained on: first the reducer's, then the distinct rows of each round.
    n_rounds_ : int
        The rounds of refinement done.
    times_ : dict
        The seconds spent to "reduce", "train" and "refine".
    support_ : ndarray
        The row of X behind each of `estimator_.support_vectors_`, or -1 for a made-up one.
    classes_ : ndarray
        The labels.

    Examples
    --------
    >>> from margrave import SVC, ReducedSVC
    >>> from margrave.reduce import CURE
    >>> from sklearn.datasets import make_moons
    >>> X, y = make_moons(5000, noise=0.1, random_state=0)
    >>> ReducedSVC(CURE(), SVC(C=10)).fit(X, y).score(X, y) > 0.99
    True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Composite._parameter_constraints,
        "reducer": [None, Reducer],
        "refine": [StrOptions({"auto", "exact"}), Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        reducer: Reducer | None = None,
        estimator: SVC | None = None,
        refine: int | str = "auto",
        *,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.reducer = reducer
        self.estimator = estimator
        self.refine = refine
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.max_time = max_time
        self.verbose = verbose

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn; nested names also work on the default reducer and SVC."""
        nested = any(name.startswith("reducer__") for name in params)
        if nested and params.get("reducer", self.reducer) is None:
            params["reducer"] = EdgeKMeans()
        return super().set_params(**params)

    def _train(self, data: Distinct, template: SVC) -> None:
        model, clock = template, [time.perf_counter()]
        rows = self._reduce(data)
        clock.append(time.perf_counter())

        probability, calibrates = model.probability, hasattr(model, "predict_proba")
        ends_on_all = self.refine == "exact" or (self.refine == "auto" and calibrates)
        model.probability = probability and not ends_on_all
        refinement.retrain(model, rows, roughly=self.refine != 0)
        clock.append(time.perf_counter())

        sizes, numbers = [len(rows.y)], rows.numbers
        if self.refine != 0:
            limits = (math.inf, _NEGLIGIBLE) if isinstance(self.refine, str) else (self.refine, 0)
            start = _points(data, _real_start(data, rows))
            for rows in refinement.refine(model, start, partial(_scan, data), *limits):
                sizes, numbers = [*sizes, len(rows.y)], data.rows[rows.numbers]
        model.probability = probability
        if ends_on_all and not refinement.is_out_of_time(model):
            labels, numbers = data.labels, np.arange(data.X.shape[0])
            whole = Rows(numbers, data.X, labels.classes[labels.codes], labels.weights)
            refinement.retrain(model, whole)
            sizes.append(len(data))
        elif self.refine != 0 and refinement.is_out_of_time(model):
            warn_short(
                f"Refinement ran out of time (max_time={model.max_time}). The model is usable."
            )
            if ends_on_all and calibrates:
                refinement.retrain(model, rows)
        clock.append(time.perf_counter())

        self.estimator_, self.support_ = model, numbers[model.support_]
        self.n_rows_, self.n_rounds_ = sizes, len(sizes) - 1
        self.times_ = dict(zip(("reduce", "train", "refine"), np.diff(clock).tolist(), strict=True))

    def check_parts(self) -> None:
        """Raise a ValueError unless the fitted parts agree. `save` and `load` ask this."""
        super().check_parts()
        require(all(isinstance(rows, Integral) for rows in self.n_rows_), "bad row counts")
        require(self.support_.shape == self.estimator_.support_.shape, "bad support rows")

    def _machines(self) -> list[SVC]:
        return [self.estimator_] if hasattr(self, "estimator_") else []

    def _reduce(self, data: Distinct) -> Rows:
        """The reducer's rows, numbered as in X, or -1."""
        reducer = EdgeKMeans() if self.reducer is None else clone(self.reducer)
        reducer._validate_params()
        if reducer.random_state is None:
            reducer.random_state = self.random_state
        try:
            X, codes = reducer.resample_distinct(data)
        except TimeoutError:
            warn_short(
                f"{type(reducer).__name__} would not end within max_time; using random rows."
            )
            reducer = RandomSubset(reducer.size, random_state=reducer.random_state)
            X, codes = reducer.resample_distinct(data)
        self.reducer_, kept = reducer, reducer.sample_indices_
        numbers = np.append(kept, np.full(len(codes) - len(kept), -1))
        return Rows(numbers, X, data.labels.classes[codes], reducer.sample_weight_)

    @predicting
    def decision_function(self, X: Any) -> Floats:
        """The final SVC's decision values."""
        return self.estimator_.decision_function(check_features(self, X, reset=False))

    @predicting
    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row."""
        return self.estimator_.predict(check_features(self, X, reset=False))

    @available_if(has_probabilities)
    @predicting
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, if the estimator has `probability=True`."""
        return self.estimator_.predict_proba(check_features(self, X, reset=False))


def _real_start(data: Distinct, reduced: Rows) -> Indices:
    """The points behind the reduced rows, with as many more as there were made-up rows.

    Violators alone would say nothing of each class's interior.
    """
    is_made = reduced.numbers < 0
    stride = max(1, len(data) // max(int(is_made.sum()), 1))
    spread = [members[::stride] for members in groups(data.codes)] if is_made.any() else []
    return np.unique(np.concatenate([data.point_of_row[reduced.numbers[~is_made]], *spread]))


def _points(data: Distinct, points: Indices) -> Rows:
    y = data.labels.classes[data.codes[points]]
    return Rows(points, data.X[data.rows[points]], y, data.weights[points])


def _scan(data: Distinct, model: SVC, in_hand: Indices) -> tuple[Rows, Floats]:
    others = np.delete(np.arange(len(data)), in_hand)
    shortfalls = refinement.margin_shortfalls(model, data.X, data.rows[others], data.codes[others])
    is_wanted = refinement.is_wanted(shortfalls)
    return _points(data, others[is_wanted]), shortfalls[is_wanted]
