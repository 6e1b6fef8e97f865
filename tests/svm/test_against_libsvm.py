"""The same answers as LIBSVM, which scikit-learn's classes wrap."""

import numpy as np
import pytest
from optimality import dense, dual_objectives, kernel_matrix, kkt_gap
from scipy import sparse
from shared_data import shared_file
from sklearn import svm
from sklearn.datasets import load_svmlight_file, make_classification

from margrave import SVC, NuSVC

KERNELS = {
    "linear": {},
    "poly": {"gamma": 0.1, "coef0": 1.0},
    "rbf": {"gamma": 0.1},
    "sigmoid": {"gamma": 0.002, "coef0": -0.5},  # convex on these rows, as a test below shows
}


def rows(count=120, width=150, density=0.2):
    """Wider than tall, so that every kernel has one optimum."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * count, width)) * (rng.random((2 * count, width)) < density)
    s = X[:count, :20].sum(axis=1) / 2 + 0.3 * rng.normal(size=count)
    return X[:count], s, X[count:], rng.uniform(0.5, 3, count)


def test_the_sigmoid_problem_is_convex():
    X = rows()[0]
    centring = np.eye(len(X)) - 1 / len(X)
    K = kernel_matrix(X, X, "sigmoid", **KERNELS["sigmoid"])
    assert np.linalg.eigvalsh(centring @ K @ centring)[0] > -1e-12


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("weighted", [False, True])
def test_objective_and_values(machine, kernel, container, weighted, values):
    X, s, T, weights = rows()
    y = np.digitize(s, [-0.6, 0, 0.6]) if machine in (SVC, NuSVC) else s
    params = {"kernel": kernel, "tol": 1e-9, **KERNELS[kernel]}
    if machine is SVC and weighted:
        params["class_weight"] = {0: 2.0, 2: 0.3}
    ours, theirs = (
        kind(**params).fit(container(X), y, sample_weight=weights if weighted else None)
        for kind in (machine, getattr(svm, machine.__name__))
    )
    objectives = [dual_objectives(model, X, y, params.get("gamma")) for model in (ours, theirs)]
    np.testing.assert_allclose(*objectives, rtol=2e-5)  # LIBSVM stores its kernel in float32
    np.testing.assert_allclose(values(ours, container(T)), values(theirs, container(T)), atol=1e-4)
    np.testing.assert_array_equal(ours.support_, theirs.support_)
    sizes = theirs.n_support_ if machine in (SVC, NuSVC) else [len(theirs.support_)]
    np.testing.assert_array_equal(ours.n_support_, sizes)
    assert type(ours.dual_coef_) is type(ours.support_vectors_) is type(container(X))
    if kernel == "linear":
        np.testing.assert_allclose(dense(ours.coef_), dense(theirs.coef_), atol=1e-5)
        np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_past_one_block(machine, kernel, values):
    X, y = make_classification(3500, 8, n_informative=5, flip_y=0.05, random_state=0)
    X = X + 3 * (machine.__name__ == "OneClassSVM")  # a plane needs the origin outside the data
    y = y if machine in (SVC, NuSVC) else y + X[:, 0]
    params = {"kernel": kernel, "gamma": 0.05, "degree": 2, "coef0": 1, "tol": 1e-5}
    params |= {"nu": 0.7} if machine is NuSVC else {}
    ours, theirs = (kind(**params).fit(X, y) for kind in (machine, getattr(svm, machine.__name__)))
    assert kkt_gap(ours, X, y)[0] <= 1e-5
    expected = values(theirs, X)
    np.testing.assert_allclose(values(ours, X), expected, atol=2e-3 + 1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("classes", [2, 7])
@pytest.mark.parametrize("break_ties", [False, True])
def test_votes_and_scores_with_text_labels(classes, break_ties):
    rng = np.random.default_rng(0)
    X, T = rng.normal(size=(400, 3)), rng.normal(size=(2000, 3))
    y = np.array(list("gfedcba"))[rng.integers(0, classes, 400)]  # noise, so many votes tie
    params = {"tol": 1e-9, "break_ties": break_ties, "class_weight": "balanced"}
    ours, theirs = SVC(**params).fit(X, y), svm.SVC(**params).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(T), theirs.decision_function(T), atol=1e-5)
    np.testing.assert_array_equal(ours.predict(T), theirs.predict(T))
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-3)


@pytest.mark.parametrize("cache_size", [200, 0.01])
def test_precomputed_and_callable_kernels(machine, toy, values, cache_size):
    def rbf(A, B):
        return kernel_matrix(A, B, "rbf", 0.3)

    y, T, params = toy.target(machine()), toy.X[:50] + 0.1, {"tol": 1e-8, "cache_size": cache_size}
    expected = values(getattr(svm, machine.__name__)(gamma=0.3, tol=1e-8).fit(toy.X, y), T)
    precomputed = machine(kernel="precomputed", **params).fit(rbf(toy.X, toy.X), y)
    called = machine(kernel=rbf, **params).fit(toy.X, y)
    for model, rows in ((precomputed, rbf(T, toy.X)), (called, T)):
        np.testing.assert_allclose(values(model, rows), expected, atol=1e-5)
        np.testing.assert_allclose(
            values(model.to_sklearn(), rows), values(model, rows), atol=1e-10
        )


def test_a_real_data_set():
    X, y = load_svmlight_file(str(shared_file("raw/svmguide1")))
    X = X.toarray() / 100
    ours, theirs = SVC(C=2, gamma=2).fit(X, y), svm.SVC(C=2, gamma=2).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=3e-3)
