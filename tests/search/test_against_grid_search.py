"""GridSearchCV, which fits every candidate afresh, is the oracle."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import svm
from sklearn.datasets import make_classification, make_friedman1
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import margrave
from margrave import GEPSVM, IGEPSVM, SVC, SVR, NuSVC, NuSVR, ProximalSVM, SearchCV

TIGHT = 1e-8


def labelled(rows=150, classes=2, seed=0):
    return make_classification(
        rows, 5, n_informative=4, n_redundant=0, n_classes=classes, flip_y=0.1, random_state=seed
    )


def mean_value(model, X, y=None, sample_weight=None):
    """A score that shows any difference between two models."""
    return float(np.tanh(getattr(model, "decision_function", model.predict)(X)).mean())


def assert_same_search(estimator, grid, X, y, peer=None, atol=1e-5, params=None, **options):
    options = {"cv": 3, "scoring": mean_value} | options
    ours = SearchCV(estimator, grid, **options).fit(X, y, **params or {})
    theirs = GridSearchCV(peer or estimator, grid, **options).fit(X, y, **params or {})
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key, expected in theirs.cv_results_.items():
        if key.startswith("split"):
            np.testing.assert_allclose(ours.cv_results_[key], expected, atol=atol, err_msg=key)
    return ours, theirs


@pytest.mark.parametrize("rows, classes", [(150, 2), (200, 4), (2600, 2), (2700, 3)])
def test_svc_scores_as_libsvm_does(rows, classes):
    grid = {"C": [3, 0.1, 0.7], "gamma": ["scale", 0.05]}
    options = {"tol": 1e-6, "decision_function_shape": "ovo"}
    X, y = labelled(rows, classes)
    assert_same_search(SVC(**options), grid, X, y, svm.SVC(**options), atol=1e-4, cv=2)


CLASSIFIERS = [
    (SVC(tol=TIGHT, class_weight="balanced"), {"C": [0.3, 1, 10]}),
    (SVC(tol=TIGHT), [{"kernel": ["linear", "poly"], "C": [0.1, 1]}, {"gamma": [0.1, 1]}]),
    (SVC(tol=TIGHT, gamma=1), {"C": [1, np.inf], "class_weight": [None, {0: 3}]}),
    (SVC(kernel="sigmoid"), {"C": [1, 10, 100]}),
    (NuSVC(tol=TIGHT), {"nu": [0.5, 0.3, 0.4]}),
    (IGEPSVM(), {"nu": [0.01, "auto", 1], "gamma": ["scale", 0.5]}),
    (IGEPSVM(kernel="linear", class_weight="balanced"), {"nu": [0.01, 0.1, "auto"]}),
    (GEPSVM(kernel="linear"), {"delta": [0.01, 1]}),
    (ProximalSVM(gamma=0.1, landmarks=labelled(20, seed=1)[0]), {"C": [0.1, 10]}),
    (margrave.TwinSVM(kernel="linear"), {"C": [0.1, 1]}),
    (margrave.RSVM(n_landmarks=20), {"C": [0.1, 1]}),
    (margrave.LagrangianSVM(n_landmarks=20), {"C": [0.1, 1]}),
    (margrave.ReducedSVC(), {"estimator__C": [0.1, 1]}),
    (margrave.LocalSVC(cell_size=50), {"estimator__C": [0.1, 1]}),
]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("estimator, grid", CLASSIFIERS, ids=lambda each: type(each).__name__)
def test_classifiers(estimator, grid, weighted):
    X, y = labelled(classes=2 + weighted)
    params = {"sample_weight": np.arange(len(y)) % 4} if weighted else {}
    ours, theirs = assert_same_search(estimator, grid, X, y, params=params, return_train_score=True)
    assert type(ours.best_estimator_) is type(estimator)
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-6)
    assert vars(ours.best_estimator_).keys() == vars(theirs.best_estimator_).keys()
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("rows", [100, 1300])
@pytest.mark.parametrize(
    "estimator, grid",
    [
        (SVR(tol=TIGHT), {"C": [0.3, 2], "epsilon": [0.05, 0.3]}),
        (NuSVR(tol=TIGHT), {"C": [0.3, 2], "nu": [0.2, 0.6]}),
        (margrave.OneClassSVM(tol=TIGHT), {"nu": [0.11, 0.32]}),
    ],
)
def test_regression_and_outliers(estimator, grid, rows):
    X, y = make_friedman1(rows, noise=1, random_state=0)
    y = None if isinstance(estimator, margrave.OneClassSVM) else (y - y.mean()) / y.std()
    assert_same_search(estimator, grid, X, y)


def test_another_library_s_estimator():
    assert_same_search(Ridge(), {"alpha": [0.1, 10]}, *labelled(), scoring=None)


def test_probabilities():
    model = SVC(tol=TIGHT, probability=True)
    assert_same_search(model, {"C": [0.5, 5]}, *labelled(classes=3), scoring="neg_log_loss")


def test_precomputed_and_callable_kernels():
    X, y = labelled()
    assert_same_search(SVC(kernel="precomputed", tol=TIGHT), {"C": [1, 4]}, rbf_kernel(X), y)
    assert_same_search(SVC(kernel=rbf_kernel, tol=TIGHT), {"C": [1, 4]}, X, y)


@pytest.mark.parametrize("kind", [sparse.csr_array, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize("model", [SVC(tol=TIGHT), ProximalSVM(), ProximalSVM(kernel="linear")])
def test_kinds_of_input_under_the_default_score(model, kind):
    X, y = labelled(classes=3)
    y = pd.Series(np.array(["a", "b", "c"])[y], index=np.arange(len(y))[::-1])
    assert_same_search(model, {"C": [1, 4]}, kind(X), y, scoring=None, return_train_score=True)


@pytest.mark.parametrize("last", [SVC(tol=TIGHT), ProximalSVM(kernel="linear")])
def test_a_pipeline_learns_from_training_rows_alone(last):
    """Noise features chosen on all the rows would score about 0.9."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(90, 2000)), np.arange(90) % 2
    inner = Pipeline([("choose", SelectKBest(k=20)), ("model", last)])
    pipeline = Pipeline([("scale", StandardScaler(copy=False)), ("inner", inner)])
    grid = {"scale": [StandardScaler(copy=False), MinMaxScaler()], "inner__model__C": [1, 10]}
    ours, _ = assert_same_search(pipeline, grid, X, y, scoring="accuracy", refit=False)
    assert ours.best_score_ < 0.65


def test_a_pipeline_s_last_step_may_be_searched_and_weighted():
    X, y = labelled()
    pipeline = make_pipeline(PCA(3), SVC())
    grid = {"svc": [SVC(tol=TIGHT), ProximalSVM()], "svc__C": [0.5, 2]}
    assert_same_search(pipeline, grid, X, y, params={"svc__sample_weight": 1 + np.arange(150) % 3})


@pytest.mark.parametrize(
    "cv", [GroupKFold(3), ShuffleSplit(3, test_size=0.5, random_state=0), TimeSeriesSplit(3)]
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_any_splitter(cv):
    model, params = ProximalSVM(kernel="linear"), {"groups": np.arange(150) % 7}
    assert_same_search(model, {"C": [1, 4]}, *labelled(), cv=cv, params=params)


def test_a_class_that_a_fold_never_trains_on():
    X, y = labelled()
    y[0] = 2
    with pytest.warns(UserWarning, match="least populated"):
        assert_same_search(ProximalSVM(kernel="linear"), {"C": [1, 4]}, X, y, scoring="accuracy")


@pytest.mark.parametrize("refit", ["roc_auc", False, lambda results: 1])
def test_several_metrics(refit):
    ours, theirs = assert_same_search(
        SVC(tol=TIGHT), {"C": [0.1, 1, 9]}, *labelled(), scoring=["f1", "roc_auc"], refit=refit
    )
    for name in "best_index_", "best_params_", "best_score_", "multimetric_", "n_splits_":
        assert getattr(ours, name, None) == getattr(theirs, name, None)


@pytest.mark.parametrize(
    "model, grid",
    [(NuSVC(tol=TIGHT), {"nu": [0.3, 0.999, -1]}), (IGEPSVM(), {"nu": [-1, 0.1, "wrong", 1]})],
)
def test_a_faulty_candidate_fails_alone(model, grid):
    X, y = labelled()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ours, _ = assert_same_search(model, grid, X, y)
    assert sum(each.category is FitFailedWarning for each in caught) == 2
    assert np.isnan(ours.cv_results_["mean_test_score"]).sum() == 2
    with pytest.raises(ValueError, match="nu"):
        SearchCV(model, grid, error_score="raise").fit(X, y)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(st.floats(0.05, 50), min_size=1, max_size=4), st.integers(0, 99), st.booleans())
def test_any_values_of_c_with_repeated_rows(values, seed, balanced):
    X, y = labelled(60, 3, seed)
    model = SVC(tol=TIGHT, class_weight="balanced" if balanced else None)
    model.set_params(decision_function_shape="ovo")
    assert_same_search(model, {"C": values}, np.r_[X, X[:30]], np.r_[y, y[:30]])
