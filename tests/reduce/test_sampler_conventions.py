"""What every reducer promises, on plain and on awkward input."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import margrave
from margrave.reduce import CURE, ClusterCenters, DensityEdges, EdgeKMeans, RandomSubset

r = np.random.default_rng(0)
X = r.normal(size=(300, 4))
s = X[:, 0] + X[:, 1] + 0.5 * r.normal(size=300)
y, y3 = s > 0, np.digitize(s, [-0.7, 0.7])


@pytest.fixture(params=[EdgeKMeans, CURE, DensityEdges, ClusterCenters, RandomSubset])
def reducer(request):
    return request.param(random_state=0)


def result(reducer, *data):
    """The rows, each with its label and weight."""
    rows, labels = reducer.fit_resample(*data)
    rows = rows.toarray() if sparse.issparse(rows) else rows
    return np.column_stack([rows, labels, reducer.sample_weight_])


def test_kept_rows_come_first_and_all_rows_have_weights(reducer):
    rows, labels = reducer.fit_resample(X, y3)
    kept = reducer.sample_indices_
    assert len(rows) == len(labels) == len(reducer.sample_weight_) < 300
    np.testing.assert_array_equal(rows[: len(kept)], X[kept])
    np.testing.assert_array_equal(labels[: len(kept)], y3[kept])
    np.testing.assert_allclose(reducer.sample_weight_, 1)


@pytest.mark.parametrize(("size", "rows"), [(1, 21), (40, 40), (0.5, 150), (1.0, 300), (999, 300)])
def test_the_size_target_is_met_with_every_class(reducer, size, rows):
    many = np.argsort(np.argsort(s)) // 15
    many[0] = 20
    _, labels = reducer.set_params(size=size).fit_resample(X, many)
    assert len(labels) == rows
    assert set(labels) == set(many)
    assert len(set(reducer.sample_indices_)) == len(reducer.sample_indices_)


@pytest.mark.parametrize(
    "data",
    [
        (X + 1000 * y[:, None], y),
        (X[:2], [0, 1]),
        (np.zeros((300, 3)), y3),
        (sparse.csr_array((300, 3)), y3),
        (np.sign(X[:, :1]), y3),
    ],
    ids=["far apart", "two rows", "all equal", "all zero", "two values"],
)
def test_no_class_is_dropped(reducer, data):
    assert set(reducer.fit_resample(*data)[1]) == set(data[1])


def test_a_random_subset_keeps_the_classes_in_proportion():
    _, labels = RandomSubset(0.1).fit_resample(X, np.arange(300) < 60)
    assert np.bincount(labels).tolist() == [24, 6]


def test_the_seed_matters_and_the_threads_do_not(reducer):
    big = np.random.default_rng(1).normal(size=(9000, 3))
    data = big, big[:, 0] > big[:, 1]
    first = result(reducer.set_params(n_jobs=1, size=900), *data)
    np.testing.assert_array_equal(first, result(reducer.set_params(n_jobs=3), *data))
    assert not np.array_equal(first, result(reducer.set_params(random_state=1), *data))


def test_in_an_imbalanced_learn_pipeline(reducer):
    make_pipeline = pytest.importorskip("imblearn.pipeline").make_pipeline
    assert cross_val_score(make_pipeline(reducer, LogisticRegression()), X, y, cv=3).mean() > 0.8


def test_containers_come_back_as_given(reducer):
    frame, names = pd.DataFrame(X, columns=list("abcd")), pd.Series(y3, name="kind").astype(str)
    rows, labels = reducer.fit_resample(frame, names.astype("category"))
    assert (list(rows), labels.name, labels.dtype) == (list("abcd"), "kind", "category")
    assert reducer.fit_resample(X.astype(np.float32), y)[0].dtype == np.float32
    for kind in sparse.csr_array, sparse.csr_matrix:
        assert type(reducer.fit_resample(kind(X), y)[0]) is kind


def test_untidy_sparse_input_equals_dense_and_is_untouched(reducer):
    halves, features = np.tile(X[:, ::-1] / 2, 2).ravel(), np.tile([3, 2, 1, 0], 600)
    untidy = sparse.csr_array((halves.copy(), features.copy(), np.arange(301) * 8), shape=X.shape)
    np.testing.assert_allclose(result(reducer, untidy, y3), result(reducer, X, y3), atol=1e-14)
    np.testing.assert_array_equal(untidy.data, halves)
    np.testing.assert_array_equal(untidy.indices, features)


def test_wide_sparse_rows_stay_sparse(reducer):
    import tracemalloc

    wide = sparse.random_array((2000, 500_000), density=2e-5, format="csr", rng=0)  # 8 GB if dense
    reducer.set_params(n_jobs=1).fit(wide[:300], y)
    tracemalloc.start()
    rows, _ = reducer.fit_resample(wide, np.arange(2000) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows.nnz <= 11 * wide.nnz
    assert peak < 150e6


def test_an_offset_moves_the_result_along(reducer):
    offset = np.array([0, 0, 0, 1.7e9, 0, 0])
    moved = result(reducer, X + offset[:4], y3)
    np.testing.assert_allclose(moved - offset, result(reducer, X, y3), atol=1e-5)


@pytest.mark.parametrize("scale", [2.0**-100, 2.0**100])
def test_a_scale_scales_the_result(reducer, scale):
    scaled = result(reducer, X * scale, y3) / [*[scale] * 4, 1, 1]
    np.testing.assert_allclose(scaled, result(reducer, X, y3), atol=1e-12)


@pytest.mark.parametrize("kind", [EdgeKMeans, CURE, DensityEdges, ClusterCenters])
@pytest.mark.parametrize(("scale", "cause"), [(1e160, "overflow"), (1e-170, "underflow")])
def test_values_that_cannot_be_squared_are_refused(kind, scale, cause):
    with pytest.raises(ValueError, match=cause):
        kind().fit(X * scale, y)


def test_rows_of_zero_weight_are_as_if_absent(reducer):
    is_present = (y3 != 1) & (np.arange(300) % 4 > 0)
    expected = result(reducer, X[is_present], y3[is_present])
    kept = np.flatnonzero(is_present)[reducer.sample_indices_]
    np.testing.assert_array_equal(result(reducer, X, y3, is_present), expected)
    np.testing.assert_array_equal(reducer.sample_indices_, kept)


@pytest.mark.parametrize("kind", [EdgeKMeans, CURE, DensityEdges, ClusterCenters])
def test_whole_weights_are_as_if_repeated(kind):
    def merged(table):
        rows, places = np.unique(table[:, :-1], axis=0, return_inverse=True)
        return np.column_stack([rows, np.bincount(places, table[:, -1])])

    weights = 1 + 2 * (np.arange(300) % 3 == 0)
    copies = np.random.default_rng(0).permutation(np.repeat(np.arange(300), weights))
    np.testing.assert_allclose(
        merged(result(kind(random_state=0), X, y3, weights)),
        merged(result(kind(random_state=0), X[copies], y3[copies])),
    )


def test_small_weights_only_scale_the_weights(reducer):
    light = result(reducer, X, y3, np.full(300, 2.0**-10)) * [1, 1, 1, 1, 1, 2**10]
    np.testing.assert_allclose(light, result(reducer, X, y3))


@pytest.mark.parametrize("weight", [np.nan, -1])
def test_bad_weights_are_refused(reducer, weight):
    with pytest.raises(ValueError, match="sample_weight"):
        reducer.fit(X, y, np.append(np.ones(299), weight))


@pytest.mark.parametrize(
    ("impossible", "rows"),
    [
        (EdgeKMeans(10**9, 0), 300),
        (EdgeKMeans(300, 10**9), 600),
        (ClusterCenters(10**9), 300),
        (CURE(10**9, sample_size=10**9, n_partitions=10**9, n_representatives=10**9), 300),
        (CURE(1, shrink=1), 3),
        (DensityEdges(min_samples=10**9), 300),
    ],
)
def test_impossible_counts_are_clamped(impossible, rows):
    assert len(impossible.fit_resample(X, y3)[1]) == rows


@pytest.mark.parametrize(
    ("impossible", "advice"),
    [
        (DensityEdges(radius=1e-9), "Leave radius=None"),
        (DensityEdges(radius=1e9, purity=0), "Leave radius=None"),
        (DensityEdges(radius=1e200), "Leave radius=None"),
        (CURE(outlier_sizes=(1,)), "outlier_sizes must be two numbers"),
        (RandomSubset(1.5), "'size' parameter"),
    ],
)
def test_other_impossible_settings_say_what_to_change(impossible, advice):
    with pytest.raises(ValueError, match=advice):
        impossible.fit(X, y)
    assert not hasattr(impossible, "n_features_in_")


def test_cure_refuses_a_sample_that_it_cannot_hold():
    wide = sparse.eye_array(20_000, format="csr")
    with pytest.raises(ValueError, match="Lower sample_size"):
        CURE(sample_size=20_000).fit(wide, np.arange(20_000) % 2)


def test_a_saved_reducer_repeats_itself(reducer, tmp_path):
    expected = result(reducer, X, y3)
    margrave.save(reducer, tmp_path / "reducer")
    loaded = margrave.load(tmp_path / "reducer")
    np.testing.assert_array_equal(loaded.sample_indices_, reducer.sample_indices_)
    np.testing.assert_array_equal(result(clone(loaded), X, y3), expected)


def test_it_is_silent_unless_verbose(capsys):
    EdgeKMeans().fit(X, y)
    assert capsys.readouterr() == ("", "")
    EdgeKMeans(verbose=True).fit(X, y)
    assert "k-means" in capsys.readouterr().err
