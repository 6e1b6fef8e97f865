"""Awkward inputs, under default settings."""

import _thread
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from margrave import GEPSVM, IGEPSVM, RSVM, LagrangianSVM, ProximalSVM, TwinSVM
from margrave.planes.features import FeatureMap

ITERATIVE = [TwinSVM, LagrangianSVM, RSVM]
METHODS = [IGEPSVM, GEPSVM, ProximalSVM, *ITERATIVE]

pytestmark = pytest.mark.filterwarnings("error")

r = np.random.default_rng(0)
X = r.normal(size=(300, 4))
s = X[:, 0] + X[:, 1] + 0.5 * r.normal(size=300)
y, y3 = s > 0, np.digitize(s, [-0.7, 0.7])


@pytest.fixture(params=METHODS)
def method(request):
    return request.param


@pytest.fixture(params=["linear", "rbf"])
def model(request, method):
    return method(kernel=request.param, n_landmarks=60)


def decisions(model, X, y, weights=None, at=None):
    return model.fit(X, y, weights).decision_function(X if at is None else at)


@pytest.mark.parametrize("scale", [[1, 1, 1, 1e5], 1e3, 1e-6])
def test_badly_scaled_columns(method, scale):
    assert method(kernel="linear").fit(X * scale, y).score(X * scale, y) > 0.87


@pytest.mark.parametrize("method", [ProximalSVM, *ITERATIVE])
def test_huge_and_infinite_C(method):
    model = method(1e7, kernel="linear").fit(X, y)
    assert getattr(model, "gap_", 0) <= getattr(model, "tol", 0)
    assert model.score(X, y) > 0.85
    with pytest.raises(ValueError, match="'C' parameter"):
        method(np.inf).fit(X, y)


def test_huge_kernel_values(method):
    with pytest.warns(ConvergenceWarning, match="Scale the features"):
        method(kernel="poly", n_landmarks=60).fit(X + 100, y)
    with pytest.warns(ConvergenceWarning, match="Scale the features"):
        method(kernel="poly", degree=2, gamma="auto").fit([[1, 99999], [2, 99999]], [0, 1])
    assert method(kernel="poly", coef0=1, n_landmarks=60).fit(X, y).score(X, y) > 0.87


@pytest.mark.parametrize("method", ITERATIVE)
def test_unreachable_tolerance_stops_and_warns(method):
    with pytest.warns(ConvergenceWarning, match="stalled"):
        model = method(tol=1e-300, n_landmarks=60).fit(X, y3)
    assert model.gap_ < 1e-12


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_offset_changes_nothing(method, kernel):
    model = method(kernel=kernel, gamma=0.25)
    single = (X + 1e4).astype(np.float32)
    for shifted, plain in (X + np.array([0, 0, 0, 1.7e9]), X), (single, single - 1e4):
        assert_array_equal(
            model.fit(shifted, y).predict(shifted), model.fit(plain, y).predict(plain)
        )


def test_features_as_passed_warn_of_an_offset():
    with pytest.warns(UserWarning, match="column 3 lies so far from zero"):
        ProximalSVM(kernel="linear", center=False).fit(X + np.array([0, 0, 0, 1.7e9]), y)


def test_a_swamping_column_is_named(method):
    with pytest.warns(UserWarning, match="column 3"):
        method(n_landmarks=20).fit(X + np.array([0, 0, 0, 1.7e9]), y)


def test_a_swamping_column_in_wide_linear_data_warns():
    wide = np.random.default_rng(0).normal(size=(40, 2500))
    wide[:, 0] *= 1e9
    with pytest.warns(UserWarning, match="dwarf the rest"):
        ProximalSVM(kernel="linear").fit(wide, y[:40])


@pytest.mark.parametrize(("scale", "cause"), [(1e160, "overflow"), (1e-170, "underflow")])
def test_overflow_is_named(model, scale, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(X * scale, y)


def test_zero_weights_are_absent_rows(model):
    for kept in np.arange(300) % 3 > 0, y3 != 1:
        weighted = decisions(model, X, y3, kept * 1.0)
        assert_array_equal(model.classes_, np.unique(y3[kept]))
        assert_array_equal(weighted, decisions(model, X[kept], y3[kept], at=X))


def test_whole_number_weights_are_repeated_rows(model):
    counts = np.where(np.arange(300) % 4, 1, 3)
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(300), counts))
    repeated = decisions(model, X[rows], y3[rows], at=X)
    assert_allclose(decisions(model, X, y3, counts), repeated, atol=1e-6 * np.abs(repeated).max())


def test_class_weights_are_sample_weights(model):
    weighted = decisions(model, X, y3, np.array([1, 4, 1])[y3])
    gamma = model.gamma_ or "scale"
    by_class = decisions(model.set_params(class_weight={1: 4}, gamma=gamma), X, y3)
    assert_allclose(by_class, weighted, atol=1e-6 * np.abs(weighted).max())


@pytest.mark.parametrize("bad", [np.nan, -1])
def test_bad_weights_are_refused(method, bad):
    with pytest.raises(ValueError, match="sample_weight"):
        method().fit(X, y, np.r_[bad, np.ones(299)])


def test_sparse_forms(model):
    dense = X * (np.abs(X) > 0.5)
    tidy = sparse.csr_array(dense)
    backwards = np.concatenate([np.arange(*tidy.indptr[i : i + 2])[::-1] for i in range(300)])
    halves = np.repeat(tidy.data[backwards] / 2, 2), np.repeat(tidy.indices[backwards], 2)
    messy = sparse.csr_array((*halves, 2 * tidy.indptr), shape=dense.shape)
    messy.indices, messy.indptr = messy.indices.astype(np.int64), messy.indptr.astype(np.int64)
    before = messy.indices.copy()
    expected = decisions(model, dense, y3)
    assert_allclose(model.decision_function(messy), expected, atol=1e-12)
    assert_allclose(decisions(model, messy, y3, at=dense), expected, atol=1e-9)
    assert_array_equal(messy.indices, before)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_sparse_data_too_wide_to_densify(method, kernel):
    rows = np.arange(2000)  # 16 GB if dense
    columns = np.c_[rows % 2, 2 + rows * 499].ravel()
    wide = sparse.csr_array((np.ones(4000), columns, np.arange(2001) * 2), shape=(2000, 10**6))
    model = method(kernel=kernel, n_landmarks=20).fit(wide, rows % 2)
    assert sparse.issparse(model.landmarks_)
    assert model.score(wide, rows % 2) == 1


@pytest.mark.parametrize("method", ITERATIVE)
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}])
def test_an_early_stop_warns_and_leaves_a_usable_model(method, limit):
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = method(tol=1e-12, n_landmarks=60, **limit).fit(X, y)
    assert model.n_iter_ <= 1
    assert model.gap_ > model.tol
    assert model.score(X, y) > 0.85


def test_dependent_columns(model):
    one_hot = np.eye(3)[np.arange(300) % 3]
    padded = np.c_[X, np.full(300, 7.0), X[:, :2], one_hot]
    assert model.set_params(gamma=0.1).fit(padded, y).score(padded, y) > 0.86


def test_nothing_but_constant_columns(model):
    assert np.isfinite(decisions(model, np.ones((30, 3)), y3[:30])).all()
    assert model.fit(np.ones((30, 3)), np.arange(30) > 9).predict([[1, 1, 1]])


@pytest.mark.parametrize("columns", [100, 3000])
def test_more_columns_than_rows(model, columns):
    labels = np.arange(140) % 2
    wide = np.random.default_rng(0).normal(size=(140, columns)) + labels[:, None]
    assert model.fit(wide[:40], labels[:40]).score(wide[40:], labels[40:]) > 0.9


def test_a_one_row_class(model):
    rows, labels = np.r_[X, [[6, -6, 6, 6]]], np.r_[y, 2]
    assert model.fit(rows, labels).score(X, y) > 0.85
    assert np.isfinite(model.decision_function(rows)).all()
    assert model.set_params(class_weight="balanced").fit(rows, labels).predict(rows[-1:]) == 2


def test_a_class_a_hundred_times_rarer(model):
    labels = np.arange(6060) % 101 == 0
    rows = np.random.default_rng(0).normal(size=(6060, 4)) + 5 * labels[:, None]
    predicted = model.fit(rows[:3030], labels[:3030]).predict(rows[3030:])
    assert predicted[labels[3030:]].mean() > 0.8
    assert predicted[~labels[3030:]].mean() < 0.01


@pytest.mark.parametrize("method", [IGEPSVM, GEPSVM])
def test_crossed_lines(method):
    t, slopes = np.linspace(-1, 1, 400), np.resize([1, -1], 400)
    crossed = np.c_[t, slopes * t] + 0.005 * np.random.default_rng(0).normal(size=(400, 2))
    assert method(kernel="linear").fit(crossed, slopes).score(crossed, slopes) > 0.98
    assert RSVM(kernel="linear").fit(crossed, slopes).score(crossed, slopes) < 0.76


@pytest.mark.parametrize("way", ["all", "count", "array"])
def test_a_request_too_large_for_memory_is_refused_with_its_size(way):
    rows = np.random.default_rng(0).random((10**6, 2))
    request = {
        "all": {"n_landmarks": "all"},
        "count": {"n_landmarks": 10**6},
        "array": {"landmarks": rows},
    }
    with pytest.raises(ValueError, match=r"1,000,000 landmarks and 2 classes need 112,000\.2 GB"):
        IGEPSVM(**request[way]).fit(rows, rows[:, 0] > 0.5)


def test_landmarks_of_the_wrong_width_are_refused():
    with pytest.raises(ValueError, match="landmarks has 3 features, but X has 4"):
        GEPSVM(landmarks=X[:, :3]).fit(X, y)


def test_ctrl_c_abandons_the_pass_and_leaves_nothing_behind(method, monkeypatch):
    block, calls = FeatureMap.block, []

    def interrupted(self, rows):
        calls.append(rows.shape[0])
        if len(calls) == 3:
            _thread.interrupt_main()
            time.sleep(0.05)
        return block(self, rows)

    monkeypatch.setattr(FeatureMap, "block", interrupted)
    rows, model = np.random.default_rng(0).random((300_000, 2)), method(n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        model.fit(rows, rows[:, 0] > 0.5)
    assert sum(calls) < 100_000
    assert not any(thread.name.startswith("margrave") for thread in threading.enumerate())
    with pytest.raises(NotFittedError):
        model.predict(rows[:1])
