"""What is shared, what halving does, and the search's own life cycle."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

import margrave
from margrave import IGEPSVM, SVC, ProximalSVM, SearchCV
from margrave.planes.sums import GramSums
from margrave.search import halving
from margrave.search.folds import Split


@pytest.fixture
def summed_rows(monkeypatch):
    counts, over = [], GramSums.over
    monkeypatch.setattr(
        GramSums, "over", lambda rows, *more: counts.append(len(rows)) or over(rows, *more)
    )
    return counts


def test_warm_starts_take_fewer_steps():
    X, y = make_classification(3000, 6, flip_y=0.2, random_state=0)
    options = {"scoring": lambda model, *_: model.n_iter_.sum(), "cv": 2, "refit": False}
    warm, cold = (
        kind(SVC(), {"C": [1.0, 1.01]}, **options).fit(X, y).cv_results_["mean_test_score"]
        for kind in (SearchCV, GridSearchCV)
    )
    assert warm[0] == cold[0]
    assert warm[1] < cold[1] / 2


def test_each_fit_along_a_path_is_certified_truly():
    X, y = make_classification(2600, 6, flip_y=0.1, random_state=0)
    train, test = np.arange(2400), np.arange(2400, 2600)

    def gap(model, *_):
        coef, sign = np.zeros(len(train)), 2 * y[train] - 1
        coef[model.support_] = model.dual_coef_[0]
        residual = sign - rbf_kernel(X[train], gamma=model.gamma_) @ coef
        assert abs(coef.sum()) < 1e-8 and (abs(coef) <= model.C).all()
        rising, falling = coef < model.C * (sign > 0), coef > -model.C * (sign < 0)
        return residual[rising].max() - residual[falling].min()

    grid = {"C": [0.1, 0.3, 7, 110], "gamma": [0.1, 3]}
    search = SearchCV(SVC(), grid, cv=[(train, test)], scoring=gap, error_score="raise")
    assert search.fit(X, y).cv_results_["mean_test_score"].max() <= 1e-3


def test_planes_sum_many_rows_once_for_all_folds_and_the_refit(summed_rows, tmp_path):
    X, y = make_moons(20_000, noise=0.3, random_state=0)
    model, grid = IGEPSVM(n_landmarks=40), {"nu": [0.001, 0.01, 0.1]}
    search = SearchCV(model, grid).fit(X, y)
    assert summed_rows == [20_000]

    plain = clone(model).set_params(**search.best_params_).fit(X, y)
    margrave.save(search.best_estimator_, tmp_path / "best")
    values = margrave.load(tmp_path / "best").decision_function(X)
    np.testing.assert_allclose(values, plain.decision_function(X), atol=1e-5)
    same_map = IGEPSVM(landmarks=plain.landmarks_, gamma=plain.gamma_)
    expected = GridSearchCV(same_map, grid).fit(X, y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], expected, atol=1e-4)


@pytest.mark.parametrize("rows, outlier", [(1000, 0), (20_000, 300)])
def test_folds_have_their_own_map_if_held_out_rows_would_shape_it(summed_rows, rows, outlier):
    X, y = make_moons(rows, noise=0.3, random_state=0)
    X[0] = outlier
    SearchCV(ProximalSVM(n_landmarks=40), {"C": [1, 10, 100]}, refit=False).fit(X, y)
    assert summed_rows == [rows * 4 // 5] * 5


def test_threads_do_not_change_the_scores():
    X, y = make_moons(2500, noise=0.3, random_state=0)
    one, three = (
        SearchCV(SVC(), {"C": [1, 10]}, scoring="roc_auc", n_jobs=count).fit(X, y)
        for count in (1, 3)
    )
    assert (one.cv_results_["mean_test_score"] == three.cv_results_["mean_test_score"]).all()


def test_each_fit_keeps_its_own_max_time():
    X, y = make_moons(4000, noise=0.3, random_state=0)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        SearchCV(SVC(max_time=1e-9), {"C": [100]}, refit=False, cv=2).fit(X, y)


def test_halving_narrows_the_field_and_ends_on_all_rows():
    X, y = make_moons(12_000, noise=0.2, random_state=0)
    grid = {"C": [0.01, 0.1, 1], "gamma": [0.01, 0.1, 2]}
    search = SearchCV(SVC(tol=1e-6), grid, cv=2, halving=True).fit(X, y)
    results = search.cv_results_
    assert results["iter"].tolist() == [0] * 9 + [1] * 3
    assert results["n_resources"].tolist() == [4000] * 9 + [12_000] * 3
    assert search.best_index_ >= 9
    first = results["mean_test_score"][:9]
    kept = [results["params"].index(each) for each in results["params"][9:]]
    assert first[kept].min() >= np.delete(first, kept).max()
    expected = cross_val_score(SVC(tol=1e-6, **search.best_params_), X, y, cv=2).mean()
    assert search.best_score_ == pytest.approx(expected)


def test_halving_keeps_rare_classes_and_folds_apart():
    classes = np.r_[np.zeros(30_000, int), 1, 1]
    splits = [Split(*each) for each in KFold(2, shuffle=True, random_state=0).split(classes)]
    order = np.random.default_rng(0).permutation(len(classes))
    for whole, part in zip(splits, halving.thinned(splits, 0.2, classes, order), strict=True):
        assert len(part.train) == pytest.approx(3000, abs=2)
        for every, some in zip(whole, part, strict=True):
            assert set(some) <= set(every) and set(classes[some]) == set(classes[every])


def test_life_cycle(capsys):
    X, y = make_moons(200, noise=0.3, random_state=0)
    estimator = SVC()
    search = SearchCV(estimator, {"C": [1, 10]}, verbose=1).fit(X, y)
    assert "10 of 10 fits" in capsys.readouterr().err
    assert vars(estimator) == vars(SVC())
    assert pickle.loads(pickle.dumps(search)).score(X, y) == search.score(X, y)
    assert cross_val_score(search, X, y, cv=2).mean() > 0.8

    results = search.cv_results_
    with pytest.raises(ValueError, match="NaN"):
        search.fit(X * np.nan, y)
    with pytest.raises(ValueError, match="Invalid parameter 'cost'"):
        search.set_params(param_grid={"cost": [1]}).fit(X, y)
    assert search.cv_results_ is results


def test_an_error_in_one_group_stops_the_others():
    calls = []

    def broken(*_):
        calls.append(None)
        raise ZeroDivisionError

    X, y = make_moons(2000, noise=0.3, random_state=0)
    grid = {"gamma": np.linspace(0.1, 2, 40)}
    with pytest.raises(ZeroDivisionError):
        SearchCV(SVC(), grid, scoring=broken, error_score="raise", n_jobs=2).fit(X, y)
    assert len(calls) < 200
