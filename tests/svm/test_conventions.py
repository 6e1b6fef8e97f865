"""Life inside scikit-learn."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from margrave import SVC, SVR, NuSVC, NuSVR, OneClassSVM


def excused(estimator):
    """scikit-learn excuses its own NuSVC from this check too."""
    reason = "nu caps the errors, so no weight can make one class take 87% of the rows"
    return {"check_class_weight_classifiers": reason} if isinstance(estimator, NuSVC) else {}


@pytest.mark.filterwarnings("ignore:.*raise nu")  # some checks give equal rows random labels
@parametrize_with_checks(
    [SVC(), NuSVC(nu=0.35), SVR(), NuSVR(), OneClassSVM()],  # one check's classes allow no more
    expected_failed_checks=excused,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_has_every_parameter_of_scikit_learn_with_its_default(machine):
    theirs = getattr(svm, machine.__name__)().get_params()
    theirs |= {"probability": False} if "probability" in theirs else {}
    assert theirs.items() <= machine().get_params().items()
    assert all(f"\n{name} : " in machine.__doc__ for name in inspect.signature(machine).parameters)


def test_in_a_pipeline_searched_by_two_processes(machine, toy):
    grid = {f"{machine.__name__.lower()}__gamma": [0.1, 100.0]}

    def score(model, X, y):
        return model.score(X, y) if machine is not OneClassSVM else model.predict(X).mean()

    search = GridSearchCV(make_pipeline(StandardScaler(), machine()), grid, n_jobs=2, scoring=score)
    assert list(search.fit(toy.X, toy.target(machine())).best_params_.values()) == [0.1]


@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_calibrated_by_scikit_learn(kind, toy):
    ours, theirs = (
        CalibratedClassifierCV(each(tol=1e-6), ensemble=False)
        .fit(toy.X, toy.y3)
        .predict_proba(toy.X)
        for each in (kind, getattr(svm, kind.__name__))
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_pickle_and_clone(machine, toy, values):
    y = toy.target(machine())
    model = machine().fit(toy.X, y)
    expected = values(model, toy.X)
    for twin in (pickle.loads(pickle.dumps(model)), clone(model).fit(toy.X, y)):
        np.testing.assert_array_equal(values(twin, toy.X), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.int16, bool])
def test_other_number_types(machine, toy, values, dtype):
    X, y = (toy.X * 3 * (toy.X > 0)).astype(dtype), toy.target(machine())
    params = {"nu": 0.75} if machine is NuSVC else {}
    expected = values(machine(**params).fit(X.astype(float), y), X.astype(float))
    np.testing.assert_array_equal(values(machine(**params).fit(X, y), X), expected)


def test_data_frames_keep_their_column_names(machine, toy):
    frame = pd.DataFrame(toy.X, columns=list("abcd"))
    model = machine().fit(frame, pd.Series(toy.target(machine())))
    assert list(model.feature_names_in_) == list("abcd")
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("dcba")])
    assert not hasattr(model.fit(toy.X, toy.target(model)), "feature_names_in_")


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_to_sklearn_gives_the_same_values(machine, kernel, container, toy, values):
    X = container(toy.X + 1)
    model = machine(kernel=kernel).fit(X, toy.target(machine()))
    twin = pickle.loads(pickle.dumps(model.to_sklearn()))
    assert type(twin) is getattr(svm, machine.__name__)
    np.testing.assert_allclose(values(twin, X), values(model, X), atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
def test_from_solution_rebuilds_a_model_of_scikit_learn(classes, toy):
    theirs = svm.SVC(gamma=0.3).fit(toy.X, toy.y3 % classes)
    solution = theirs.support_vectors_, theirs.dual_coef_, theirs.intercept_
    ours = SVC.from_solution(
        *solution, classes=theirs.classes_, n_support=theirs.n_support_, gamma=0.3
    )
    np.testing.assert_allclose(
        ours.decision_function(toy.X), theirs.decision_function(toy.X), atol=1e-12
    )


def test_the_model_depends_on_neither_threads_nor_row_order(machine, values):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(7000, 5))
    y, order = (
        np.digitize(X[:, 0] * X[:, 1] + rng.normal(size=7000) / 3, [-0.3, 0.3]),
        rng.permutation(7000),
    )
    expected = values(machine(n_jobs=1).fit(X, y), X[:200])
    np.testing.assert_array_equal(values(machine(n_jobs=4).fit(X, y), X[:200]), expected)
    shuffled = machine().fit(X[order], y[order])
    np.testing.assert_allclose(values(shuffled, X[:200]), expected, atol=1e-10)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (np.where(X > 2, np.nan, X), y), "NaN"),
        (lambda X, y: (X, y * 0), "got 1 class"),
        (lambda X, y: (X[:0], y[:0]), "0 sample"),
        (lambda X, y: (X, y[1:]), "inconsistent numbers of samples"),
        (lambda X, y: (X, y + X[:, 0]), "continuous"),
        (lambda X, y: (np.tile(X, (4, 1)), np.arange(1200)), "1,200 classes; the limit is 1,000"),
        (lambda X, y: (sparse.csr_array((300, 2**30)), y), "features; the limit"),
    ],
)
def test_bad_data_is_named_and_leaves_the_last_fit_whole(change, message, toy):
    model = SVC().fit(toy.X, toy.y3)
    expected = model.decision_function(toy.X)
    with pytest.raises(ValueError, match=message):
        model.fit(*change(toy.X[:, :3], toy.y3))
    np.testing.assert_array_equal(model.decision_function(toy.X), expected)


@pytest.mark.parametrize(
    "params", [{"C": 0}, {"gamma": -1}, {"kernel": "cubic"}, {"n_jobs": 0}, {"max_time": 0}]
)
def test_a_bad_parameter_is_named(params, toy):
    with pytest.raises(ValueError, match=f"'{next(iter(params))}' parameter"):
        SVC(**params).fit(toy.X, toy.y)


def test_an_infeasible_nu_is_told_the_limit(toy):
    with pytest.raises(ValueError, match=r"at most 0\.2\."):
        NuSVC(nu=0.5).fit(toy.X, np.arange(300) < 30)


def test_class_weights_of_nusvc_shift_its_errors(toy):
    plain, tilted = (NuSVC(class_weight=w).fit(toy.X, toy.y) for w in (None, {True: 20}))
    missed = [(~model.predict(toy.X[toy.y])).sum() for model in (plain, tilted)]
    assert missed[1] < missed[0] / 2
