"""Problems big enough for stored columns, overlapped rounds and a sampled certificate."""

import sys
from unittest.mock import Mock

import numpy as np
import pytest
from optimality import kkt_gap
from scipy import sparse
from sklearn import svm

import margrave
from margrave import SVC, SVR
from margrave.kernels.cached import Cached
from margrave.solver import descent


def wide_rows(rng):
    """Nearly all support vectors, far from each other but for one tight cluster."""
    X = rng.normal(size=(3200, 300))
    X[:60] = X[0] + X[:60] / 20
    return X, X[:, 0] + rng.normal(size=3200)


def text(rng):
    X = sparse.csr_array(rng.random((3200, 600)) < 12 / np.arange(1, 601), dtype=float)
    return X, X @ rng.normal(size=600)


def low_dimensional(rng, rows=5000):
    X = rng.normal(size=(rows, 6))
    return X, np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(size=rows) / 3


@pytest.mark.parametrize(
    ("make", "params"),
    [
        (wide_rows, {}),
        (wide_rows, {"cache_size": 15}),
        (text, {}),
        (low_dimensional, {"gamma": 1}),
    ],
)
def test_the_reported_gap_is_the_true_one(machine, make, params):
    X, s = make(np.random.default_rng(0))
    y = s if "SVR" in machine.__name__ else s > np.median(s)
    model = machine(**params).fit(X, y)
    gap, _ = kkt_gap(model, X, y)
    assert gap <= model.kkt_gap_ + 1e-9 <= model.tol
    assert model.kkt_gap_ == pytest.approx(gap, abs=1e-9) or machine.__name__.startswith("Nu")


def test_overlapped_rounds_reach_the_optimum_on_any_threads(monkeypatch):
    overlapped = Mock(wraps=descent.both)
    monkeypatch.setattr(descent, "both", overlapped)
    X, s = low_dimensional(np.random.default_rng(0), 15_000)
    one, many = (SVR(gamma=1, n_jobs=n).fit(X, s) for n in (1, 5))
    assert overlapped.call_count > 20
    np.testing.assert_array_equal(one.dual_coef_, many.dual_coef_)
    theirs = svm.SVR(gamma=1, cache_size=1000).fit(X, s)
    np.testing.assert_allclose(one.predict(X[:500]), theirs.predict(X[:500]), atol=3e-3)


@pytest.mark.parametrize("make", [wide_rows, text, low_dimensional])
@pytest.mark.parametrize("classes", [2, 4])
def test_the_model_does_not_depend_on_the_threads(make, classes):
    X, s = make(np.random.default_rng(0))
    y = s.argsort().argsort() * classes // len(s)
    one, many = (SVC(C=10, cache_size=15, n_jobs=n).fit(X, y) for n in (1, 5))
    np.testing.assert_array_equal(one.support_, many.support_)
    np.testing.assert_array_equal(one.intercept_, many.intercept_)


def test_calibration_folds_share_the_cache(monkeypatch):
    caches = Mock(wraps=Cached)
    monkeypatch.setattr(sys.modules["margrave.solver.solve"], "Cached", caches)
    X, s = wide_rows(np.random.default_rng(0))
    SVC(probability=True, cache_size=10).fit(X, s > 0)
    whole, *folds = (call.args[2] / 2**20 for call in caches.call_args_list)
    assert whole == 10 == pytest.approx(sum(folds))


@pytest.mark.parametrize("cache_size", [200, 20])
@pytest.mark.parametrize("kind", ["SVC", "SVR"])
def test_a_wide_linear_fit_is_libsvms_whether_or_not_its_matrix_fits(kind, cache_size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2700, 600)) / 25
    s = X @ rng.normal(size=600) + rng.normal(size=2700)
    y, params = s if kind == "SVR" else s > 0, {"kernel": "linear", "C": 0.3}
    ours = getattr(margrave, kind)(**params, cache_size=cache_size).fit(X, y)
    theirs = getattr(svm, kind)(**params).fit(X, y)
    assert kkt_gap(ours, X, y)[0] <= ours.kkt_gap_ + 1e-9 <= ours.tol
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=2e-3)


def test_regression_computes_a_rows_values_once_for_both_its_variables(monkeypatch):
    products = Mock(wraps=descent.multiply)
    monkeypatch.setattr(descent, "multiply", products)
    SVR(gamma=1).fit(*low_dimensional(np.random.default_rng(0)))
    asked = [call.args[1] for call in products.call_args_list]
    assert max(map(len, asked)) > 4000
    assert all(len(rows) == len(np.unique(rows)) for rows in asked)


@pytest.mark.parametrize(("cache_size", "at_once"), [(20, 4), (40, 2), (100, 6)])
def test_class_pairs_share_the_cache(monkeypatch, cache_size, at_once):
    """A pair's whole matrix takes 16 MB."""
    solver = sys.modules["margrave.solver.solve"]
    monkeypatch.setattr(solver, "Cached", caches := Mock(wraps=Cached))
    monkeypatch.setattr(solver, "side_by_side", spread := Mock(wraps=solver.side_by_side))
    X = np.random.default_rng(0).normal(size=(4096, 300))
    SVC(cache_size=cache_size).fit(X, np.arange(4096) % 4)
    assert spread.call_args.args[2] == at_once
    shares = [call.args[2] / 2**20 for call in caches.call_args_list]
    assert shares == pytest.approx([cache_size / at_once] * 6)
