"""The life cycle of an estimator: a fit happens whole or not at all."""

import functools
import inspect
import sys
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, cast
from weakref import WeakKeyDictionary

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import Interval, StrOptions, validate_parameter_constraints

from margrave.runtime.device import on_device
from margrave.runtime.job import running

_derived: WeakKeyDictionary[Estimator, dict[str, Any]] = WeakKeyDictionary()


class Estimator(BaseEstimator):
    """The base of margrave's estimators. Its instance attributes are what `save` writes."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_jobs": [
            None,
            Interval(Integral, 1, None, closed="left"),
            Interval(Integral, None, -1, closed="right"),
        ],
        "device": [StrOptions({"cpu", "cuda"})],
        "max_time": [None, Interval(Real, 0, None, closed="right")],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
    }
    device = "cpu"  # for estimators without the parameter, and pickles older than it

    @property
    def _device(self) -> str:
        return self.device

    def __sklearn_is_fitted__(self) -> bool:
        return any(name[-1] == "_" for name in vars(self))

    def _validate_params(self) -> None:
        """As scikit-learn's, but defaults go unchecked: that is a third of a small fit's time."""
        given = {
            name: value
            for name, default in _defaults(type(self).__init__).items()
            if (value := getattr(self, name)) is not default
        }
        validate_parameter_constraints(self._parameter_constraints, given, type(self).__name__)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )


@functools.cache
def _defaults(constructor: Callable[..., None]) -> dict[str, Any]:
    parameters = list(inspect.signature(constructor).parameters.values())[1:]
    return {each.name: each.default for each in parameters if each.kind is not each.VAR_KEYWORD}


def is_dask(data: Any) -> bool:
    """Whether it is a Dask collection. It does not import Dask."""
    dask = sys.modules.get("dask")
    return bool(dask and hasattr(type(data), "__dask_graph__") and dask.is_dask_collection(data))


def _routed(method: Callable[..., Any], verb: str, args: tuple[Any, ...], kwargs: Any) -> Any:
    """The method itself or, if its X is a Dask collection, the cluster's stand-in for it."""
    if not is_dask(args[0] if args else kwargs.get("X")):
        return method
    from margrave import cluster

    return functools.partial(getattr(cluster, verb), method.__name__)


def fitting[Method: Callable[..., Any]](method: Method) -> Method:
    """Check the parameters, run the method as a job, and undo it if it fails or is interrupted.

    The method must replace attributes, not change them in place.
    """

    @functools.wraps(method)
    def fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        self._validate_params()
        before = vars(self).copy()
        try:
            job = running(before.get("n_jobs"), before.get("max_time"), before.get("verbose", 0))
            with job, on_device(self._device):
                return _routed(method, "fit", args, kwargs)(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise
        finally:
            _derived.pop(self, None)

    return cast(Method, fit)


def predicting[Method: Callable[..., Any]](method: Method) -> Method:
    """Check that the estimator is fitted, and run the method as a job."""

    @functools.wraps(method)
    def predict(self: Any, *args: Any, **kwargs: Any) -> Any:
        self._require_fitted()
        with running(getattr(self, "n_jobs", None)), on_device(self._device):
            return _routed(method, "predict", args, kwargs)(self, *args, **kwargs)

    return cast(Method, predict)


class Classifier(ClassifierMixin):
    @predicting
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows that are classified correctly."""
        return super().score(X, y, sample_weight)


class Regressor(RegressorMixin):
    @predicting
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the variance of y that the predictions explain."""
        return super().score(X, y, sample_weight)


def derived(compute: Callable[[Any], Any]) -> Any:
    """A property computed once per fit, and kept out of what is saved or pickled."""

    @functools.wraps(compute)
    def get(self: Estimator) -> Any:
        known = _derived.setdefault(self, {})
        if compute.__name__ not in known:
            known[compute.__name__] = compute(self)
        return known[compute.__name__]

    return property(get)
