"""A cluster's models against one machine's, on uneven and empty partitions sorted by label."""

import dask
import numpy as np
import pandas as pd
import pytest
from cut_up import array, frame, named, problem
from optimality import dual_objectives, kkt_gap
from scipy import sparse
from sklearn import svm
from sklearn.base import clone

import margrave
from margrave import GEPSVM, IGEPSVM, SVC, LocalSVC, ProximalSVM, SearchCV
from margrave.cluster import exact, shuffle
from margrave.compose import cells

X, y = problem(14_000, 3)  # more than any of the samples
T, _ = problem(500, seed=1)
WEIGHTS = np.random.default_rng(0).integers(0, 3, len(y)) * 0.7
SMALL = slice(None, None, 7)


def assert_alike(found, expected, atol, rows=T):
    np.testing.assert_array_equal(found.classes_, expected.classes_)
    values = found.decision_function(rows), expected.decision_function(rows)
    np.testing.assert_allclose(*values, rtol=0, atol=atol)


@pytest.mark.parametrize(
    "model",
    [
        IGEPSVM(n_landmarks=60, random_state=3),
        IGEPSVM(kernel="linear", class_weight="balanced"),
        GEPSVM(kernel="poly", n_landmarks=20),
        ProximalSVM(n_landmarks=60, class_weight={0: 3, 1: 0}),
    ],
    ids=str,
)
def test_planes(client, model):
    expected = clone(model).fit(X, y, WEIGHTS)
    found = clone(model).fit(array(X, columns=3), array(y), array(WEIGHTS, (14_000,)))
    np.testing.assert_array_equal(found.landmarks_, expected.landmarks_)
    assert found.gamma_ == pytest.approx(expected.gamma_, rel=1e-13)
    assert_alike(found, expected, 1e-6)


@pytest.mark.parametrize("n_landmarks", ["auto", "all"])
def test_few_rows_are_all_landmarks_though_they_repeat(client, n_landmarks):
    rows, labels = np.tile(X[::100], (3, 1)), np.tile(y[::100], 3)
    model = ProximalSVM(1, n_landmarks=n_landmarks)
    found = clone(model).fit(array(rows), labels)
    assert len(found.landmarks_) == 140
    assert_alike(found, model.fit(rows, labels), 1e-9)


def test_a_rare_class_among_many_has_its_landmarks(client):
    rows, labels = problem(14_000, 30)
    labels[-1] = 30
    found = ProximalSVM(1, n_landmarks=130).fit(array(rows), labels.astype(str).astype(object))
    assert (found.landmarks_ == rows[-1]).all(axis=1).any()
    expected = ProximalSVM(1, n_landmarks=130).fit(rows, labels.astype(str))
    assert_alike(found, expected, 1e-8)


def test_cells_are_the_same_to_the_last_bit(client, monkeypatch):
    monkeypatch.setattr(shuffle, "_slices", lambda *_: 3)
    monkeypatch.setattr(margrave.cluster.cells, "_TASKS_PER_THREAD", 1)
    rows, labels = np.vstack([X, X[:3000]]), np.append(y, y[:3000])  # copies, far apart
    weights = np.append(WEIGHTS > 0, np.ones(3000))
    model = LocalSVC(SVC(gamma=0.3, probability=True, class_weight="balanced"), 2000)
    expected = clone(model).fit(rows, labels, weights)
    found = clone(model).fit(array(rows), array(labels), weights)
    np.testing.assert_array_equal(found.cell_sizes_, expected.cell_sizes_)
    np.testing.assert_array_equal(found.predict_proba(T), expected.predict_proba(T))


def test_regions_too_large_for_a_worker_are_divided_before_they_are_sent(monkeypatch):
    """With no client, threads do the work, and so they see these limits."""
    for name, value in {"_MOST_BRANCHES": 3, "_SAMPLE": 300, "_LOAD_VALUES": 10_000}.items():
        monkeypatch.setattr(cells, name, value)
    held, train = [], margrave.cluster.cells.train_cells
    monkeypatch.setattr(
        margrave.cluster.cells, "train_cells", lambda *a: held.append(len(a[2])) or train(*a)
    )
    model = LocalSVC(SVC(gamma=0.3), 500)
    expected, found = clone(model).fit(X, y), clone(model).fit(array(X), y)
    assert len(held) > 3 and max(held) < 1.3 * 10_000 / 4
    np.testing.assert_array_equal(found.cell_sizes_, expected.cell_sizes_)
    assert_alike(found, expected, 0)


@pytest.mark.parametrize(
    "params", [{"C": 10}, {"kernel": "linear", "class_weight": "balanced"}], ids=str
)
def test_svc_is_certified_over_all_rows(client, params):
    rows, labels, weights = X[::2], y[::2], WEIGHTS[::2]
    model = SVC(**params).fit(array(rows), array(labels), array(weights))
    gap, rounding = kkt_gap(model, rows, labels, weights)
    assert gap - rounding <= model.kkt_gap_ <= model.tol
    np.testing.assert_array_equal(rows[model.support_], model.support_vectors_)
    assert (np.diff(model.support_) > 0).all() and model.shape_fit_ == rows.shape
    assert model.get_params() == SVC(**params).get_params()
    assert model.fit_status_ == 0


def test_svc_reaches_libsvms_optimum_a_few_rows_at_a_time(client, monkeypatch):
    monkeypatch.setattr(exact, "_LEAST_BATCH", 1)
    rows, labels = problem(2000, noise=0.5)
    params = {"C": 5, "gamma": 0.5, "tol": 1e-7}
    found, peer = SVC(**params).fit(array(rows), labels), svm.SVC(**params).fit(rows, labels)
    objectives = [dual_objectives(each, rows, labels, 0.5) for each in (found, peer)]
    np.testing.assert_allclose(*objectives, rtol=1e-9)
    other = SVC(**params).fit(array(rows, (1500, 500)), labels)
    np.testing.assert_array_equal(other.dual_coef_, found.dual_coef_)


def test_svc_holds_few_rows_of_an_easy_problem_however_they_repeat(client, monkeypatch):
    rows, labels = problem(1500, noise=0)
    rows, labels = np.tile(rows, (40, 1)), np.tile(labels, 40)
    held, retrain = [], exact.refinement.retrain
    monkeypatch.setattr(
        exact.refinement, "retrain", lambda *a, **k: held.append(len(a[1].y)) or retrain(*a, **k)
    )
    model = SVC(C=100).fit(array(rows), labels)
    assert max(held) < len(rows) / 5
    assert kkt_gap(model, rows, labels)[0] <= model.kkt_gap_ + 1e-9 <= 1e-3


def test_svc_resumes_from_its_last_fit(client):
    model = SVC(warm_start=True).fit(X[SMALL], y[SMALL]).set_params(C=2)
    model.fit(array(X[SMALL]), y[SMALL])
    assert kkt_gap(model, X[SMALL], y[SMALL])[0] <= 1e-3


MODELS = [
    SVC(tol=1e-8, decision_function_shape="ovo"),
    LocalSVC(SVC(tol=1e-8), 1000),
    IGEPSVM(n_landmarks=40),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_frame_with_words_for_labels_gives_a_model_like_any_other(client, model, tmp_path):
    table = named(X[SMALL]).assign(kind=pd.Categorical(np.array(["x", "b", "m"])[y[SMALL]]))
    lazy, columns = frame(table), list("abcd")
    found = clone(model).fit(lazy[columns], lazy["kind"])
    expected = clone(model).fit(table[columns], table["kind"])
    assert vars(found).keys() == vars(expected).keys()
    margrave.save(found, tmp_path / "model")
    loaded = margrave.load(tmp_path / "model")
    assert loaded.feature_names_in_.tolist() == columns
    assert_alike(loaded, expected, 1e-5, named(T))


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_sparse_partitions(client, model):
    rows = sparse.csr_matrix(X[SMALL] * (np.abs(X[SMALL]) > 0.5))
    assert_alike(clone(model).fit(array(rows), y[SMALL]), clone(model).fit(rows, y[SMALL]), 1e-5)


def test_rows_are_matched_by_position_however_each_is_cut(client):
    rows, labels, model = X[SMALL], y[SMALL], ProximalSVM(n_landmarks=30)
    expected = clone(model).fit(named(rows), labels)
    for other in frame(pd.Series(labels), (1, 1999)), array(labels, (3, 0, 1997)), list(labels):
        found = clone(model).fit(frame(named(rows), (1200, 800)), other)
        assert_alike(found, expected, 1e-8, named(T))


def test_filtered_rows_and_parquet(client, tmp_path):
    frame(named(X).assign(y=y), (2000,) * 7).to_parquet(tmp_path)
    table, kept = dask.dataframe.read_parquet(tmp_path), X[:, 1] > 3
    table, lazy, model = table[table.b > 3], array(X), IGEPSVM(kernel="linear")
    expected = clone(model).fit(X[kept], y[kept])
    assert_alike(clone(model).fit(lazy[lazy[:, 1] > 3], y[kept]), expected, 1e-8)
    found = clone(model).fit(table[list("abcd")], table.y)
    np.testing.assert_allclose(found.coef_, expected.coef_)


def test_a_search_of_rows_in_memory_runs_on_every_worker(client):
    def process(*_):
        import os

        return os.getpid()

    grid, rows = {"gamma": [0.1, 0.3, 1, 3]}, (X[SMALL], y[SMALL])
    scoring = {"accuracy": "accuracy", "process": process}
    search = SearchCV(SVC(), grid, scoring=scoring, refit="accuracy")
    found = clone(search).fit(*rows).cv_results_
    with dask.config.set(scheduler="threads"):
        expected = clone(search).fit(*rows).cv_results_
    np.testing.assert_array_equal(found["mean_test_accuracy"], expected["mean_test_accuracy"])
    processes = {pid for fold in range(5) for pid in found[f"split{fold}_test_process"]}
    assert processes == set(client.run(process).values())
    assert set(expected["mean_test_process"]) == {process()}


@pytest.mark.parametrize(
    "search",
    [
        SearchCV(SVC(tol=1e-8), {"C": [0.1, 10]}, cv=2, scoring="roc_auc"),
        SearchCV(IGEPSVM(n_landmarks=30), {"nu": [0.01, 1]}, cv=2),
    ],
    ids=["SVC", "IGEPSVM"],
)
def test_a_search_of_rows_on_the_cluster(client, search):
    rows, labels = problem(1000, noise=0.5)
    rows, labels = named(rows), pd.Series(labels)
    found = clone(search).fit(frame(rows), frame(labels))
    with dask.config.set(scheduler="threads"):
        expected = clone(search).fit(rows, labels)
    scores = [each.cv_results_["mean_test_score"] for each in (found, expected)]
    np.testing.assert_allclose(*scores)
    assert_alike(found, expected, 1e-5, named(T))
    assert found.score(frame(rows), frame(labels)) == pytest.approx(expected.score(rows, labels))
