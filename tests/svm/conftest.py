from typing import NamedTuple

import numpy as np
import pytest
from sklearn.base import is_classifier

import margrave


class Toy(NamedTuple):
    X: np.ndarray
    s: np.ndarray
    y: np.ndarray
    y3: np.ndarray

    def target(self, model):
        return self.y3 if is_classifier(model) else self.s


@pytest.fixture
def toy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    s = X[:, 0] + X[:, 1] + 0.5 * rng.normal(size=300)
    return Toy(X, s, s > 0, np.digitize(s, [-0.7, 0.7]))


@pytest.fixture(params=["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def machine(request):
    return getattr(margrave, request.param)


@pytest.fixture
def values():
    """A model's real-valued outputs, which unlike votes change smoothly."""

    def of(model, X):
        if is_classifier(model):
            model.decision_function_shape = "ovo"
        return getattr(model, "decision_function", model.predict)(X)

    return of
