import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

from margrave.kernels import neighbours
from margrave.kernels.kmeans import kmeans, means
from margrave.kernels.nearest import assign, nearest_centres
from margrave.kernels.neighbours import Neighbourhoods

KINDS = {
    "normal": lambda X, r: X,
    "ties": lambda X, r: np.round(X),
    "halves": lambda X, r: np.round(2 * X) / 2,
    "mostly zero": lambda X, r: X * (r.random(X.shape) < 0.1),
    "offset": lambda X, r: X + 1.7e9,
    "large whole numbers": lambda X, r: np.round(X) + 4000 * r.integers(2, size=(len(X), 1)),
    "far clusters": lambda X, r: X + 300 * r.integers(2, size=(len(X), 1)),
    "distant clusters": lambda X, r: X + 1e9 * r.integers(3, size=(len(X), 1)),
    "uneven scales": lambda X, r: X * 10.0 ** r.integers(-6, 6, size=(len(X), 1)),
    "tiny": lambda X, r: X * 1e-30,
    "huge": lambda X, r: X * 1e100,
}
clouds = given(
    rows=st.sampled_from([1, 2, 17, 130, 700]),
    width=st.sampled_from([1, 2, 7, 60]),
    container=st.sampled_from([np.array, sparse.csr_array]),
    count=st.integers(1, 20),
    seed=st.integers(0, 1000),
)
quickly = settings(
    max_examples=15,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
on_each_device = pytest.mark.usefixtures("device")


def squared_distances(A, B):
    """Summed feature by feature, so that ties are the same as in any plain loop."""
    return sum((A[:, [k]] - B[:, k]) ** 2 for k in range(A.shape[1]))


def masses_where(is_inside, labels, masses):
    same = labels[:, None] == labels
    return (is_inside & same) @ masses, (is_inside & ~same) @ masses


@on_each_device
@pytest.mark.parametrize("kind", KINDS)
@quickly
@clouds
def test_balls_equal_brute_force(kind, rows, width, container, count, seed):
    r = np.random.default_rng(seed)
    X = KINDS[kind](r.normal(size=(rows, width)), r)
    labels, masses = r.integers(3, size=rows), r.integers(1, 4, size=rows).astype(float)
    squares = squared_distances(X, X)
    search = Neighbourhoods(container(X), np.arange(rows), labels)

    listed = np.sort(np.repeat(squares, masses.astype(int), axis=1))
    limit = listed[:, [min(count, listed.shape[1]) - 1]]
    balls = search.holding(count, masses)
    np.testing.assert_array_equal(balls.radius, np.sqrt(limit[:, 0]))
    np.testing.assert_array_equal(balls[1:3], masses_where(squares <= limit, labels, masses))
    np.testing.assert_array_equal(balls[3:], masses_where(squares == limit, labels, masses))

    radius, some = float(balls.radius[0]), r.integers(rows, size=rows // 2)
    expected = np.array(masses_where(np.sqrt(squares) <= radius, labels, masses - 1))
    np.testing.assert_array_equal(search.within(radius, masses - 1, some)[1:3], expected[:, some])


def test_a_search_resumes_where_it_paused(monkeypatch):
    X, calls = np.random.default_rng(0).normal(size=(1500, 400)), []
    advance = neighbours._advance
    monkeypatch.setattr(neighbours, "_advance", lambda *a: calls.append(advance(*a)) or calls[-1])
    balls = Neighbourhoods(X, np.arange(1500), np.zeros(1500, int)).holding(60, np.ones(1500))
    assert any(depth for _, depth in calls)
    np.testing.assert_allclose(balls.radius, np.sort(cdist(X, X))[:, 59], rtol=1e-12)


@on_each_device
@pytest.mark.parametrize("kind", KINDS)
@quickly
@clouds
def test_nearest_centres_equal_brute_force(kind, rows, width, container, count, seed):
    r = np.random.default_rng(seed)
    centres, X = np.split(KINDS[kind](r.normal(size=(count + rows, width)), r), [count])
    centre_container = sparse.csr_array if seed % 2 else np.array
    found = nearest_centres(container(X), np.arange(rows), centre_container(centres))
    np.testing.assert_array_equal(found, squared_distances(X, centres).argmin(axis=1))


@on_each_device
def test_the_runner_up_is_the_second_nearest_centre():
    X, centres = np.split(np.random.default_rng(0).normal(size=(520, 3)), [500])
    (found,), squares = assign(X, np.arange(500), centres), squared_distances(X, centres)
    np.testing.assert_array_equal(found.runner_up, np.argsort(squares)[:, 1])
    np.testing.assert_allclose(found.distances.T, np.sort(squares)[:, :2], atol=1e-5)


@on_each_device
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_kmeans_is_about_as_good_as_scikit_learns(offset):
    from sklearn.cluster import KMeans

    X, every, ones = np.random.default_rng(0).random((6000, 3)), np.arange(6000), np.ones(6000)
    clusters = kmeans(X + offset, every, ones, 50, np.random.default_rng(0))
    error = np.square(X - means(X, every, ones, clusters)[clusters]).sum()
    assert error < 1.1 * KMeans(50, n_init=1, random_state=0).fit(X).inertia_
