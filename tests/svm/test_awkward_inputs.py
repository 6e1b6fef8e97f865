"""Kinds of input on which SVM packages are known to hang or to be silently wrong."""

import numpy as np
import pandas as pd
import pytest
from optimality import kernel_matrix, kkt_gap
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import margrave
from margrave import SVC, SVR, NuSVC, NuSVR, OneClassSVM


@pytest.mark.parametrize("kind", [SVC, SVR, NuSVR])
@pytest.mark.parametrize(("scale", "C"), [([1, 1, 1, 1e5], 1), (1e3, 1), (1, 1e7)])
def test_bad_conditioning(kind, scale, C, toy):
    X, y = toy.X * scale, toy.y if kind is SVC else toy.s
    model = kind(kernel="linear", C=C).fit(X, y)
    gap, rounding = kkt_gap(model, X, y)
    assert gap <= 1e-3 + rounding
    assert model.score(X, y) > 0.85


@pytest.mark.parametrize("kind", [NuSVC, OneClassSVM])
@pytest.mark.parametrize("scale", [[1, 1, 1, 1e4], 1e3])
def test_bad_conditioning_without_c(kind, scale, toy):
    X = (toy.X + 3) * scale
    gap, rounding = kkt_gap(kind(kernel="linear").fit(X, toy.y), X, toy.y)
    assert gap <= 1e-3 + rounding


@pytest.mark.parametrize("kind", [SVC, SVR, NuSVR])
@pytest.mark.parametrize("copies", [1, 12])
def test_no_finite_optimum(kind, copies, toy):
    X = np.tile(toy.X, (copies, 1)) + np.random.default_rng(0).normal(size=(300 * copies, 4)) / 9
    with pytest.raises(ValueError, match="no finite optimum"):
        kind(kernel="linear", C=np.inf).fit(X, np.tile(toy.y, copies))


@pytest.mark.parametrize("kind", [SVC, SVR])
def test_no_finite_optimum_even_if_the_coefficients_overflow(kind):
    for seed in range(40):  # rounding decides which of these overflow
        random = np.random.default_rng(seed)
        X = random.normal(size=(300, 4))
        y = np.digitize(X[:, 0] + X[:, 1] + random.normal(size=300) / 2, [-0.7, 0.7])
        with pytest.raises(ValueError, match="no finite optimum"):
            kind(kernel="linear", C=np.inf).fit(X, y)


def test_a_hard_margin_where_there_is_one(toy):
    y = toy.X[:, 0] > 0
    assert (
        SVC(kernel="linear", C=np.inf).fit(toy.X, y).decision_function(toy.X) * (2 * y - 1)
    ).min() == pytest.approx(1, abs=1e-3)


def test_a_nu_that_leaves_no_margin(toy):
    with pytest.warns(ConvergenceWarning, match="raise nu"):
        NuSVC(kernel="linear", nu=0.05).fit(toy.X, toy.y)


def test_huge_kernel_values(toy):
    X = [[1, 99999], [2, 99999]]
    model = SVC(kernel="poly", degree=2, gamma="auto").fit(X, [0, 1])
    np.testing.assert_allclose(model.decision_function(X), [-1, 1], atol=1e-3)
    with pytest.warns(ConvergenceWarning, match="Scale the features"):
        assert SVC(kernel="poly").fit(toy.X + 100, toy.y).score(toy.X + 100, toy.y) > 0.88


def test_unreachable_tolerance(machine, toy):
    with pytest.warns(ConvergenceWarning, match="precision of float64"):
        model = machine(tol=1e-17).fit(toy.X, toy.target(machine()))
    assert kkt_gap(model, toy.X, toy.target(model))[0] < 1e-11


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("offset", "dtype"), [([1.7e9, 0, 0, 0], float), (1e4, np.float32)])
def test_large_offsets(machine, kernel, container, offset, dtype, toy, values):
    if machine is OneClassSVM and kernel == "linear":
        pytest.skip("this model is defined by the origin")
    moved, y = (toy.X + offset).astype(dtype), toy.target(machine())
    X = moved.astype(float) - offset
    expected = values(machine(kernel=kernel, gamma=0.25).fit(X, y), X)
    model = machine(kernel=kernel, gamma=0.25).fit(container(moved), y)
    np.testing.assert_allclose(values(model, container(moved)), expected, atol=5e-3)


def test_distant_clusters(machine, toy):
    X = np.vstack([toy.X, toy.X + 1e9, toy.X - 1e6])
    y = np.tile(toy.target(machine()), 3)
    assert kkt_gap(machine(gamma=0.25).fit(X, y), X, y)[0] <= 1e-3


@pytest.mark.parametrize("spoil", [lambda x: x + 1.7e9, lambda x: x * 1e5])
def test_one_column_swamps_the_rest(spoil, toy):
    frame = pd.DataFrame(toy.X, columns=["a", "b", "time", "d"])
    frame["time"] = spoil(frame["time"])
    with pytest.warns(UserWarning, match="column 'time'"):
        model = SVC().fit(frame, toy.y)
    assert model.gamma_ == pytest.approx(1 / (4 * frame.to_numpy().var()))


@pytest.mark.filterwarnings("error")
def test_a_long_tail_of_rare_words_is_not_swamping():
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.poisson(30 / np.arange(1, 3001) ** 1.5, (300, 3000)))
    assert SVC().fit(X, np.arange(300) % 2).gamma_ == pytest.approx(1 / (3000 * X.toarray().var()))


@pytest.mark.parametrize("kind", [SVR, NuSVR])
@pytest.mark.parametrize(("shift", "scale"), [(1e6, 1), (0, 1e-8), (0, 1e-30), (0, 1e6)])
def test_target_offset_or_scale(kind, shift, scale, toy):
    params = {"C": scale} | ({"epsilon": 0.1 * scale} if kind is SVR else {})
    fitted = kind(**params).fit(toy.X, toy.s * scale + shift).predict(toy.X)
    expected = kind().fit(toy.X, toy.s).predict(toy.X)
    np.testing.assert_allclose((fitted - shift) / scale, expected, atol=3e-3)


@pytest.mark.parametrize("params", [{}, {"gamma": 1}, {"kernel": "linear"}, {"kernel": "poly"}])
def test_overflow(machine, params, toy):
    with pytest.raises(ValueError, match="overflow"):
        machine(**params).fit(toy.X * 1e160, toy.target(machine()))


@pytest.mark.parametrize("scale", [1e-100, 1e-20, 1e20, 1e100])
def test_extreme_units_short_of_overflow(machine, scale, values):
    X = np.random.default_rng(0).normal(size=(900, 3))
    y = (X[:, 0] * X[:, 1] > 0) * 1.0
    model, plain = machine().fit(X * scale, y), machine().fit(X, y)
    np.testing.assert_allclose(values(model, X * scale), values(plain, X), atol=5e-3)
    assert np.mean(np.isclose(model.predict(X * scale), plain.predict(X), atol=5e-3)) > 0.99


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
@pytest.mark.parametrize("whole_class", [False, True])
def test_zero_weights(machine, kernel, whole_class, toy, values):
    kept = np.flatnonzero(toy.y3 != 1 if whole_class else np.arange(300) % 3)
    weights, y = np.isin(np.arange(300), kept) * 1.0, toy.target(machine())
    X = kernel_matrix(toy.X, toy.X, "rbf", 0.25) if kernel == "precomputed" else toy.X
    columns = kept if kernel == "precomputed" else slice(None)
    model = machine(kernel=kernel).fit(X, y, sample_weight=weights)
    absent = machine(kernel=kernel).fit(X[kept][:, columns], y[kept])
    np.testing.assert_array_equal(model.support_, kept[absent.support_])
    np.testing.assert_array_equal(model.predict(X), absent.predict(X[:, columns]))
    np.testing.assert_array_equal(values(model, X), values(absent, X[:, columns]))


def test_whole_number_weights(machine, toy, values):
    weights, y = np.where(np.arange(300) % 4, 1, 3), toy.target(machine())
    params = {"class_weight": "balanced"} if machine is SVC else {}
    weighted = machine(**params).fit(toy.X, y, sample_weight=weights)
    repeated = machine(**params).fit(toy.X.repeat(weights, axis=0), y.repeat(weights))
    assert weighted.gamma_ == pytest.approx(1 / (4 * toy.X.repeat(weights, axis=0).var()))
    np.testing.assert_allclose(values(weighted, toy.X), values(repeated, toy.X), atol=1e-11)


def test_copies_fill_up_one_by_one(toy):
    X, y = np.tile(toy.X, (5, 1)), np.tile(toy.y, 5)
    model = SVC().fit(X, y)
    assert len(model.support_) <= len(svm.SVC().fit(X, y).support_)
    assert kkt_gap(model, X, y)[0] <= 1e-3


@pytest.mark.parametrize("bad", [np.nan, -1, np.inf])
def test_bad_weights(machine, bad, toy):
    with pytest.raises(ValueError, match="sample_weight"):
        machine().fit(toy.X, toy.target(machine()), sample_weight=[bad, *[1] * 299])


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_sparse_forms(machine, index_type, toy, values):
    halves = np.hstack([toy.X[:, ::-1], toy.X]).ravel() / 2  # unsorted, and every entry twice
    messy = sparse.csr_array((halves, np.tile([3, 2, 1, 0, 0, 1, 2, 3], 300), np.arange(301) * 8))
    messy.indices, messy.indptr = messy.indices.astype(index_type), messy.indptr.astype(index_type)
    before, y = (messy.data.copy(), messy.indices.copy()), toy.target(machine())
    expected = values(machine().fit(toy.X, y), toy.X)
    for train, test in ((messy, messy), (messy, toy.X), (toy.X, messy), (messy.tocoo(), toy.X)):
        np.testing.assert_array_equal(values(machine().fit(train, y), test), expected)
    np.testing.assert_array_equal(before, (messy.data, messy.indices))


def test_the_callers_arrays_are_never_written(machine, toy):
    arrays = toy.X.copy(), toy.target(machine()).copy(), np.ones(300)
    for array in arrays:
        array.flags.writeable = False
    assert len(machine().fit(*arrays).predict(arrays[0])) == 300


@pytest.mark.parametrize("max_iter", [0, 40])
def test_early_stop(machine, max_iter, toy):
    y = toy.target(machine())
    with pytest.warns(ConvergenceWarning, match=f"max_iter={max_iter}"):
        model = machine(max_iter=max_iter).fit(toy.X, y)
    assert model.fit_status_ == 1
    assert np.max(model.n_iter_) == max_iter
    assert np.isfinite(model.predict(toy.X)).all()
    if machine is SVC:
        assert model.kkt_gap_ == pytest.approx(kkt_gap(model, toy.X, y)[0])
        assert model.score(toy.X, y) > 0.7 or max_iter == 0


@pytest.mark.parametrize(("nu", "gamma"), [(0.01, 5), (0.1, 5), (0.3, 0.1), (1, "scale")])
def test_one_class_bounds(nu, gamma, toy):
    model = OneClassSVM(nu=nu, gamma=gamma).fit(toy.X)
    assert np.mean(model.predict(toy.X) == -1) <= nu <= len(model.support_) / 300


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_model_files(machine, kernel, toy, values, tmp_path):
    model = machine(kernel=kernel).fit(toy.X + 3, toy.target(machine()))
    expected = values(model, toy.X)
    margrave.save(model, tmp_path / "model")
    np.testing.assert_array_equal(values(margrave.load(tmp_path / "model"), toy.X), expected)


@pytest.mark.parametrize("C", [1, 1e4])
def test_labels_are_those_of_float64_in_any_batch(C):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 2))
    model = SVC(C=C).fit(X, X[:, 0] + rng.normal(size=1500) / 3 > 0)
    left, right = X * [0, 1] - [2, 0], X * [0, 1] + [2, 0]
    for _ in range(30):  # closes in on the boundary, to well under float32's error
        middle = (left + right) / 2
        positive = (model.decision_function(middle) > 0)[:, None]
        left, right = np.where(positive, left, middle), np.where(positive, middle, right)
    T = np.vstack([left, right, [[1e30, 0]]])
    np.testing.assert_array_equal(model.predict(T), model.decision_function(T) > 0)
    np.testing.assert_array_equal(model.predict(T[:-1]), model.predict(T)[:-1])
    assert model.decision_function(T[:1]) == model.decision_function(T)[0]


@pytest.mark.parametrize("kind", [SVC, SVR, NuSVR])
@pytest.mark.parametrize("C", [1e-3, 1, 1e5])
@pytest.mark.parametrize("density", [0.1, 1])
def test_a_large_linear_problem_takes_few_steps_at_any_c(kind, C, density):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 30)) * (rng.random((6000, 30)) < density) * np.geomspace(0.1, 30, 30)
    s = X @ (1 / X.std(axis=0)) / 5 + rng.normal(size=6000)
    y = s > 0 if kind is SVC else s
    model = kind(kernel="linear", C=C).fit(X, y)
    gap, rounding = kkt_gap(model, X, y)
    assert gap <= 1e-3 + rounding
    assert np.sum(model.n_iter_) < 3e5  # SMO alone needs many millions


@pytest.mark.parametrize("kind", [SVC, SVR])
def test_weights_down_to_denormals(kind, toy):
    X = np.random.default_rng(0).normal(size=(3000, 4))
    y, weights = np.sign(X[:, 0] + X[:, 1] ** 3 / 9), np.exp(-np.arange(3000) / 4)
    model = kind(kernel="linear").fit(X, y, sample_weight=weights)
    heavy = kind(kernel="linear").fit(X[:150], y[:150], sample_weight=weights[:150])
    np.testing.assert_allclose(model.coef_, heavy.coef_, atol=5e-3)


def test_the_unit_of_one_class_weights_does_not_matter(toy):
    light, plain = (OneClassSVM(nu=0.1).fit(toy.X, sample_weight=w) for w in (2.0**-20, 1))
    np.testing.assert_array_equal(light.predict(toy.X * 2), plain.predict(toy.X * 2))


def test_small_targets_with_an_outlier(toy):
    y = np.append(-999, toy.s[1:] * 1e-8)
    assert SVR(C=1e-8, epsilon=1e-9).fit(toy.X, y).score(toy.X[1:], y[1:]) > 0.85


@pytest.mark.parametrize("rows", [100, 700])
def test_an_asymmetric_matrix_is_its_symmetric_part(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4))
    K, y = kernel_matrix(X, X, "rbf", 0.25) + 0.03 * rng.normal(size=(rows, rows)), X[:, 0] > 0
    skewed, even = (SVC(kernel="precomputed").fit(each, y) for each in (K, (K + K.T) / 2))
    np.testing.assert_array_equal(skewed.dual_coef_, even.dual_coef_)
    with pytest.raises(ValueError, match="not symmetric"):
        SVC(kernel=lambda A, B: A @ np.abs(B).T, cache_size=0.01).fit(X, y)


def test_sparse_indices_out_of_range(toy):
    X = sparse.csr_array(toy.X)
    X.indices = X.indices + 1
    with pytest.raises(ValueError, match="indices must be < 4"):
        SVC().fit(X, toy.y)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_linear_model_far_from_zero_can_be_exported(container, toy):
    X = container(toy.X + np.array([0, 0, 0, 1.7e9]))
    model = SVC(kernel="linear").fit(X, toy.y)
    np.testing.assert_allclose(
        model.to_sklearn().decision_function(X), model.decision_function(X), atol=1e-3
    )


def test_a_crawl_on_a_kernel_of_low_rank_changes_method():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 9))
    y = np.sin(X[:, 0]) + rng.normal(size=1500)
    model = NuSVR(kernel="poly", C=3000, nu=0.9, tol=1e-5).fit(X, y)
    assert kkt_gap(model, X, y)[0] <= 1e-5
    assert model.n_iter_ < 5e6
