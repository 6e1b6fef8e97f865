import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from margrave import SVC, NuSVC
from margrave.svm import probability
from margrave.svm.pairs import Pairs


def noisy_classes(rows, classes, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, classes))
    chances = softmax(3 * X, axis=1)
    return X, (chances.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize("classes", [2, 4])
def test_as_good_as_libsvm_and_consistent(kind, classes):
    (X, y), (T, u) = noisy_classes(1500, classes, 0), noisy_classes(4000, classes, 1)
    ours = kind(probability=True).fit(X, y)
    theirs = getattr(svm, kind.__name__)(probability=True, random_state=0).fit(X, y)
    chances = ours.predict_proba(T)
    assert log_loss(u, chances) < log_loss(u, theirs.predict_proba(T)) + 0.005
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_array_equal(ours.predict(T), chances.argmax(axis=1))
    np.testing.assert_allclose(ours.to_sklearn().predict_proba(T), chances, atol=1e-10)
    np.testing.assert_array_equal(ours.decision_function(T), kind().fit(X, y).decision_function(T))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_sigmoid_is_fitted_on_rows_held_out():
    (X, y), (T, u) = noisy_classes(600, 3, 0), noisy_classes(2000, 3, 1)
    model = SVC(C=1e4, gamma=5, probability=True).fit(X, y)
    assert model.score(X, y) > 0.95  # so training values would promise far too much
    theirs = svm.SVC(C=1e4, gamma=5, probability=True, random_state=0).fit(X, y)
    assert log_loss(u, model.predict_proba(T)) < log_loss(u, theirs.predict_proba(T)) + 0.01


def test_few_distinct_rows_get_their_frequencies():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (4000, 1))
    y = rng.random(4000) < np.where(X[:, 0], 0.8, 0.3)
    chances = SVC(probability=True).fit(X, y).predict_proba([[0], [1]])[:, 1]
    np.testing.assert_allclose(chances, [y[X[:, 0] == 0].mean(), y[X[:, 0] == 1].mean()], atol=0.01)


@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_classes_too_small_for_every_fold(kind):
    model = kind(probability=True).fit([[0], [1], [2], [2.1]], [0, 1, 2, 2])
    np.testing.assert_allclose(model.predict_proba([[0], [5]]).sum(axis=1), 1)


def test_sigmoids_minimise_platts_loss():
    rng = np.random.default_rng(0)
    sign, weights = rng.choice([-1.0, 1.0], 500), rng.uniform(0.5, 2, 500)
    values = (sign + rng.normal(size=500)) * np.repeat([1, 40], [200, 300])
    pairs = Pairs(None, np.array([0, 200, 500]), sign, weights, None, None)
    for fitted, part in zip(
        probability.fit_sigmoids(pairs, values), np.split(np.arange(500), [200]), strict=True
    ):
        w, positive, f = weights[part], sign[part] > 0, values[part]
        target = np.where(positive, 1 - 1 / (w[positive].sum() + 2), 1 / (w[~positive].sum() + 2))

        def loss(point, w=w, f=f, target=target):
            chance = expit(-point[0] * f - point[1])
            return -w @ (target * np.log(chance) + (1 - target) * np.log1p(-chance))

        best = minimize(
            loss, [-1e-3, 0], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-12}
        )
        np.testing.assert_allclose(fitted, best.x, atol=1e-4)


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize("classes", [2, 10])
def test_a_handful_of_rows_is_never_reversed(kind, classes):
    X, y = np.eye(classes), np.arange(classes)
    np.testing.assert_array_equal(kind(probability=True).fit(X, y).predict(X), y)


def test_class_weights_survive_calibration(toy):
    rare = toy.s > 2
    model = SVC(probability=True, class_weight="balanced").fit(toy.X[:, [0, 2]], rare)
    assert model.predict(toy.X[rare][:, [0, 2]]).mean() > 0.7


def test_weights_count_as_rows_but_their_unit_does_not(toy):
    def chances(X, y, weights=None, C=1):
        model = SVC(probability=True, C=C).fit(X, y, sample_weight=weights)
        return model.predict_proba(toy.X)

    weights = np.arange(300) % 3 + 1
    repeated = chances(toy.X.repeat(weights, axis=0), toy.y3.repeat(weights))
    np.testing.assert_allclose(chances(toy.X, toy.y3, weights), repeated, atol=1e-9)
    scaled = chances(toy.X, toy.y3, np.full(300, 1 / 256), C=256)
    np.testing.assert_allclose(scaled, chances(toy.X, toy.y3), atol=1e-9)


def test_folds_cut_short_are_reported(toy):
    model = SVC(probability=True, warm_start=True).fit(toy.X, toy.y).set_params(max_iter=1)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(toy.X, toy.y)  # the whole problem needs no step, but the folds do
