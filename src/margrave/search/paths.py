"""A path is a run of candidates that one estimator can visit on one fold, each from the last."""

import functools
from abc import abstractmethod
from typing import Any, ClassVar

from sklearn.pipeline import Pipeline

Step = dict[str, Any]  # the parameters that change along a path


class Path:
    """Mixed into a search's private copy of an estimator, which `fit` puts on the first step."""

    suits: ClassVar[type]
    _steps: list[Step]

    @staticmethod
    @abstractmethod
    def free_parameters(model: Any) -> tuple[str, ...]:
        """Those that may change along a path of this estimator."""

    @abstractmethod
    def advance(self, number: int) -> None:
        """Become the fit of that step to the same rows."""

    @classmethod
    def adopt(cls, model: Any, steps: list[Step]) -> None:
        """Make an unfitted estimator one of these, in place, so that a pipeline may hold it."""
        kinds: Any = cls, type(model)
        model.__class__, model._steps = _mixed(*kinds), steps
        model._take_step(0)

    def _take_step(self, number: int) -> None:
        """As `set_params`, which takes a tenth as long as a small fit."""
        for name, value in self._steps[number].items():
            setattr(self, name, value)


@functools.cache
def _mixed(path: type, estimator: type) -> type:
    return type(estimator.__name__, (path, estimator), {})


def last_step(estimator: Any) -> tuple[str, Any]:
    """The estimator at the end of any pipelines, and the prefix of its parameters' names."""
    prefix = ""
    while isinstance(estimator, Pipeline) and estimator.steps:
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator
