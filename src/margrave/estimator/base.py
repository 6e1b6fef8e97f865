"""The life cycle of an estimator: a fit happens whole or not at all."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, TypeVar, cast
from weakref import WeakKeyDictionary

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import Interval, StrOptions, validate_parameter_constraints

from margrave.runtime.device import on_device
from margrave.runtime.job import running

Method = TypeVar("Method", bound=Callable[..., Any])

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


def fitting(method: Method) -> Method:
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
                return method(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise
        finally:
            _derived.pop(self, None)

    return cast(Method, fit)


def predicting(method: Method) -> Method:
    """Check that the estimator is fitted, and run the method as a job."""

    @functools.wraps(method)
    def predict(self: Any, *args: Any, **kwargs: Any) -> Any:
        self._require_fitted()
        with running(getattr(self, "n_jobs", None)), on_device(self._device):
            return method(self, *args, **kwargs)

    return cast(Method, predict)


def derived(compute: Callable[[Any], Any]) -> Any:
    """A property computed once per fit, and kept out of what is saved or pickled."""

    @functools.wraps(compute)
    def get(self: Estimator) -> Any:
        known = _derived.setdefault(self, {})
        if compute.__name__ not in known:
            known[compute.__name__] = compute(self)
        return known[compute.__name__]

    return property(get)
