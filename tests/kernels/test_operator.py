import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from optimality import kernel_matrix
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from margrave.kernels import Basis, Called, Kernel, Precomputed, tiles
from margrave.kernels.cached import Cached
from margrave.kernels.duplicates import group_duplicates
from margrave.kernels.inverted import Inverted, is_like_text
from margrave.kernels.operator import SAFETY
from margrave.kernels.points import Points
from margrave.kernels.pruned import Pruned, spatial_order
from margrave.runtime.job import running

KERNELS = [
    Kernel("rbf", 0.07),
    Kernel("linear"),
    Kernel("poly", 0.1, 3, 1.0),
    Kernel("poly", 0.1, 0, 0.0),
    Kernel("sigmoid", 0.05, 3, -0.5),
]
on_each_device = pytest.mark.usefixtures("device")


def exact(kernel, A, B):
    return kernel_matrix(A, B, kernel.name, kernel.gamma, kernel.degree, kernel.coef0)


@on_each_device
@settings(
    derandomize=True,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    kernel=st.sampled_from(KERNELS),
    rows=st.integers(1, 300),
    columns=st.integers(1, 200),
    width=st.integers(1, 130),
    density=st.sampled_from([0.0, 0.05, 0.3, 1.0]),
    containers=st.tuples(*[st.sampled_from([np.asarray, sparse.csr_array])] * 2),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_values_and_sums_are_within_their_error_bound(
    kernel, rows, columns, width, density, containers, dtype
):
    rng = np.random.default_rng(rows * columns)
    A, B = (
        rng.normal(size=(n, width)) * (rng.random((n, width)) < density) for n in (rows, columns)
    )
    operator = Basis(kernel, containers[0](B)).at(containers[1](A))
    i, j, coef = rng.permutation(rows), rng.permutation(columns), rng.normal(size=columns)
    K = exact(kernel, A, B)[np.ix_(i, j)]
    scale = max(np.abs(K).max(), 1) * (1e-5 if dtype is np.float32 else 1e-13)
    np.testing.assert_allclose(operator.block(i, j, dtype), K, rtol=0, atol=scale)
    error = np.abs(operator.apply(i, j, coef, dtype) - K @ coef).max()
    assert error <= SAFETY * operator.rounding(j, coef, dtype) + 1e-15 * np.abs(coef).sum()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1, 15, 16, 65, 128, 129, 385, 1000])
def test_a_mirrored_square_is_whole_on_any_threads(size, dtype):
    rng, kernel = np.random.default_rng(size), Kernel("rbf", 0.02)
    X, rows = rng.normal(size=(1200, 200)) / 3, rng.permutation(1200)[:size]
    with running(3):
        square = Basis(kernel, X).gram().square(rows, dtype)
    expected = exact(kernel, X[rows], X[rows])
    np.testing.assert_allclose(square[:, :size], expected, rtol=30 * np.finfo(dtype).eps)
    np.testing.assert_array_equal(square, Basis(kernel, X).gram().square(rows, dtype))
    assert square.flags.c_contiguous and np.isfinite(square).all()


@on_each_device
@pytest.mark.parametrize("kind", ["rbf", "linear", "precomputed", "called"])
def test_segments_are_summed_apart(kind):
    rng = np.random.default_rng(0)
    A, B, coef = rng.normal(size=(70, 5)), rng.normal(size=(400, 5)), rng.normal(size=(2, 400))
    kernel = Kernel("linear" if kind == "linear" else "rbf", 0.2)
    K = exact(kernel, A, B)
    operator = {
        "precomputed": Precomputed(K),
        "called": Called(lambda P, Q: exact(kernel, P, Q), A, B),
    }.get(kind, Basis(kernel, B).at(A))
    cuts = np.array([0, 33, 33, 400])
    sums = operator.apply_segments(np.arange(70), np.arange(400), coef, cuts, np.float64)
    expected = [coef[:, :33] @ K[:, :33].T, np.zeros((2, 70)), coef[:, 33:] @ K[:, 33:].T]
    np.testing.assert_allclose(sums, expected, atol=1e-12)


@on_each_device
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("density", [0.1, 1])
def test_distant_clusters_keep_their_digits(container, density):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 30)) * (rng.random((200, 30)) < density)
    X[::3, 0] += 1e9
    every, kernel = np.arange(200), Kernel("rbf", 0.1)
    values = Basis(kernel, container(X)).gram().block(every, every)
    np.testing.assert_allclose(values, exact(kernel, X, X), atol=1e-12)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("density", [0.1, 1])
def test_a_sum_depends_on_neither_batch_nor_threads(kernel, density, device):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 60)) * (rng.random((3000, 60)) < density)
    basis, every, coef = Basis(kernel, X), np.arange(3000), rng.normal(size=3000)
    with running(3):
        together = basis.at(X).apply(every, every, coef)
    for rows in ([7], [2999], [5, 900, 31]):
        alone = basis.at(X[rows]).apply(np.arange(len(rows)), every, coef)
        # A device's matrix product chooses its own order of adding.
        slack = SAFETY * basis.at(X).rounding(every, coef, np.float64) if device else 0
        np.testing.assert_allclose(alone, together[rows], rtol=0, atol=slack)


@pytest.mark.parametrize("kernel", KERNELS)
def test_text_with_common_and_rare_words(kernel, device):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3000)) * (rng.random((500, 3000)) < 9 / np.arange(1, 3001))
    basis, rows, columns = Basis(kernel, sparse.csr_array(X[:200])), np.arange(500), np.arange(200)
    values = basis.at(X).block(rows, columns)
    np.testing.assert_allclose(values, exact(kernel, X, X[:200]), rtol=1e-12, atol=1e-13)
    alone = basis.at(X[7:8]).block(rows[:1], columns)
    np.testing.assert_allclose(alone, values[7:8], rtol=0, atol=1e-12 if device else 0)
    square = basis.gram().square(columns)
    np.testing.assert_allclose(square[:, :200], values[:200], rtol=1e-12, atol=1e-13)
    assert np.isfinite(square).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("density", [0.05, 1])
def test_pruning_loses_no_more_than_rounding(dtype, density):
    rng = np.random.default_rng(0)
    X = np.hstack([rng.random((12_000, 2)) * 9, np.eye(30)[rng.integers(0, 30, 12_000)] * 2])
    X, kernel = X + (density == 1) * rng.normal(size=X.shape) / 99, Kernel("rbf", 3.0)
    basis = Basis(kernel, X)
    order = spatial_order(basis.gram())
    X, pruned = X[order], Pruned(kernel, Points(X, basis.points.frame, order))
    rows, columns = (np.sort(rng.choice(12_000, 2500, replace=False)) for _ in range(2))
    coef = rng.random(2500)  # one sign, so that nothing left out can cancel
    error = pruned.apply(rows, columns, coef, dtype) - exact(kernel, X[rows], X[columns]) @ coef
    assert np.abs(error).max() < 3 * pruned.rounding(columns, coef, dtype)
    assert spatial_order(Basis(Kernel("rbf", 0.1), X).gram()) is None
    closest = np.argsort(-exact(kernel, X[rows], X[rows[[77]]])[:, 0])[:20]
    assert set(closest) <= set(pruned.nearest(rows, rows[77], 200))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("share", [0, 0.3, 0.6, 1])
def test_stored_values_serve_like_computed_ones(dtype, share):
    rng = np.random.default_rng(0)
    X, kernel, coef = rng.normal(size=(2400, 20)), Kernel("rbf", 0.03), rng.normal(size=700)
    K, rows = exact(kernel, X, X), np.arange(200, 2400)
    stored = Cached(Basis(kernel, X).gram(), np.float32, memory=share * 4 * 2400**2)
    stored.focus(rows, rows % 3)
    atol = 2e-5 if dtype is np.float32 else 1e-12
    for pool in rows, np.arange(2400):  # the second reaches outside the focus
        some, columns = rng.choice(pool, 500), rng.choice(pool, 700)  # with repeats, as in SVR
        square = stored.square(some, dtype)
        np.testing.assert_allclose(square[:, :500], K[np.ix_(some, some)], atol=atol)
        assert np.isfinite(square).all()
        sums = stored.apply(some, columns, coef, dtype)
        np.testing.assert_allclose(sums, K[np.ix_(some, columns)] @ coef, atol=atol)
    for column in rows[3], rows[-2]:
        assert set(stored.nearest(rows, column, 9)) == set(np.argsort(-K[column, rows])[:9])


def test_stored_values_are_not_computed_again(monkeypatch):
    X, rows = np.random.default_rng(0).normal(size=(300, 20)), np.arange(300)
    stored = Cached(Basis(Kernel("rbf", 0.03), X).gram(), np.float32, memory=1e6)
    stored.focus(rows, np.zeros(300))
    monkeypatch.setattr(tiles, "write_block", None)
    monkeypatch.setattr(tiles, "weighted_sums", None)
    sums = stored.apply(rows, rows, np.ones(300), np.float32)
    np.testing.assert_allclose(sums, stored.square(rows, np.float32)[:, :300].sum(1), rtol=1e-5)


@pytest.mark.parametrize("kernel", KERNELS)
def test_many_short_rows_stream_past_a_few_long_columns(kernel, monkeypatch):
    rng = np.random.default_rng(0)
    A, B = (
        sparse.random_array((n, 900), density=d, rng=rng) for n, d in [(2100, 0.01), (300, 0.1)]
    )
    coef, cuts = rng.normal(size=(1, 300)), np.array([0, 130, 130, 300])
    operator, K = Basis(kernel, B.tocsr()).at(A.tocsr()), exact(kernel, A.toarray(), B.toarray())
    monkeypatch.setattr(tiles, "weighted_sums", None)
    sums = operator.apply_segments(np.arange(2100), np.arange(300), coef, cuts, np.float32)
    expected = [coef[:, :130] @ K[:, :130].T, np.zeros((1, 2100)), coef[:, 130:] @ K[:, 130:].T]
    np.testing.assert_allclose(sums, expected, atol=5e-5)


@pytest.mark.parametrize("width", [49, 500, 4000])
def test_long_dot_products_are_within_their_error_bound(width):
    """Near copies are the worst case: their partial sums grow all the way."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9, width)).repeat(40, axis=0) + rng.normal(size=(360, width)) / 9
    kernel, every, coef = Kernel("rbf", 2 / width), np.arange(360), rng.normal(size=360)
    gram = Basis(kernel, X).gram()
    error = gram.apply(every, every, coef, np.float32) - exact(kernel, X, X) @ coef
    assert np.abs(error).max() < 3 * gram.rounding(every, coef, np.float32)


def test_the_arithmetic_follows_the_data_not_the_container():
    rng = np.random.default_rng(0)
    full, flags = rng.normal(size=(500, 60)), rng.random((500, 60)) < 0.1
    assert Basis(KERNELS[0], sparse.csr_array(full)).points.frame.dense
    assert not Basis(KERNELS[0], flags * 1.0).points.frame.dense
    assert not Basis(KERNELS[0], flags * 2.0 - 1).points.frame.dense


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_duplicates_are_the_rows_equal_in_features_and_label(container):
    rng = np.random.default_rng(0)
    X, labels = rng.integers(-1, 2, (2000, 4)) * 1.0, rng.integers(0, 2, 2000) * 1.0
    ordered, starts = group_duplicates(container(X), np.arange(2000), labels)
    table = np.column_stack([X, labels])
    assert len(starts) == len(np.unique(table, axis=0))
    assert sorted(ordered) == list(range(2000))
    assert all((table[run] == table[run[0]]).all() for run in np.split(ordered, starts[1:]))


@pytest.mark.parametrize(("dimensions", "expected"), [(3, True), (200, False)])
def test_neighbourhoods_follow_the_datas_own_dimension_not_its_width(dimensions, expected):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, dimensions)) @ rng.normal(size=(dimensions, 300))
    assert Basis(Kernel("rbf", 1e-3), X).gram().has_neighbourhoods() == expected


@pytest.mark.parametrize("columns", [1, 9000])
def test_an_inverted_index_gives_the_same_sums(columns):
    rng = np.random.default_rng(0)
    words = rng.zipf(1.1, 5000 * 80) % 20_000
    X = sparse.csr_array((rng.random(len(words)) / 9, (np.arange(5000).repeat(80), words)))
    kernel, rows = Kernel("rbf", 0.7), rng.choice(5000, 3000)
    gram, chosen, coef = (
        Basis(kernel, X).gram(),
        rng.choice(5000, columns),
        rng.normal(size=columns),
    )
    assert is_like_text(gram)
    assert not is_like_text(Basis(kernel, X[:, :2000]).gram())
    sums = Inverted(kernel, gram.left, gram.left).apply(rows, chosen, coef, np.float32)
    error = sums - rbf_kernel(X[rows], X, gamma=0.7) @ np.bincount(chosen, coef, 5000)
    assert np.abs(error).max() < 3 * gram.rounding(chosen, coef, np.float32)
