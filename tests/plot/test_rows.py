import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_iris, make_moons
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import margrave
from margrave.plot import DecisionDisplay, ReductionDisplay
from margrave.reduce import CURE, EdgeKMeans, RandomSubset

X, y = make_moons(300, noise=0.2, random_state=0)
IRIS = load_iris(return_X_y=True)


def draw(model, X=X, y=y, **options):
    return DecisionDisplay.from_estimator(model, X, y, grid_resolution=40, **options)


def grid(display):
    return np.column_stack([display.xx0.ravel(), display.xx1.ravel()])


def lines(display):
    """The points of each set of contours, in the order drawn."""
    contours = [each for each in display.ax_.collections if hasattr(each, "levels")]
    return [np.vstack([path.vertices for path in each.get_paths()]) for each in contours]


@pytest.mark.parametrize(
    ("model", "has_margins", "has_vectors"),
    [
        (margrave.SVC(), True, True),
        (margrave.SVC(probability=True), True, True),
        (margrave.ReducedSVC(CURE(), refine=0), True, True),
        (margrave.LocalSVC(cell_size=100), True, True),
        (margrave.ProximalSVM(), True, False),
        (margrave.IGEPSVM(), False, False),
        (svm.SVC(), True, True),
        (GridSearchCV(svm.SVC(), {"C": [1, 2]}, cv=2), True, True),
        (make_pipeline(PolynomialFeatures(), margrave.SVC()), True, False),
    ],
)
def test_regions_are_the_predictions(model, has_margins, has_vectors, words):
    display = draw(model.fit(X, y))
    np.testing.assert_array_equal(display.regions.ravel(), model.predict(grid(display)))
    assert ("margins" in words(display)) == has_margins
    assert (display.support is not None) == has_vectors


def test_a_pipeline_is_drawn_in_the_users_units():
    wide = X * [1000, 0.01] + 5
    model = make_pipeline(StandardScaler(), margrave.SVC(kernel="linear")).fit(wide, y)
    display = draw(model, wide)
    np.testing.assert_allclose(display.support.points, wide[model[-1].support_])
    boundary, margins = map(model.decision_function, lines(display))
    np.testing.assert_allclose(boundary, 0, atol=1e-6)
    np.testing.assert_allclose(abs(margins), 1, atol=1e-6)


def test_each_plane_runs_through_its_class():
    along = np.linspace(-1, 1, 50)
    crossed = np.vstack([np.c_[along, 2 * along], np.c_[along, -along]])
    labels = np.repeat(["steep", "gentle"], 50)
    model = margrave.GEPSVM(1e-9, kernel="linear").fit(crossed, labels)
    *_, gentle, steep = lines(draw(model, crossed, labels))
    np.testing.assert_allclose(gentle[:, 1], -gentle[:, 0], atol=1e-6)
    np.testing.assert_allclose(steep[:, 1], 2 * steep[:, 0], atol=1e-6)


@pytest.mark.parametrize("form", [np.array, sparse.coo_array, pd.DataFrame, np.ndarray.tolist])
def test_more_features_are_projected(form, words):
    X, y = IRIS
    model = margrave.SVC().fit(form(X), y)
    display = draw(model, form(X), y)
    axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][:2]
    expected = (X - X.mean(axis=0)) @ axes.T
    axes *= np.sign(expected[0] * display.rows.points[0])[:, None]
    np.testing.assert_allclose(display.rows.points, (X - X.mean(axis=0)) @ axes.T, atol=1e-9)
    slice_ = grid(display) @ axes + X.mean(axis=0)
    np.testing.assert_array_equal(display.regions.ravel(), model.predict(form(slice_)))
    assert "Principal component 1 (92% of variance)" in words(display)


def test_one_class_needs_no_labels(words):
    model = margrave.OneClassSVM(nu=0.1).fit(X)
    display = draw(model, y=None)
    np.testing.assert_array_equal(display.rows.codes, model.predict(X) > 0)
    assert "outlier" in words(display) and "margins" not in words(display)


@pytest.mark.filterwarnings("error")
def test_labels_and_column_names_stay_text(words):
    names, labels = ["$ per $x^", r"a\$b$"], ["$1-$5", "_<b>&"]
    table, target = pd.DataFrame(X, columns=names), pd.Series(np.array(labels)[y])
    for display in (
        draw(margrave.TwinSVM().fit(table, target), table, target),
        ReductionDisplay.from_reducer(EdgeKMeans(), table, target),
    ):
        assert {*names, *labels} <= set(words(display))


def test_many_rows_are_thinned_but_a_rare_class_shows(words):
    X = np.random.default_rng(0).random((200_000, 2))
    y = 1 * (X[:, 0] > 0.5)
    y[:3] = 2
    display = ReductionDisplay.from_reducer(RandomSubset(0.5), X, y, max_points=500)
    assert sum(len(each.get_offsets()) for each in display.ax_.collections) < 1200
    assert (display.rows.codes == 2).sum() == 3
    assert f"kept ({len(display.kept.points)} of 100,000)" in words(display)


@pytest.mark.parametrize("reducer", [EdgeKMeans, CURE, RandomSubset])
def test_kept_and_made_rows_are_the_reducers(reducer):
    reducer = reducer(random_state=0)
    display = ReductionDisplay.from_reducer(reducer, X, y)
    rows, labels = reducer.fit_resample(X, y)
    assert display.kept.total == len(reducer.sample_indices_)
    np.testing.assert_array_equal(np.vstack([display.kept.points, display.made.points]), rows)
    np.testing.assert_array_equal(np.r_[display.kept.codes, display.made.codes], labels)


def test_refusals_name_the_cause():
    with pytest.raises(NotFittedError):
        draw(margrave.SVC())
    with pytest.raises(ValueError, match="not a classifier"):
        draw(margrave.SVR().fit(X, y))
    with pytest.raises(ValueError, match="label 2, which the model does not know"):
        draw(margrave.SVC().fit(X, y), y=y + 1)
    with pytest.raises(ValueError, match="at least two features"):
        draw(margrave.SVC().fit(X[:, :1], y), X[:, :1])
    with pytest.raises(ValueError, match="precomputed"):
        draw(margrave.SVC(kernel="precomputed").fit(X @ X.T, y), X @ X.T)
