import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from margrave.plot import SearchDisplay, TradeOffDisplay

X, y = load_iris(return_X_y=True)


def outlined(display):
    column, row = display.ax_.patches[-1].get_xy()[:4].mean(axis=0).round().astype(int)
    return display.x_values[column], display.y_values[row]


def test_each_cell_is_the_best_over_the_other_parameters():
    grid = {"svc__C": [10, 0.1, 1, 100], "svc__gamma": ["scale", 5.0, 0.01], "svc__tol": [1, 1e-3]}
    search = GridSearchCV(make_pipeline(SVC()), grid, cv=2).fit(X, y)
    display = SearchDisplay.from_search(search)
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("C", "gamma")
    assert (display.x_values, display.y_values) == ([0.1, 1, 10, 100], [0.01, 5.0, "scale"])
    expected = search.cv_results_["mean_test_score"].reshape(4, 3, 2).max(axis=2)
    np.testing.assert_array_equal(display.im_.get_array(), expected[[1, 2, 0, 3], ::-1].T)
    assert outlined(display) == (search.best_params_["svc__C"], search.best_params_["svc__gamma"])


def test_halving_outlines_its_winner():
    grid = {"C": [0.1, 1, 10], "gamma": [0.01, 0.1, 1]}
    search = HalvingGridSearchCV(SVC(), grid, cv=2, random_state=0).fit(X, y)
    best = search.best_params_
    assert outlined(SearchDisplay.from_search(search)) == (best["C"], best["gamma"])


def test_one_parameter_several_metrics_and_unhashable_values():
    grid = {"class_weight": [None, {0: 2}]}
    scoring = ["accuracy", "f1_macro"]
    search = GridSearchCV(SVC(), grid, cv=2, scoring=scoring, refit="f1_macro").fit(X, y)
    scores = SearchDisplay.from_search(search).scores
    np.testing.assert_array_equal(scores, [search.cv_results_["mean_test_f1_macro"]])
    with pytest.raises(ValueError, match="'C' was not searched"):
        SearchDisplay.from_search(search, x="C")
    with pytest.raises(ValueError, match="'recall' was not scored"):
        SearchDisplay.from_search(search, metric="recall")
    with pytest.raises(ValueError, match="a fitted search"):
        SearchDisplay.from_search(GridSearchCV(SVC(), grid))


def test_failed_candidates_leave_gaps(words):
    params = [{"a$b$": "$x^$", "C": 1}, {"a$b$": "y", "C": 2}, {"C": 3}]
    display = SearchDisplay.from_search({"params": params, "mean_test_score": [0.5, np.nan, 0.7]})
    assert np.isfinite(display.scores).sum() == 2
    assert {"a$b$", "$x^$", "0.500", "0.700"} <= set(words(display))


def test_the_frontier_joins_the_unbeaten(words):
    names = ["_slow", "$5 to $10", "beaten", "fa\x00st", "none"]
    seconds, scores = [9, 2, 3, 1, np.nan], [0.9, 0.8, 0.7, 0.6, np.nan]
    display = TradeOffDisplay(names, seconds, scores, cut_short=[1, 0, 0, 0, 0]).plot()
    assert display.frontier_.get_xydata().tolist() == [[1, 0.6], [2, 0.8], [9, 0.9]]
    assert words(display)[-5:] == [
        *("_slow (cut short)", "$5 to $10", "beaten", "fa st", "none (no result)")
    ]
    with pytest.raises(ValueError, match="one value for each name"):
        TradeOffDisplay(names, [1], [1])
