import math

import numpy as np
import pytest
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from margrave import SVC, ReducedSVC
from margrave.compose import refinement
from margrave.reduce import CURE, ClusterCenters, DensityEdges, EdgeKMeans, RandomSubset

REDUCERS = [EdgeKMeans, CURE, DensityEdges, ClusterCenters, RandomSubset]
PARAMS = {"C": 10, "gamma": 2, "decision_function_shape": "ovo"}


def board(rows, classes=2, seed=0):
    X = np.random.default_rng(seed).random((rows, 2)) * 4
    return X, np.floor(X).sum(axis=1).astype(int) % classes


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("reducer", REDUCERS)
def test_exact_refinement_reaches_libsvms_optimum(reducer, classes):
    X, y = board(2500, classes)
    model = ReducedSVC(reducer(), SVC(tol=1e-7, **PARAMS), "exact").fit(X, y)
    for peer, atol in (SVC, 1e-5), (svm.SVC, 2e-3):  # LIBSVM keeps its kernel in float32
        expected = peer(tol=1e-7, **PARAMS).fit(X, y).decision_function(X)
        np.testing.assert_allclose(model.decision_function(X), expected, atol=atol)
    assert model.estimator_.kkt_gap_ <= 1e-7
    np.testing.assert_array_equal(X[model.support_], model.estimator_.support_vectors_)


@pytest.mark.parametrize("classes", [2, 4])
def test_enough_rounds_reach_the_optimum_without_ever_holding_all_rows(classes):
    X, y = board(8000, classes)
    model = ReducedSVC(CURE(100), SVC(tol=1e-7, **PARAMS), refine=50).fit(X, y)
    expected = SVC(tol=1e-7, **PARAMS).fit(X, y).decision_function(X)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-4)
    assert model.n_rounds_ < 10
    assert model.n_rows_[-1] < len(y)


def test_the_loop_takes_any_scan():
    X, y = board(4000)

    def rows_at(numbers):
        return refinement.Rows(numbers, X[numbers], y[numbers], np.ones(len(numbers)))

    def worst_few(model, in_hand):
        others = np.setdiff1d(np.arange(4000), in_hand)
        shortfalls = 1 - (2 * y[others] - 1) * model.decision_function(X[others])
        worst = np.argsort(-shortfalls)[:200]
        return rows_at(others[worst]), shortfalls[worst]

    model, start = SVC(tol=1e-7, **PARAMS).fit(X[:100], y[:100]), rows_at(np.arange(100))
    list(refinement.refine(model, start, worst_few, math.inf, 0))
    expected = SVC(tol=1e-7, **PARAMS).fit(X, y).decision_function(X)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-4)


@pytest.mark.parametrize("reducer", REDUCERS)
def test_no_refinement_is_the_reducer_then_an_svc_with_the_full_datas_settings(reducer):
    X, y = board(3000)
    y[X[:, 0] < 2] = 0
    machine = SVC(class_weight="balanced", tol=1e-7)
    model = ReducedSVC(reducer(random_state=1), machine, refine=0).fit(X, y)
    rows, labels = reducer(random_state=1).fit_resample(X, y)
    balanced = dict(enumerate(len(y) / 2 / np.bincount(y)))
    peer = svm.SVC(gamma=1 / (2 * X.var()), class_weight=balanced, tol=1e-7).fit(rows, labels)
    np.testing.assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-3)
    assert (model.n_rows_, model.n_rounds_) == ([len(rows)], 0)
    is_real = model.support_ >= 0
    vectors = model.estimator_.support_vectors_
    np.testing.assert_array_equal(X[model.support_[is_real]], vectors[is_real])
    assert machine.get_params() == SVC(class_weight="balanced", tol=1e-7).get_params()


@pytest.mark.parametrize("reducer", REDUCERS)
def test_automatic_refinement_agrees_with_the_exact_model_on_fewer_rows(reducer):
    (X, y), (T, _) = board(20_000), board(5000, seed=1)
    model = ReducedSVC(reducer(), SVC(**PARAMS)).fit(X, y)
    assert np.mean(model.predict(T) != SVC(**PARAMS).fit(X, y).predict(T)) < 1e-3
    assert model.n_rows_[-1] < len(y) / 2
    np.testing.assert_array_equal(X[model.support_], model.estimator_.support_vectors_)
    assert list(model.times_) == ["reduce", "train", "refine"]


@pytest.mark.parametrize("rounds", [1, 2])
def test_a_number_of_rounds_ends_on_a_tight_fit(rounds):
    model = ReducedSVC(RandomSubset(50), SVC(**PARAMS), rounds).fit(*board(5000))
    assert model.n_rounds_ == rounds
    assert model.estimator_.kkt_gap_ <= model.estimator_.tol == 1e-3


def test_probabilities_are_calibrated_on_all_rows():
    X, y = board(2000, 3)
    machine = SVC(probability=True, tol=1e-6, **PARAMS)
    found = ReducedSVC(estimator=machine).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(found, machine.fit(X, y).predict_proba(X), atol=1e-3)


def test_a_reducer_that_runs_out_of_time_gives_way_to_random_rows():
    X, y = board(5000)
    with pytest.warns(ConvergenceWarning) as caught:
        model = ReducedSVC(estimator=SVC(**PARAMS), max_time=1e-9).fit(X, y)
    assert "using random rows" in str(caught[0].message)
    assert isinstance(model.reducer_, RandomSubset)
    assert model.score(X, y) > 0.8


def test_a_round_cut_short_leaves_the_model_before_it(monkeypatch):
    X, y = board(8000)
    model = SVC(**PARAMS).fit(X[:300], y[:300])
    expected = model.decision_function(X)
    everything = refinement.Rows(np.arange(8000), X, y, np.ones(8000))
    start, rest = (refinement.Rows(*(f[part] for f in everything)) for part in np.s_[:300, 300:])
    model.max_iter = 20
    monkeypatch.setattr(refinement, "time_left", lambda: 1.0)
    with pytest.warns(ConvergenceWarning):
        rounds = list(refinement.refine(model, start, lambda *_: (rest, np.ones(7700)), 5, 0))
    assert rounds == []
    np.testing.assert_array_equal(model.decision_function(X), expected)


def test_a_search_reaches_the_default_parts():
    grid = {"estimator__gamma": [1e-3, 2], "reducer__n_neighbors": [5]}
    best = GridSearchCV(ReducedSVC(), grid, cv=2).fit(*board(1000)).best_estimator_
    assert (best.estimator_.gamma, best.reducer_.n_neighbors) == (2, 5)
