import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from margrave import SVC, LocalSVC
from margrave.compose import cells


def board(rows, classes=2, seed=0):
    X = np.random.default_rng(seed).random((rows, 2)) * 4
    return X, np.floor(X).sum(axis=1).astype(int) % classes


def test_each_cell_is_libsvm_on_its_rows_with_the_full_datas_gamma():
    X, y = board(3000)
    model = LocalSVC(SVC(tol=1e-7), 200, overlap=0).fit(X, y)
    cell, values = model.apply(X), model.decision_function(X)
    np.testing.assert_array_equal(np.bincount(cell), model.cell_sizes_)
    for number, machine in enumerate(model.estimators_):
        rows, labels = X[cell == number], y[cell == number]
        expected = 2 * labels - 1
        assert (machine is None) == (len(set(labels)) == 1)
        if machine is not None:
            peer = svm.SVC(gamma=1 / (2 * X.var()), tol=1e-7).fit(rows, labels)
            expected = peer.decision_function(rows)
            if (abs(machine.dual_coef_) == 1).all():  # no free vector, so no one intercept
                expected += machine.intercept_ - peer.intercept_
        np.testing.assert_allclose(values[cell == number], expected, atol=1e-3)


def test_one_cell_is_the_exact_svc():
    X, y = board(500, 3)
    expected = SVC(gamma=2).fit(X, y).decision_function(X)
    np.testing.assert_array_equal(LocalSVC(SVC(gamma=2)).fit(X, y).decision_function(X), expected)


def test_overlap_lends_the_rows_near_a_border_to_the_next_cell():
    X = np.linspace(0, 1, 2000)[:, None]
    model = LocalSVC(cell_size=1000, overlap=0.1).fit(X, np.arange(2000) % 2)
    assert model.cell_sizes_.sum() in (2199, 2200)  # two rows equally near are treated alike
    vectors = np.concatenate([machine.support_vectors_ for machine in model.estimators_])
    values, counts = np.unique(vectors, return_counts=True)
    assert np.ptp(values[counts == 2]) == pytest.approx(0.1, abs=0.005)


def test_crowded_regions_are_split_again(monkeypatch):
    monkeypatch.setattr(cells, "_MOST_BRANCHES", 3)
    X = np.random.default_rng(0).lognormal(sigma=3, size=(6000, 2))
    model = LocalSVC(SVC(gamma=1), 100, overlap=0).fit(X, np.arange(6000) % 2)
    trained = [machine is not None for machine in model.estimators_]
    assert model.cell_sizes_[trained].max() <= 200
    np.testing.assert_array_equal(np.bincount(model.apply(X)), model.cell_sizes_)


def test_rows_without_clusters_are_still_divided():
    X = sparse.random_array((6000, 50_000), density=4e-4, format="csr", rng=0)
    model = LocalSVC(cell_size=400).fit(X, np.arange(6000) % 2)
    assert model.cell_sizes_.max() <= 2 * 1.3 * 400
    assert model.cell_sizes_.sum() <= 2 * 6000


def test_rows_that_cannot_be_told_apart_share_a_cell():
    model = LocalSVC(cell_size=1).fit(np.ones((40, 2)), np.arange(40) % 10)
    assert model.cell_sizes_.tolist() == [10]


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_many_classes_though_each_cell_sees_few(container):
    (X, y), (T, u) = board(6000, 7), board(2000, 7, seed=1)
    names = np.array(list("gfedcba"))
    model = LocalSVC(SVC(C=100, gamma=4, probability=True), 150).fit(container(X), names[y])
    assert {len(getattr(machine, "classes_", "a")) for machine in model.estimators_} >= {1, 2, 3}
    probabilities = model.predict_proba(T)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(T))
    assert model.score(T, names[u]) > 0.97
    assert np.mean(model.classes_[model.decision_function(T).argmax(axis=1)] == names[u]) > 0.97


def test_a_rows_value_does_not_depend_on_its_batch():
    X, y = board(3000)
    model = LocalSVC(cell_size=300).fit(X, y)
    alone = [model.decision_function(row[None])[0] for row in X[:40]]
    np.testing.assert_array_equal(model.decision_function(np.vstack([X, X + 1e9]))[:40], alone)


def test_cells_not_reached_in_time_predict_their_majority():
    X, y = board(5000)
    with pytest.warns(ConvergenceWarning, match="commonest class"):
        model = LocalSVC(cell_size=100, max_time=1e-9).fit(X, y)
    assert model.score(X, y) > 0.7
