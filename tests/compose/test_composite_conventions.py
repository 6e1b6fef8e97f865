"""What ReducedSVC and LocalSVC both promise, on plain and on awkward input."""

import _thread
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import margrave
from margrave import SVC, LocalSVC, ReducedSVC
from margrave.reduce import CURE, DensityEdges
from margrave.runtime.crew import Crew

r = np.random.default_rng(0)
X = r.normal(size=(300, 4))
s = X[:, 0] + X[:, 1] + 0.5 * r.normal(size=300)
y, y3 = s > 0, np.digitize(s, [-0.7, 0.7])

MODELS = {
    "edges": ReducedSVC(),
    "unrefined": ReducedSVC(CURE(), refine=0),
    "exact": ReducedSVC(DensityEdges(), refine="exact"),
    "cells": LocalSVC(cell_size=100),
}


@pytest.fixture(params=MODELS)
def make(request):
    return lambda **params: clone(MODELS[request.param]).set_params(estimator=SVC(**params))


@parametrize_with_checks([ReducedSVC(), LocalSVC()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_large_offsets_change_nothing(make, kernel):
    model = make(kernel=kernel, gamma=0.25, tol=1e-6)
    single = (X + 1e4).astype(np.float32)
    for moved, offset in (X + np.array([0, 0, 0, 1.7e9]), [0, 0, 0, 1.7e9]), (single, 1e4):
        plain = moved.astype(float) - offset
        expected = clone(model).fit(plain, y).predict(plain)
        np.testing.assert_array_equal(model.fit(moved, y).predict(moved), expected)


@pytest.mark.parametrize(("scale", "C"), [([1, 1, 1, 1e5], 1), (1e3, 1), (1, 1e7)])
def test_bad_conditioning_is_solved(make, scale, C):
    assert make(kernel="linear", C=C).fit(X * scale, y).score(X * scale, y) > 0.85


def test_no_finite_optimum_is_an_error(make):
    with pytest.raises(ValueError, match="C=inf"):
        make(kernel="linear", C=np.inf).fit(X, np.arange(300) % 2)


@pytest.mark.parametrize("params", [{"tol": 1e-17}, {"max_iter": 30}])
def test_stopping_short_warns_and_leaves_a_usable_model(make, params):
    with pytest.warns(ConvergenceWarning):
        assert make(**params).fit(X, y).score(X, y) > 0.75


def test_a_column_that_swamps_gamma_is_named(make):
    frame = pd.DataFrame(X + np.array([0, 0, 0, 1.7e9]), columns=["a", "b", "c", "time"])
    with pytest.warns(UserWarning, match="'time'"):
        make().fit(frame, y)


@pytest.mark.parametrize("gamma", ["scale", 1])
def test_overflow_is_named(make, gamma):
    with pytest.raises(ValueError, match="overflow"):
        make(gamma=gamma).fit(X * 1e160, y)


def test_rows_of_zero_weight_are_as_if_absent(make):
    is_present = (y3 != 1) & (np.arange(300) % 4 > 0)
    model, expected = make().fit(X, y3, is_present), make().fit(X[is_present], y3[is_present])
    assert model.classes_.tolist() == [0, 2]
    np.testing.assert_allclose(model.decision_function(X), expected.decision_function(X))


def test_whole_weights_are_as_if_repeated(make):
    weights = 1 + 2 * (np.arange(300) % 3 == 0)
    # Copies hand on their coefficients to the last bit but one, so the two agree only to tol.
    copies, model = np.repeat(np.arange(300), weights), make(class_weight="balanced", tol=1e-10)
    expected = clone(model).fit(X[copies], y3[copies]).decision_function(X)
    np.testing.assert_allclose(model.fit(X, y3, weights).decision_function(X), expected)


@pytest.mark.parametrize("weight", [np.nan, -1])
def test_bad_weights_are_refused(make, weight):
    with pytest.raises(ValueError, match="sample_weight"):
        make().fit(X, y, np.append(np.ones(299), weight))


def test_untidy_sparse_input_equals_dense(make):
    halves, features = np.tile(X[:, ::-1] / 2, 2).ravel(), np.tile([3, 2, 1, 0], 600)
    untidy = sparse.csr_array((halves, features, np.arange(301) * 8), shape=X.shape)
    expected = make(tol=1e-9).fit(X, y3).decision_function(untidy)
    found = make(tol=1e-9).fit(untidy, y3).decision_function(X)
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_probabilities_agree_with_predictions(make):
    assert not hasattr(make(), "predict_proba")
    model = make(probability=True).fit(X, y3)
    np.testing.assert_array_equal(model.predict_log_proba(X).argmax(axis=1), model.predict(X))


def test_a_callable_kernel_works_and_a_precomputed_one_is_refused(make):
    expected = make(kernel="linear").fit(X, y).predict(X)
    assert make(kernel=lambda A, B: A @ B.T).fit(X, y).score(X, expected) > 0.99
    with pytest.raises(ValueError, match="precomputed"):
        make(kernel="precomputed").fit(X @ X.T, y)


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_a_saved_model_gives_identical_values(make, container, tmp_path):
    model = make(class_weight="balanced").fit(container(X), np.array(["a", "b", "c"])[y3])
    margrave.save(model, tmp_path / "model")
    loaded = margrave.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))


def test_threads_change_nothing(make):
    big = np.random.default_rng(1).normal(size=(6000, 3))
    one, three = (make(n_jobs=n).fit(big, big[:, 0] > big[:, 1] ** 2) for n in (1, 3))
    np.testing.assert_array_equal(one.decision_function(big), three.decision_function(big))


def test_ctrl_c_leaves_no_thread_and_no_half_fitted_model(make, monkeypatch):
    run, once = Crew.run, iter([_thread.interrupt_main])
    monkeypatch.setattr(Crew, "run", lambda *args: (next(once, int)(), run(*args))[1])
    big, model = np.random.default_rng(1).normal(size=(20_000, 30)), make(n_jobs=2)
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        model.fit(big, big[:, 0] > 0)
    assert threading.active_count() == threads
    assert not hasattr(model, "classes_")


def test_probabilities_that_were_not_fitted_are_not_offered(make, tmp_path):
    model = make().fit(X, y).set_params(estimator__probability=True)
    margrave.save(model, tmp_path / "model")
    for each in model, margrave.load(tmp_path / "model"):
        assert not hasattr(each, "predict_proba") and not hasattr(each, "predict_log_proba")
    assert model.fit(X, y).predict_proba(X).sum(axis=1) == pytest.approx(1)
