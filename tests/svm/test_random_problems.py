"""Any problem at all: the fit ends, and either meets `tol` or says that it has not.

Run this file as a script, with a first and a last seed, for a census of many more cases.
"""

import sys
import time
import warnings
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pytest
from optimality import dense, kernel_matrix, kkt_gap, problems
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import margrave


class Case(NamedTuple):
    model: Any
    X: Any
    y: Any
    weights: Any
    standardised: bool


def draw(seed):
    rng = np.random.default_rng(seed)

    def between(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    rows, columns = int(between(6, 4000 if seed % 10 == 0 else 700)), int(between(1, 40))
    X = rng.normal(size=(rows, columns))
    if rng.random() < 0.3:
        X = np.round(X) * (rng.random(X.shape) < between(0.1, 1))
    if rng.random() < 0.3:
        X = X[rng.integers(0, rows // 2, rows)]
    signal = np.sin(X @ rng.normal(size=columns) / np.sqrt(columns) * between(0.5, 4))
    signal += between(1e-3, 2) * rng.normal(size=rows)
    X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    if not (standardised := rng.random() < 0.6):
        X = X * between(1e-4, 1e3) * np.exp(rng.normal(size=columns) * rng.choice([0, 2]))
        X += rng.normal(size=columns) * between(1e-2, 1e9) * (rng.random(columns) < 0.3)
    weights = rng.choice([np.ones(rows), rng.integers(0, 4, rows), rng.lognormal(size=rows)])
    weights[:4] = weights[:4].clip(1)

    name = rng.choice(["SVC", "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
    params = {
        "kernel": str(rng.choice(["rbf", "rbf", "linear", "poly", "sigmoid"])),
        "gamma": "scale" if rng.random() < 0.4 else between(0.01, 10) / columns,
        "degree": int(rng.integers(1, 4)),
        "coef0": float(rng.choice([0, 1])),
        "tol": between(1e-9, 1e-6) if rng.random() < 0.1 else between(1e-6, 1e-1),
    }
    if name in ("SVC", "SVR", "NuSVR"):
        params["C"] = between(1e4, 1e8) if rng.random() < 0.1 else between(1e-3, 1e4)
    if name not in ("SVC", "SVR"):
        params["nu"] = rng.uniform(0.01, 1)
    y = signal
    if name.endswith("SVC"):
        cuts = np.sort(rng.uniform(0.1, 0.9, rng.choice([1, 1, 2, 3])))
        y = np.digitize(signal, np.quantile(signal, cuts))
        y[:2] = 0, 1
    if name == "NuSVC":
        totals = np.bincount(y, weights)
        params["nu"] *= 2 * totals[totals > 0].min() / (totals[totals > 0].min() + totals.max())
    X = sparse.csr_array(X) if rng.random() < 0.2 else X
    return Case(getattr(margrave, name)(**params), X, y, weights, standardised)


def has_no_margin(model, X, y, weights):
    """NuSVC's C is one over its margin, which is at least |w|² over the sum of its coefficients."""
    if not isinstance(model, margrave.NuSVC):
        return False
    K = kernel_matrix(dense(X), dense(X), model.kernel, model.gamma_, model.degree, model.coef0)
    shares = ((rows, coef / np.abs(coef).sum()) for rows, coef, _ in problems(model, y))
    return any(
        share @ K[np.ix_(rows, rows)] @ share * model.nu * weights[rows].sum() < 1e-4
        for rows, share in shares
    )


def check(case):
    """Fit, assert what must hold, and return the cause of any warning."""
    model, X, y, weights, standardised = case
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y, sample_weight=weights)
    assert not [each for each in caught if issubclass(each.category, RuntimeWarning)]
    assert np.isfinite(getattr(model, "decision_function", model.predict)(X[:5])).all()
    messages = [str(each.message) for each in caught if each.category is ConvergenceWarning]
    if messages:
        C = getattr(model, "C", 1) if not has_no_margin(model, X, y, weights) else np.inf
        assert not (standardised and C <= 1e4 and model.tol >= 1e-6), messages
        return messages[0].partition(" at a ")[0]
    gap, rounding = kkt_gap(model, X, y, weights)
    assert model.kkt_gap_ <= model.tol
    assert gap <= model.kkt_gap_ * (1 + 1e-3) + 10 * rounding + 1e-3 * model.tol
    return None


@pytest.mark.parametrize("seed", range(300))
def test_meets_tol_or_warns(seed):
    check(draw(seed))


if __name__ == "__main__":
    census, slowest = Counter(), (0, None)
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        case, started = draw(seed), time.perf_counter()
        try:
            cause = check(case)
        except Exception as error:
            cause = "FAILED"
            print(
                seed,
                " ".join(repr(case.model).split()),
                case.X.shape,
                case.standardised,
                repr(error)[:200],
            )
        slowest = max(slowest, (time.perf_counter() - started, seed))
        scaling = "standardised" if case.standardised else "unscaled"
        census[cause and (cause, type(case.model).__name__, scaling)] += 1
    for outcome, count in census.most_common():
        print(f"{count:6}", *outcome or ["met tol"])
    print("slowest: {:.1f} s, seed {}".format(*slowest))
