"""Each method against its plain formula, solved by somebody else's solver."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import LinearSVC

from margrave import GEPSVM, IGEPSVM, RSVM, LagrangianSVM, ProximalSVM, TwinSVM

FAR = 1e6  # a plane whose normal is zero at the optimum lies at no definite distance
PLAIN = {"whiten": False, "calibrate": False}


class Case:
    """Weighted rows, and the matrix E of the formulas."""

    def __init__(self, kernel, classes, rows=120, landmarks=25):
        random = np.random.default_rng(classes)
        self.X = random.normal(size=(rows, 5)) + 0.5
        score = self.X[:, 0] * self.X[:, 1] + self.X[:, 2] + 0.3 * random.normal(size=rows)
        self.y = np.digitize(score, np.quantile(score, [0.3, 0.7][: classes - 1]))
        self.w, self.classes = random.uniform(0.5, 2, rows), range(classes)
        L = random.normal(size=(landmarks, 5))
        self.params = {"kernel": kernel, "gamma": 0.3, "coef0": 1.0, "landmarks": L}
        settings = {"filter_params": True, "gamma": 0.3, "coef0": 1.0}
        phi, self.K = self.X, np.eye(5)
        if kernel != "linear":
            phi, self.K = (pairwise_kernels(A, L, kernel, **settings) for A in (self.X, L))
        self.E = np.column_stack([phi, np.ones(rows)])

    def grams(self, k):
        weighted = self.E.T * self.w
        return (weighted * (self.y == k)) @ self.E, (weighted * (self.y != k)) @ self.E

    def targets(self):
        positives = [1] if len(self.classes) == 2 else self.classes
        return [np.where(self.y == k, 1, -1) for k in positives]

    def fit(self, method, *args, **params):
        return method(*args, **self.params, **params).fit(self.X, self.y, self.w)

    def check_distances(self, model, planes, atol=1e-7):
        d = np.abs(self.E @ np.transpose(planes)).clip(max=FAR)
        expected = d[:, 0] - d[:, 1] if len(planes) == 2 else -d
        found = model.decision_function(self.X).clip(-FAR)
        assert_allclose(found, expected, atol=atol * d[d < FAR].max())

    def check_values(self, model, planes, atol=1e-7):
        expected = (self.E @ np.transpose(planes)).squeeze()
        assert_allclose(model.decision_function(self.X), expected, atol=atol)


@pytest.fixture(params=[(k, c) for k in ("linear", "rbf", "poly") for c in (2, 3)], ids=str)
def case(request):
    return Case(*request.param)


@pytest.mark.parametrize("balance", [False, True])
@pytest.mark.parametrize("nu", [0.01, 0.5])
def test_igepsvm_is_the_least_eigenvector(case, nu, balance):
    planes = []
    for G, H in map(case.grams, case.classes):
        M = G / G[-1, -1] - nu * H / H[-1, -1] if balance else G - nu * H
        planes.append(np.linalg.eigh(M)[1][:, 0])
    case.check_distances(case.fit(IGEPSVM, nu, balance=balance, **PLAIN), planes)


def test_whitening_measures_a_plane_in_the_kernels_space(case):
    if case.params["kernel"] == "linear":
        mean = np.average(case.X, 0, case.w)
        variances = np.average((case.X - mean) ** 2, 0, case.w)
        norm = np.diag([*5 * variances, 0]) + np.outer([*mean, 1], [*mean, 1])
    else:
        norm = linalg.block_diag(case.K, 1)
    planes = [linalg.eigh(G - 0.2 * H, norm)[1][:, 0] for G, H in map(case.grams, case.classes)]
    case.check_distances(case.fit(IGEPSVM, 0.2, balance=False, calibrate=False), planes)


def gepsvm_planes(case, delta):
    for G, H in map(case.grams, case.classes):
        values, vectors = linalg.eig(G + delta * np.eye(len(G)), H)
        z = vectors[:, np.abs(values).argmin()].real
        yield z / np.linalg.norm(z[:-1])


def test_gepsvm_is_the_least_generalized_eigenvector(case):
    case.check_distances(case.fit(GEPSVM, 0.1, **PLAIN), list(gepsvm_planes(case, 0.1)))


def test_gepsvm_with_more_landmarks_than_rows():
    case = Case("rbf", 3, landmarks=160)
    case.check_distances(case.fit(GEPSVM, 0.1, **PLAIN), list(gepsvm_planes(case, 0.1)))


def twin_planes(case, C, epsilon):
    for k in case.classes:
        G, F = case.grams(k)[0] + epsilon * np.eye(case.E.shape[1]), case.E[case.y != k]
        eye, bounds = np.eye(len(F)), C * case.w[case.y != k]
        problem = (
            F @ np.linalg.solve(G, F.T),
            -np.ones(len(F)),
            np.r_[-eye, eye],
            np.r_[0 * bounds, bounds],
        )
        options = {"show_progress": False, "abstol": 1e-11, "reltol": 1e-11}
        cvxopt = pytest.importorskip("cvxopt")
        a = np.ravel(cvxopt.solvers.qp(*map(cvxopt.matrix, problem), options=options)["x"])
        z = np.linalg.solve(G, F.T @ a)
        yield z / np.sqrt(z[:-1] @ case.K @ z[:-1])


@pytest.mark.parametrize("C", [0.01, 1])
def test_twin_svm_solves_its_quadratic_programs(case, C):
    model = case.fit(TwinSVM, C, epsilon=0.1, tol=1e-11, **PLAIN)
    case.check_distances(model, list(twin_planes(case, C, 0.1)), 1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_twin_svm_with_more_landmarks_than_rows(classes):
    case = Case("rbf", classes, landmarks=130)
    model = case.fit(TwinSVM, 0.5, epsilon=0.1, tol=1e-12, **PLAIN)
    case.check_distances(model, list(twin_planes(case, 0.5, 0.1)), 1e-5)


def test_twin_svm_reaches_the_same_optimum_by_small_working_sets(monkeypatch):
    monkeypatch.setattr("margrave.planes.sor._WORKING_VALUES", 1)
    case = Case("linear", 2, rows=300)
    model = case.fit(TwinSVM, 0.5, epsilon=0.1, tol=1e-11, **PLAIN)
    case.check_distances(model, list(twin_planes(case, 0.5, 0.1)), 1e-5)


def test_proximal_svm_is_ridge_regression(case):
    ridge = Ridge(1 / 5, fit_intercept=False)
    planes = [ridge.fit(case.E, target, case.w).coef_ for target in case.targets()]
    case.check_values(case.fit(ProximalSVM, 5, center=False), planes)


@pytest.mark.parametrize("method", [LagrangianSVM, RSVM])
def test_squared_hinge_agrees_with_liblinear(case, method):
    peer = LinearSVC(C=5 / 2, fit_intercept=False, dual=False, tol=1e-12)
    planes = [peer.fit(case.E, target, case.w).coef_[0] for target in case.targets()]
    case.check_values(case.fit(method, 5, center=False, tol=1e-14), planes, 1e-4)


@pytest.mark.parametrize("method", [LagrangianSVM, RSVM])
def test_squared_hinge_with_fewer_losses_than_unknowns(method):
    case = Case("rbf", 2, rows=600, landmarks=100)
    case.y = (case.X[:, 0] > 1.5).astype(int)
    model = case.fit(method, 1e4, tol=1e-14)
    z, N = np.r_[model.dual_coef_[0], model.intercept_], case.targets()[0][:, None] * case.E
    slack = (1 - N @ z).clip(0)
    assert np.count_nonzero(slack) < len(z)
    assert_allclose(z, 1e4 * (case.w * slack) @ N, atol=1e-5)  # the gradient vanishes


@pytest.mark.parametrize("method", [ProximalSVM, LagrangianSVM, RSVM])
def test_center_is_the_same_as_subtracting_the_mean(method):
    case = Case("linear", 3)
    X = case.X - np.average(case.X, 0, case.w)
    by_hand = method(0.01, kernel="linear", center=False).fit(X, case.y, case.w)
    assert_allclose(case.fit(method, 0.01).decision_function(case.X), by_hand.decision_function(X))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    method=st.sampled_from([LagrangianSVM, RSVM]),
    rows=st.integers(4, 300),
    columns=st.integers(1, 30),
    log_C=st.floats(-3, 5),
    log_scale=st.floats(-2, 2),
    noise=st.sampled_from([0, 0.3, 3]),
)
def test_reported_gap_is_honest(method, rows, columns, log_C, log_scale, noise):
    random, C = np.random.default_rng(rows), 10**log_C
    X = random.normal(size=(rows, columns))
    score = X[:, 0] + noise * random.normal(size=rows)
    X, y = X * 10**log_scale, np.where(score > np.median(score), 1, -1)
    model = method(C, kernel="linear", center=False).fit(X, y)
    z, N = np.r_[model.coef_[0], model.intercept_], y[:, None] * np.c_[X, np.ones(rows)]
    slack = (1 - N @ z).clip(0)
    gradient, hessian = z - C * slack @ N, np.eye(len(z)) + C * N[slack > 0].T @ N[slack > 0]
    decrement = gradient @ np.linalg.solve(hessian, gradient) / (z @ z + C * slack @ slack)
    assert model.gap_ <= model.tol
    assert decrement == pytest.approx(model.gap_, abs=1e-8)


def test_paper_form_ignores_the_plane_that_a_constant_column_allows():
    X, y = load_iris(return_X_y=True)
    model = IGEPSVM(2**-10, kernel="linear", balance=False, **PLAIN)
    E = np.c_[X, np.ones((150, 2))]
    basis = linalg.orth(E.T)
    distances = []
    for k in range(3):
        M = E[y == k].T @ E[y == k] - 2**-10 * E[y != k].T @ E[y != k]
        distances.append(np.abs(E @ basis @ np.linalg.eigh(basis.T @ M @ basis)[1][:, 0]))
    assert_allclose(-model.fit(E[:, :-1], y).decision_function(E[:, :-1]).T, distances, atol=1e-8)


@pytest.mark.parametrize("center", [False, True])
def test_wide_linear_data_gives_the_model_of_the_features_themselves(center):
    X = np.random.default_rng(0).normal(size=(40, 2500)) + 1
    y = np.where(X[:, :50].sum(axis=1) > 50, 1, -1)
    model = ProximalSVM(0.001, kernel="linear", center=center).fit(X, y)
    mean = X.mean(axis=0) * center
    z = Ridge(1000, fit_intercept=False).fit(np.c_[X - mean, np.ones(40)], y).coef_
    assert model.landmarks_.shape == X.shape
    assert_allclose(model.coef_[0], z[:-1], atol=1e-10)
    assert_allclose(model.intercept_[0], z[-1] - mean @ z[:-1], atol=1e-9)
