"""scikit-learn's own checks."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from margrave import GEPSVM, IGEPSVM, RSVM, LagrangianSVM, ProximalSVM, TwinSVM


@parametrize_with_checks([IGEPSVM(), GEPSVM(), TwinSVM(), ProximalSVM(), LagrangianSVM(), RSVM()])
def test_follows_scikit_learns_conventions(estimator, check):
    check(estimator)
