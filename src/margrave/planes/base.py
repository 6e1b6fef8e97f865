"""What the six classifiers share: from input to sums, and from planes to predictions."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import Tags, check_array
from sklearn.utils._param_validation import Interval, StrOptions

from margrave.estimator.base import Classifier, Estimator, derived, fitting, predicting
from margrave.estimator.gamma import KERNEL_CONSTRAINTS, Moments, kernel_for
from margrave.estimator.inputs import check_features, check_labels, check_weights
from margrave.estimator.soundness import are_places, finite, require
from margrave.kernels.duplicates import Keys
from margrave.kernels.rows import canonical, median, spread_sample
from margrave.planes import limits
from margrave.planes.coordinates import Coordinates, choose_coordinates
from margrave.planes.features import FeatureMap
from margrave.planes.sampling import Labelled, draw_landmarks
from margrave.planes.sums import GramSums
from margrave.planes.tuning import Summary, choose, ridges
from margrave.runtime.arrays import Floats, Indices, Matrix
from margrave.runtime.blas import serial_blas

POSITIVE = Interval(Real, 0, None, closed="neither")


@dataclass(frozen=True)
class Planes:
    """A fitted model."""

    z: Floats  # a row (w, b) for each plane, over plain φ
    factors: Floats  # fitted thresholds: one factor on each plane's values
    parameter: float  # the ν, δ, ε or C that was given or chosen
    classes: Indices  # the places in `classes_` of those that have had rows


class PlaneClassifier(Classifier, Estimator):
    """A classifier made of planes in a feature map.

    A method names its parameter in `_tuned` and gives `_path`: its planes from the sums, for each
    of several values. The defaults here are those of the methods that predict by the sign of f.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Estimator._parameter_constraints,
        **KERNEL_CONSTRAINTS,
        **{name: [StrOptions({"auto"}), POSITIVE] for name in ("C", "nu", "delta", "epsilon")},
        **{name: ["boolean"] for name in ("whiten", "balance", "calibrate", "center")},
        "n_landmarks": [StrOptions({"auto", "all"}), Interval(Integral, 1, None, closed="left")],
        "landmarks": [None, "array-like", "sparse matrix"],
        "class_weight": [None, dict, StrOptions({"balanced"})],
        "tol": [POSITIVE],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "cache_size": [POSITIVE],
    }
    _tuned: ClassVar[str]
    _solution: Planes | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @fitting
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the planes. A whole-number weight is the same as repeating the row."""
        X = check_features(self, X, reset=True)
        labels = check_labels(y, check_weights(sample_weight, X.shape[0]), self.class_weight)
        self.classes_ = labels.classes
        with serial_blas():
            self._fit(Labelled.of_weight(X, labels.codes, labels.weights), labels.class_weights)
        return self

    @predicting
    def decision_function(self, X: Any) -> Floats:
        """Each class's score, greatest for the prediction; for two, the second's less the first's.

        The score is f(x) or, where the nearest plane wins, minus the distance to the class's plane.
        """
        scores = np.hstack(list(self._score_batches(X)))
        if len(self.classes_) == 2:
            return scores[1] - scores[0]
        every = np.full((scores.shape[1], len(self.classes_)), -np.inf)
        every[:, self._planes.classes] = scores.T
        return every

    @predicting
    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row."""
        classes = self.classes_[self._planes.classes]
        return np.concatenate([classes[scores.argmax(0)] for scores in self._score_batches(X)])

    @property
    def coef_(self) -> Floats:
        """Each plane's weight on each feature, for the linear kernel."""
        if not self._features.is_linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._features.in_input_space(self._scaled_planes)[0]

    @property
    def dual_coef_(self) -> Floats:
        """Each plane's weight on the kernel value at each landmark, for the other kernels."""
        if self._features.is_linear:
            raise AttributeError("dual_coef_ is not available when using a linear kernel")
        return self._scaled_planes[:, :-1]

    @property
    def intercept_(self) -> Floats:
        """Each plane's constant."""
        if self._features.is_linear:
            return self._features.in_input_space(self._scaled_planes)[1]
        return self._scaled_planes[:, -1]

    @property
    def gamma_(self) -> float:
        """The number that `gamma` stood for; zero for the linear kernel."""
        return 0.0 if self._features.is_linear else self._kernel.gamma

    def check_parts(self) -> None:
        """Raise a ValueError unless the fitted parts agree. `save` and `load` ask this."""
        intercepts, seen = self.intercept_, self._planes.classes  # the first checks the shapes
        require(finite(intercepts), "it holds NaN or infinity")
        agree = seen.shape == (len(intercepts),) or (len(seen), len(intercepts)) == (2, 1)
        require(agree and are_places(seen, self.classes_), "the planes do not match the classes")

    def _fit(self, rows: Labelled, class_weights: Floats) -> None:
        raise NotImplementedError

    def _path(self, sums: GramSums, values: Floats) -> Floats:
        """Shape (values, planes, order)."""
        raise NotImplementedError

    def _candidates(self, summary: Summary) -> Floats:
        return ridges(summary)

    def _coordinates(self, features: FeatureMap, sums: GramSums) -> Coordinates:
        return choose_coordinates(features, sums, centre=self._centres, whiten=False)

    @property
    def _centres(self) -> bool:
        return self.center

    def _scores(self, values: Floats) -> Floats:
        """A row for each class, from a row of f(x) for each plane."""
        return np.vstack([-values, values]) / 2 if len(values) == 1 else values

    def _factors(self, values: Floats, codes: Indices, weights: Floats) -> Floats:
        return np.ones(len(values))

    def _draw_seed(self) -> int:
        state: Any = self.random_state or 0
        return int(state if isinstance(state, Integral) else state.randint(2**31))

    def _begin(
        self, rows: Labelled, seed: int | None = None, moments: Moments | None = None
    ) -> tuple[FeatureMap, Labelled]:
        """Fix the feature map, and draw the sample of the rows.

        In place of all rows it can take their shortlist, with its seed and the moments of all.
        """
        self._seed = self._draw_seed() if seed is None else seed
        keys = rows.keys(self._seed)
        sample, width, classes = rows.sample(keys), rows.X.shape[1], len(self.classes_)
        self._kernel = kernel_for(self, lambda: moments or rows.moments(), width)
        is_linear = self._kernel.name == "linear"
        asked: Any = {"all": len(rows), "auto": 0}.get(self.n_landmarks, self.n_landmarks)
        if is_linear and width <= max(limits.MOST_PLAIN_FEATURES, asked):
            limits.require_room(width, classes, "features")
            self.landmarks_: Matrix = None
        else:
            count = asked or limits.default_landmarks(len(sample), classes, is_linear)
            self.landmarks_ = self._choose_landmarks(rows, keys, count)
        self._origin = self._choose_origin(sample.X) if is_linear else np.zeros(0)
        return FeatureMap(self._kernel, self.landmarks_, self._origin), sample

    def _choose_origin(self, X: Matrix) -> Floats:
        if 0 < abs(X).max() < 1e-140:
            raise ValueError("X holds values so small that their squares underflow. Scale it.")
        if self.landmarks_ is not None and not self._centres:
            return np.zeros(X.shape[1])
        return median(X, spread_sample(np.arange(X.shape[0])))

    def _choose_landmarks(self, rows: Labelled, keys: Keys, count: int) -> Matrix:
        classes = len(self.classes_)
        if self.landmarks is not None:
            given = check_array(self.landmarks, "csr", dtype=np.float64, input_name="landmarks")
            if given.shape[1] != rows.X.shape[1]:
                raise ValueError(
                    f"landmarks has {given.shape[1]} features, but X has {rows.X.shape[1]}."
                )
            limits.require_room(given.shape[0], classes, "landmarks")
            return canonical(given).copy() if sparse.issparse(given) else np.array(given, order="C")
        chosen = draw_landmarks(keys, rows.by_class(classes), count)
        limits.require_room(len(chosen), classes, "landmarks")
        return rows.X[chosen]

    def _summarise(
        self, features: FeatureMap, sums: GramSums, sample: Labelled, class_weights: Floats
    ) -> Summary:
        sums = sums.weighted(class_weights)
        codes = (np.cumsum(class_weights > 0) - 1)[sample.codes]
        sample = Labelled.of_weight(sample.X, codes, sample.weights * class_weights[sample.codes])
        coordinates = self._coordinates(features, sums)
        return Summary(features, coordinates, coordinates.of_sums(sums), sample)

    def _parameter(self, summary: Summary) -> float:
        given = getattr(self, self._tuned)
        if given != "auto":
            return float(given)
        return choose(summary, self._candidates(summary), self._path, self._classify)

    def _classify(self, values: Floats, sample: Labelled, held: Indices) -> Indices:
        """Thresholds come from rows that the planes have seen, as they will in the final model."""
        seen = np.delete(np.arange(len(sample)), held) if len(held) < len(sample) else held
        factors = self._factors(values[:, seen], sample.codes[seen], sample.weights[seen])
        return self._scores(values[:, held] * factors[:, None]).argmax(axis=0)

    def _finish(self, summary: Summary, z: Floats, parameter: float) -> Planes:
        """The model, from planes in the summary's coordinates."""
        z, sample = summary.coordinates.to_plain(z), summary.sample
        factors = np.ones(len(z))
        if getattr(self, "calibrate", False) and len(sample):
            factors = self._factors(
                summary.features.values(sample.X, z), sample.codes, sample.weights
            )
        return Planes(z, factors, parameter, np.arange(len(summary.sums)))

    def _score_batches(self, X: Any) -> Iterator[Floats]:
        X = check_features(self, X, reset=False)
        return map(self._scores, self._features.batches(X, self._scaled_planes))

    @property
    def _planes(self) -> Planes:
        self._require_fitted()
        assert self._solution is not None
        return self._solution

    @property
    def _scaled_planes(self) -> Floats:
        planes = self._planes
        if not self._features.fits(planes.z, self.n_features_in_):  # compiled code trusts this
            raise ValueError(f"The internal representation of {type(self).__name__} was altered")
        return planes.z * planes.factors[:, None]

    @derived
    def _features(self) -> FeatureMap:
        self._require_fitted()
        return FeatureMap(self._kernel, self.landmarks_, self._origin)
