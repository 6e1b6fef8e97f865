import numpy as np
import pytest
from optimality import kernel_matrix, kkt_gap
from sklearn import svm
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

import margrave
from margrave import SVC


def data(model, rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 6))
    s = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=rows) / 3
    return X, np.digitize(s, [-0.5, 0.5]) if is_classifier(model) else s


@pytest.mark.parametrize("rows", [300, 3000])
@pytest.mark.parametrize("change", ["tol", "penalty", "more rows", "fewer rows"])
def test_reaches_the_same_optimum_in_fewer_steps(machine, rows, change, values):
    model = machine(warm_start=True, tol=1e-2 if change == "tol" else 1e-3)
    X, y = data(model, rows)
    first = slice(rows * 49 // 50 if change == "more rows" else None)
    second = slice(rows // 50 if change == "fewer rows" else 0, None)
    model.fit(X[first], y[first]).set_params(tol=1e-3)
    if change == "penalty":
        model.set_params(**{"C": 1.02} if hasattr(model, "C") else {"nu": 0.51})
    cold = machine(**model.get_params()).fit(X[second], y[second])
    model.fit(X[second], y[second])
    assert kkt_gap(model, X[second], y[second])[0] <= 1e-3
    np.testing.assert_allclose(values(model, X), values(cold, X), atol=1e-2)
    assert np.sum(model.n_iter_) < np.sum(cold.n_iter_)


def test_unrelated_data_is_no_obstacle(machine, toy):
    model = machine(warm_start=True)
    model.fit(*data(model, 200))
    for X in (toy.X, toy.X + 1):
        y = toy.y if is_classifier(model) else toy.s
        assert kkt_gap(model.fit(X, y), X, y)[0] <= 1e-3


def test_a_precomputed_kernel_resumes_by_position(toy):
    K = kernel_matrix(toy.X, toy.X, "rbf", 0.3)
    model = SVC(kernel="precomputed", warm_start=True).fit(K, toy.y3)
    assert not model.fit(K, toy.y3).n_iter_.any()


def test_a_fit_cut_short_has_an_honest_gap_and_resumes(machine, values):
    model = machine(max_time=1e-9, warm_start=True, tol=1e-5)
    X, y = data(model, 5000)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.fit(X, y)
    assert model.kkt_gap_ > 1e-5
    if machine.__name__ in ("SVC", "OneClassSVM"):
        assert model.kkt_gap_ == pytest.approx(kkt_gap(model, X, y)[0], rel=1e-9)
    model.set_params(max_time=None).fit(X, y)
    np.testing.assert_allclose(values(model, X), values(machine(tol=1e-5).fit(X, y), X), atol=1e-3)


@pytest.mark.parametrize("rows", [100, 400, 600])
@pytest.mark.parametrize("seed", range(4))
def test_with_no_free_variable_the_intercept_is_libsvms(rows, seed):
    """Rounding may leave a coefficient just off its bound, which must not pin the intercept."""
    y = np.arange(rows) % 2
    X = np.random.default_rng(seed).normal(size=(rows, 3)) + y[:, None]
    for kind, target, change in ("SVC", y, {"C": 1e-3}), ("SVR", X[:, 0] ** 2, {"epsilon": 20}):
        model = getattr(margrave, kind)(warm_start=True).fit(X, target)
        model.set_params(**change).fit(X, target)
        expected = getattr(svm, kind)(**change).fit(X, target).intercept_
        np.testing.assert_allclose(model.intercept_, expected, atol=1e-3)
