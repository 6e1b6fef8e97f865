"""Each method against a slow, literal reading of its definition."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

from margrave.reduce import CURE, ClusterCenters, DensityEdges, EdgeKMeans
from margrave.reduce.agglomeration import agglomerate

quickly = settings(max_examples=25, deadline=None, derandomize=True)
seeds = st.integers(0, 1000)


def labelled(seed, classes, grid, rows=300):
    """Classes in stripes, the last of one row. On a grid there are many ties and copies."""
    r = np.random.default_rng(seed)
    X = r.normal(size=(rows, 2))
    ranks = np.argsort(np.argsort(X[:, 0] + 0.2 * r.normal(size=rows)))
    y = ranks * classes // rows
    y[0] = classes
    return (np.round(X * grid) if grid else X), y


def assert_keeps(reducer, y, expected):
    """Exactly the expected rows, and one more for each class that has none among them."""
    kept = reducer.sample_indices_
    assert set(np.flatnonzero(expected)) <= set(kept)
    assert sorted(y[kept[~expected[kept]]]) == sorted(set(y) - set(y[expected]))


def is_edge(X, y, row, neighbours):
    distances, is_other = np.delete(cdist(X[[row]], X)[0], row), np.delete(y != y[row], row)
    nearest = distances[is_other].min()
    tied = distances == nearest
    ahead = (distances < nearest).sum() + (tied & ~is_other).sum() / ((tied & is_other).sum() + 1)
    return nearest == 0 or ahead < neighbours


@quickly
@given(seeds, st.sampled_from([2, 3, 12]), st.sampled_from([0, 1, 4]), st.integers(1, 12))
def test_edges_equal_brute_force(seed, classes, grid, neighbours):
    X, y = labelled(seed, classes, grid)
    expected = np.array([is_edge(X, y, row, neighbours) for row in range(len(y))])
    assert_keeps(EdgeKMeans(neighbours, 0).fit(X, y), y, expected)


def test_without_ties_edges_are_those_of_scikit_learns_neighbours():
    X, y = labelled(0, 4, 0, rows=20_000)
    neighbours = NearestNeighbors(n_neighbors=8).fit(X).kneighbors()[1]
    assert_keeps(EdgeKMeans(8, 0).fit(X, y), y, (y[neighbours] != y[:, None]).any(axis=1))


def test_centres_are_the_means_of_their_clusters_with_the_majoritys_label():
    r = np.random.default_rng(0)
    blob = np.repeat(np.arange(3), 50)
    X, y = r.normal(size=(150, 2)) + 1000 * blob[:, None], np.array(list("aba"))[blob]
    y[::10] = "c"
    reducer = EdgeKMeans(n_clusters=3, random_state=0)
    rows, labels = reducer.fit_resample(X, y)
    order = len(reducer.sample_indices_) + np.argsort(rows[-3:, 0])
    np.testing.assert_allclose(rows[order], X.reshape(3, 50, 2).mean(axis=1))
    assert "".join(labels[order]) == "aba"


@quickly
@given(seeds, st.sampled_from([2, 3, 12]), st.sampled_from([0, 2, 4]), st.booleans())
def test_density_edges_equal_brute_force(seed, classes, grid, keep_noise):
    X, y = labelled(seed, classes, grid)
    distances, same = cdist(X, X), y[:, None] == y
    distinct = np.unique(np.column_stack([X, y]), axis=0, return_index=True)[1]
    radius = np.median(np.sort(distances)[distinct, 10])
    near = distances <= radius
    is_core = (near.sum(1) >= 5) & ((near & same).sum(1) / near.sum(1) >= 0.8)
    has_no_core = ~np.isin(y, y[is_core])
    expected = ~is_core & (keep_noise | (near & same & is_core).any(axis=1) | has_no_core)
    reducer = DensityEdges(min_samples=5, keep_noise=keep_noise).fit(X, y)
    assert reducer.radius_ == radius
    assert_keeps(reducer, y, expected)


def squares(A, B):
    return sum((A[:, [k]] - B[:, k]) ** 2 for k in range(A.shape[1]))


def representatives(X, members, most, shrink):
    points, chosen = X[members], []
    mean = points.sum(axis=0, keepdims=True) / len(points)
    gaps = squares(points, mean)[:, 0]
    while len(chosen) < most and (not chosen or gaps.max() > 0):
        chosen.append(gaps.argmax())
        gaps = squares(points, points[chosen]).min(axis=1)
    return points[chosen] + shrink * (mean - points[chosen])


def slow_cure(X, clusters, count, most, shrink):
    clusters = sorted(clusters)
    while len(clusters) > count:
        shrunk = [representatives(X, members, most, shrink) for members in clusters]
        starts = np.cumsum([0, *map(len, shrunk[:-1])])
        apart = squares(np.concatenate(shrunk), np.concatenate(shrunk))
        apart = np.minimum.reduceat(np.minimum.reduceat(apart, starts), starts, axis=1)
        a, b = min(combinations(range(len(clusters)), 2), key=apart.__getitem__)
        clusters[a] = sorted(clusters[a] + clusters.pop(b))
    return clusters


def singletons(rows):
    return [[row] for row in rows]


def members_of(numbers):
    return [np.flatnonzero(numbers == number).tolist() for number in range(numbers.max() + 1)]


def in_order(rows):
    return rows[np.lexsort(np.round(rows, 6).T)]


@quickly
@given(
    seeds,
    st.sampled_from([(1, 3), (2, 2), (5, 1), (2, 0), (30, 0)]),
    st.integers(1, 20),
    st.sampled_from([1, 3, 10]),
    st.sampled_from([0, 0.3, 0.5, 1]),
)
def test_merges_equal_brute_force(seed, shape, count, most, shrink):
    width, grid = shape
    X = np.random.default_rng(seed).normal(size=(40, width))
    X = np.round(X * grid) if grid else X
    merged = agglomerate(X, np.ones(40), np.arange(40), count, most, shrink)
    assert members_of(merged.clusters) == slow_cure(X, singletons(range(40)), count, most, shrink)


def test_merging_goes_on_from_given_clusters():
    X, start = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 25
    merged = agglomerate(X, np.ones(60), start, 6, 4, 0.3)
    assert members_of(merged.clusters) == slow_cure(X, members_of(start), 6, 4, 0.3)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("width", [2, 500])  # with more features than rows it takes another route
def test_cure_returns_each_classs_representatives(container, width):
    r = np.random.default_rng(0)
    X, y = r.normal(size=(101, width)) * (r.random((101, width)) < 40 / width), np.arange(101) // 20
    X[10:13] = X[9]
    reducer = CURE(26, n_partitions=1, n_representatives=3, shrink=0.4, weighted=True)
    rows, labels = reducer.fit_resample(container(X), y)
    rows = rows.toarray() if sparse.issparse(rows) else rows
    for label in range(6):
        clusters = slow_cure(X, singletons(np.flatnonzero(y == label)), 5, 3, 0.4)
        expected = np.concatenate([representatives(X, members, 3, 0.4) for members in clusters])
        np.testing.assert_allclose(in_order(rows[labels == label]), in_order(expected), atol=1e-12)
    np.testing.assert_allclose(np.bincount(labels, reducer.sample_weight_), np.bincount(y))


@pytest.mark.parametrize("sizes", [(2, 0), (0, 5)])
def test_either_stage_of_outlier_removal_drops_stray_rows(sizes):
    r = np.random.default_rng(0)
    X, y = r.normal(size=(600, 2)), np.arange(600) % 2
    X[:2] = [[500, 0], [0, -500]]
    reducer = CURE(6, n_partitions=2, outlier_sizes=sizes, random_state=0)
    assert np.abs(reducer.fit_resample(X, y)[0]).max() == pytest.approx(500)
    assert np.abs(reducer.set_params(remove_outliers=True).fit_resample(X, y)[0]).max() < 5


@pytest.mark.parametrize("partitions", [1, 7])
def test_fully_shrunken_cure_and_cluster_centres_find_the_blobs(partitions):
    blob = np.arange(1200) % 4
    X = np.random.default_rng(0).normal(size=(1200, 2)) + 1000 * blob[:, None]
    expected = np.array([X[blob == number].mean(axis=0) for number in range(4)])
    for reducer in CURE(4, n_partitions=partitions, shrink=1), ClusterCenters(4):
        rows, _ = reducer.set_params(weighted=True, random_state=0).fit_resample(X, blob % 2)
        np.testing.assert_allclose(in_order(rows), expected)
        np.testing.assert_allclose(reducer.sample_weight_, 300)


def test_cure_sees_only_its_sample():
    X, y = labelled(0, 2, 0, rows=3000)
    rows, _ = CURE(30, sample_size=30, random_state=0).fit_resample(X, y)
    assert len(rows) == 30
    assert cdist(rows, X).min(axis=1).max() < 1e-12
