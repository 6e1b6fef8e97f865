"""Sums, samples and landmarks do not depend on how the rows are cut up or worked through."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import margrave
from margrave import GEPSVM, IGEPSVM, RSVM, LagrangianSVM, ProximalSVM, TwinSVM
from margrave.planes.calibration import distance_factors
from margrave.planes.sampling import Labelled, draw_landmarks

ONE_PASS = [IGEPSVM, GEPSVM, ProximalSVM]
METHODS = [*ONE_PASS, TwinSVM, LagrangianSVM, RSVM]

r = np.random.default_rng(0)
X = r.normal(size=(14_000, 3)) + 2
y = np.digitize(X[:, 0] * X[:, 1] + r.normal(size=len(X)), [2, 5])
w = r.uniform(0.5, 2, len(X))
FIXED = {"gamma": 0.5, "landmarks": X[:30]}


def streamed(model, chunks):
    for rows in chunks:
        model.partial_fit(X[rows], y[rows], [0, 1, 2], w[rows])
    return model


def assert_same(model, other):
    expected = other.decision_function(X[:200])
    assert_allclose(model.decision_function(X[:200]), expected, atol=1e-7 * np.abs(expected).max())


@pytest.mark.parametrize("method", ONE_PASS)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("parameter", [0.25, "auto"])
def test_chunks_sorted_by_label_equal_one_fit(method, kernel, parameter):
    params = {"kernel": kernel, "class_weight": "balanced", **FIXED}
    chunks = np.split(np.argsort(y), [1, 700, 5000, 5003, 11_000])
    assert_same(
        streamed(method(parameter, **params), chunks), method(parameter, **params).fit(X, y, w)
    )


@pytest.mark.parametrize("method", ONE_PASS)
def test_tiny_first_chunks_do_not_settle_the_landmarks(method):
    model = streamed(method(), np.split(np.arange(200), [1, 2, 50]))
    assert_same(model, method().fit(X[:200], y[:200], w[:200]))


def test_partial_fit_carries_on_from_fit():
    model = IGEPSVM(calibrate=False, **FIXED).fit(X[:500], y[:500], w[:500])
    whole = IGEPSVM(model.nu_, calibrate=False, **FIXED).fit(X, y, w)
    assert_same(streamed(model, [slice(500, None)]), whole)


def test_chunks_may_mix_dense_and_sparse():
    model = streamed(GEPSVM(**FIXED), [slice(2000)])
    model.partial_fit(sparse.csr_matrix(X[2000:]), y[2000:], sample_weight=w[2000:])
    assert_same(model, GEPSVM(**FIXED).fit(X, y, w))


@pytest.mark.parametrize("method", ONE_PASS)
def test_a_class_not_yet_seen_is_never_predicted(method):
    model = streamed(method(**FIXED), [y == 0])
    with pytest.raises(ValueError, match="got 1 class"):
        model.predict(X)
    streamed(model, [y == 2])
    assert_array_equal(model.predict(X), method(**FIXED).fit(X, y, w * (y != 1)).predict(X))
    assert (model.decision_function(X)[:, 1] == -np.inf).all()


def test_a_refused_chunk_changes_nothing():
    model = streamed(ProximalSVM(**FIXED), [slice(2000)])
    before = model.decision_function(X[:9])
    with pytest.raises(ValueError, match="label 7"):
        model.partial_fit(X[:2], [0, 7])
    with pytest.raises(ValueError, match="overflow"):
        model.partial_fit(X[:2] * 1e160, [0, 1])
    assert_array_equal(model.decision_function(X[:9]), before)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(cuts=st.lists(st.integers(1, 2999), max_size=4, unique=True), count=st.integers(1, 400))
def test_landmarks_drawn_from_the_parts_are_those_of_the_whole(cuts, count):
    def draw(rows):
        return rows.take(draw_landmarks(rows.keys(0), rows.by_class(3), count))

    repeats = np.arange(3000) % 1100
    rows = Labelled(X[repeats], y[repeats], np.ones(3000))
    first, *others = (draw(rows.take(part)) for part in np.split(np.arange(3000), sorted(cuts)))
    assert_array_equal(draw(sum(others, first)).X, draw(rows).X)
    assert len(np.unique(draw(rows).X, axis=0)) == count


def test_default_landmarks_are_every_row_of_small_data_and_bounded_beyond():
    assert len(ProximalSVM(1).fit(X[:1000], y[:1000]).landmarks_) == 1000
    assert len(ProximalSVM(1).fit(X, y).landmarks_) == 500
    assert ProximalSVM(1, kernel="linear").fit(X, y).landmarks_ is None


def test_random_state_picks_the_landmarks():
    a, b, c = (
        ProximalSVM(1, n_landmarks=9, random_state=s).fit(X, y).landmarks_ for s in (1, 1, 2)
    )
    assert_array_equal(a, b)
    assert not np.isin(a, c).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_threads_batches_and_files_change_nothing(method, kernel, tmp_path):
    one, three = (method(kernel=kernel, n_landmarks=40, n_jobs=n).fit(X, y) for n in (1, 3))
    expected = one.decision_function(X)
    assert_array_equal(three.decision_function(X), expected)
    assert_array_equal(one.decision_function(X[77:78]), expected[77:78])
    assert_array_equal(one.decision_function(np.r_[X[:5], [[1e9] * 3]])[:5], expected[:5])
    margrave.save(one, tmp_path / "model")
    assert_array_equal(margrave.load(tmp_path / "model").decision_function(X), expected)


def test_a_stream_can_be_saved_and_resumed(tmp_path):
    margrave.save(streamed(IGEPSVM(**FIXED), [slice(3000)]), tmp_path / "model")
    resumed = streamed(margrave.load(tmp_path / "model"), [slice(3000, None)])
    assert_same(resumed, IGEPSVM(**FIXED).fit(X, y, w))


@pytest.mark.parametrize("method", [TwinSVM, LagrangianSVM, RSVM])
def test_the_cache_changes_only_the_speed(method):
    kept, recomputed = (
        method(tol=1e-12, cache_size=size, n_landmarks=100).fit(X[:6000], y[:6000] > 0)
        for size in (200, 4.2)
    )
    assert_allclose(kept.decision_function(X), recomputed.decision_function(X), atol=1e-4)


def test_thresholds_undo_a_wrong_scale_on_any_plane():
    distances = np.random.default_rng(0).uniform(1, 2, (3, 5000))
    nearest, skewed = distances.argmin(axis=0), distances * [[1], [1.3], [0.8]]
    factors = distance_factors(skewed, nearest, np.ones(5000))
    assert (skewed.argmin(axis=0) == nearest).mean() < 0.8
    assert ((skewed * factors[:, None]).argmin(axis=0) == nearest).mean() > 0.96


def test_verbose_shows_progress_and_is_otherwise_silent(capsys):
    RSVM(n_landmarks=9).fit(X, y)
    assert capsys.readouterr() == ("", "")
    RSVM(n_landmarks=9, verbose=True).fit(X, y)
    assert "gap" in capsys.readouterr().err


def test_coefficients_describe_the_planes():
    linear = TwinSVM(kernel="linear").fit(X, y)
    assert_allclose(
        -np.abs(X @ linear.coef_.T + linear.intercept_), linear.decision_function(X), atol=1e-9
    )
    model = ProximalSVM(**FIXED).fit(X, y)
    K = np.exp(-0.5 * np.square(X[:, None] - model.landmarks_).sum(axis=2))
    assert_allclose(
        K @ model.dual_coef_.T + model.intercept_, model.decision_function(X), atol=1e-9
    )
    assert not hasattr(model, "coef_")


def test_a_damaged_model_is_refused():
    model = ProximalSVM(**FIXED).fit(X, y)
    model.landmarks_ = model.landmarks_[:5]
    with pytest.raises(ValueError, match="altered"):
        model.predict(X)
