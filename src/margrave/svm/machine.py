"""What the five kernel machines share: from input to operator, and from solution to model."""

from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions

from margrave.estimator.base import Estimator, derived
from margrave.estimator.gamma import KERNEL_CONSTRAINTS, resolve_kernel
from margrave.estimator.inputs import check_features
from margrave.kernels import Basis, Called, Kernel, Operator, Precomputed
from margrave.kernels.inverted import Inverted, is_like_text
from margrave.kernels.points import Points
from margrave.kernels.pruned import Pruned, spatial_order
from margrave.kernels.rows import spread_sample
from margrave.kernels.supplied import length, take
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.device import current_device
from margrave.solver import Problems, Settings, Solution, Status, solve
from margrave.svm.convergence import judge
from margrave.svm.exchange import from_solution, to_sklearn
from margrave.svm.expansion import Expansion, KernelSpec
from margrave.svm.rehearsal import rehearse_after
from margrave.svm.training_set import TrainingSet


class Gram(NamedTuple):
    """The kernel matrix of a training set."""

    operator: Operator
    rows: Indices  # the operator's row for each point
    kernel: KernelSpec
    origin: Floats | None  # where a linear kernel measures from
    users: int = 1  # solves that may run at once, and so share the cache


class Outcome(NamedTuple):
    """Solved problems: each f(x) sums coef * k(x, row) over its rows, plus an intercept."""

    rows: Indices  # the caller's
    coef: Floats
    intercepts: Floats  # by problem, like the rest
    gaps: Floats
    steps: Indices
    status: Indices


class KernelMachine(Estimator):
    """A model that is a weighted sum of kernel values at its support vectors."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Estimator._parameter_constraints,
        **KERNEL_CONSTRAINTS,
        "kernel": [StrOptions({"linear", "poly", "rbf", "sigmoid", "precomputed"}), callable],
        "C": [Interval(Real, 0, None, closed="right")],
        "nu": [Interval(Real, 0, 1, closed="right")],
        "epsilon": [Interval(Real, 0, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "cache_size": [Interval(Real, 0, None, closed="neither")],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "shrinking": ["boolean"],
        "warm_start": ["boolean"],
    }
    # Coefficients that sum to zero make a linear kernel the same from any origin.
    _sums_to_zero: ClassVar[bool] = True
    n_iter_: Any  # a number for each problem solved, as in scikit-learn

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    @property
    def dual_coef_(self) -> Any:
        """The support vectors' coefficients; sparse if they are, as in scikit-learn."""
        return self._like_vectors(self._coef)

    @property
    def intercept_(self) -> Floats:
        """The constant of each decision function."""
        if self._origin is None:
            return self._intercept
        return self._intercept - self.coef_ @ self._origin

    @property
    def coef_(self) -> Any:
        """The weight of each feature in each decision function, for the linear kernel."""
        if getattr(self._kernel, "name", None) != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._like_vectors(self._coef_by_output() @ self._expansion.basis.points.matrix())
        (weights.data if sparse.issparse(weights) else weights).flags.writeable = False
        return weights

    @property
    def gamma_(self) -> float:
        """The number that `gamma` stood for; zero where the kernel has none."""
        has_gamma = isinstance(self._kernel, Kernel) and self._kernel.name != "linear"
        return self._kernel.gamma if has_gamma else 0.0  # type: ignore[union-attr]

    def to_sklearn(self) -> Any:
        """The fitted scikit-learn estimator with the same decision values and probabilities."""
        self._require_fitted()
        return to_sklearn(self)

    @classmethod
    def from_solution(
        cls, support_vectors: Any, dual_coef: Any, intercept: Any, **attributes_and_params: Any
    ) -> Self:
        """A fitted model from another program's solution, in scikit-learn's conventions.

        Besides the estimator's parameters, with `gamma` as a number, it takes `support`, and for
        a classifier `classes`, `n_support`, `prob_a` and `prob_b`.
        """
        return from_solution(cls, support_vectors, dual_coef, intercept, **attributes_and_params)

    def _check_input(self, X: Any, *, reset: bool) -> Any:
        kernel = self.kernel if reset else self._kernel
        if callable(kernel):  # its rows may be any objects
            if length(X) == 0:
                raise ValueError("X has no rows.")
            for name in ("n_features_in_", "feature_names_in_") if reset else ():
                self.__dict__.pop(name, None)
            return X.tocsr() if sparse.issparse(X) else X
        if kernel == "precomputed" and sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported.")
        X = check_features(self, X, reset=reset)
        if reset and kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"Precomputed matrix must be a square matrix; X has shape {X.shape}.")
        return X

    def _training_set(self, X: Any, labels: Floats, weights: Floats) -> tuple[TrainingSet, Gram]:
        if callable(self.kernel) or self.kernel == "precomputed":
            data = TrainingSet(None, labels, weights)
            return data, Gram(self._supplied_operator(X), data.rows, self.kernel, None)
        data = TrainingSet(X, labels, weights)
        kernel = resolve_kernel(self, X, data.rows, data.weights)
        centred = kernel.name == "linear" and self._sums_to_zero
        basis = Basis(kernel, X, data.rows, centred=centred)
        origin = basis.points.frame.origin.point if centred else None
        operator = gram = basis.gram()
        on_host = current_device() is None
        if on_host and (order := spatial_order(gram)) is not None:
            data.reorder(order)
            operator = Pruned(kernel, Points(X, basis.points.frame, data.rows))
        elif on_host and is_like_text(gram):
            operator = Inverted(kernel, basis.points, basis.points)
        return data, Gram(operator, np.arange(len(data.rows)), kernel, origin)

    def _supplied_operator(self, X: Any) -> Operator:
        if current_device() is not None:
            raise ValueError(
                "The device 'cuda' computes only the built-in kernels. With a precomputed or "
                "callable kernel, use the device 'cpu'."
            )
        if not callable(self.kernel):
            return Precomputed.for_training(X)
        called, every = Called(self.kernel, X, X), np.arange(length(X))
        if 8 * len(every) ** 2 <= self.cache_size * 2**20:
            return Precomputed.for_training(called.block(every, every).T)
        sample = called.block(spread_sample(every), spread_sample(every))
        if np.abs(sample - sample.T).max() > 1e-5 * np.abs(sample).max():
            raise ValueError("The kernel function is not symmetric: k(a, b) must equal k(b, a).")
        return called

    def _solve(self, gram: Gram, problems: Problems, guess: Floats | Solution | None) -> Solution:
        max_steps = np.inf if self.max_iter == -1 else self.max_iter
        settings = Settings(max_steps, self.shrinking, self.cache_size * 2**20 / gram.users)
        solution = solve(gram.operator, problems, settings, guess)
        rehearse_after(gram.operator, len(problems.rows))
        return solution

    def _previous_points(self, data: TrainingSet, labels: Floats | None = None) -> Indices | None:
        """For a warm start, where each support vector of the last fit is in the new data."""
        if not (self.warm_start and hasattr(self, "support_")):
            return None
        is_built_in = not callable(self.kernel) and self.kernel != "precomputed"
        if is_built_in and self.support_vectors_.shape[1] != self.n_features_in_:
            return None
        return data.locate(self.support_vectors_, self.support_, labels)

    def _keep(self, X: Any, gram: Gram, outcome: Outcome) -> None:
        """Set the fitted attributes, from support vectors in order and a matrix of coefficients."""
        support, self._coef, self._intercept, gaps, _, status = outcome
        self.kkt_gap_, self.fit_status_ = float(gaps.max()), int(status.any())
        if self.fit_status_:
            judge(self, Status(status[np.argmax(gaps * (status > 0))]), self.kkt_gap_)
        self._kernel, self._origin = gram.kernel, gram.origin
        self._objects = take(X, support) if callable(gram.kernel) else None
        self.support_ = support.astype(np.int32)
        self.support_vectors_ = X[support] if isinstance(gram.kernel, Kernel) else np.empty((0, 0))
        self.shape_fit_ = tuple(getattr(X, "shape", (length(X),)))

    def _keep_single(self, X: Any, gram: Gram, outcome: Outcome) -> None:
        order = np.argsort(outcome.rows)
        self._keep(
            X, gram, outcome._replace(rows=outcome.rows[order], coef=outcome.coef[None, order])
        )
        self.n_support_, self.n_iter_ = np.array([len(order)], np.int32), int(outcome.steps[0])

    def _single_values(self, X: Any) -> Floats:
        batches = self._expansion.batches(self._check_input(X, reset=False))
        return np.concatenate([batch.sums()[0, 0] for batch in batches]) + self._intercept

    def _coef_by_output(self) -> Any:
        """A row of coefficients over all the support vectors for each decision function."""
        return sparse.csr_array(self._coef)

    def _like_vectors(self, matrix: Any) -> Any:
        if sparse.issparse(self.support_vectors_):
            return type(self.support_vectors_)(matrix)
        return matrix.toarray() if sparse.issparse(matrix) else matrix

    @derived
    def _expansion(self) -> Expansion:
        vectors: Any = self._objects if callable(self._kernel) else self.support_vectors_
        rows = {len(self.support_), self._coef.shape[1], self.n_support_.sum()}
        if isinstance(self._kernel, Kernel):
            rows.add(vectors.shape[0])
            outside = vectors.shape[1] != self.n_features_in_
        else:
            outside = (
                isinstance(self._kernel, str)
                and not np.isin(self.support_, range(self.n_features_in_)).all()
            )
        if len(rows) > 1 or outside or (self.n_support_ < 0).any():  # compiled code trusts these
            raise ValueError(f"The internal representation of {type(self).__name__} was altered")
        return Expansion(
            self._kernel, vectors, self.support_, self._origin, self._coef, self.n_support_
        )
