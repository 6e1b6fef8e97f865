"""Time SearchCV against GridSearchCV, and a search over ν against one fit of IGEPSVM.

python benchmarks/search.py                     generated data
python benchmarks/search.py svmguide1 magic.npz --rows 20000 --libsvm
python benchmarks/search.py --planes 1000000
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale

from margrave import IGEPSVM, SVC, SearchCV
from margrave.io.options import Reading, Roles
from margrave.io.training_set import read_training_set


def seconds(estimators, X, y, repeats):
    """The median time of each fit. They take turns, so that a slow spell falls on all."""
    times = []
    while len(times) < repeats or np.sum(times) < 5:
        clock = [time.perf_counter()]
        for estimator in estimators:
            estimator.fit(X, y)
            clock.append(time.perf_counter())
        times.append(np.diff(clock))
    return np.median(times, axis=0)


def race(name, X, y, options):
    X = scale(X.toarray() if sparse.issparse(X) else X.astype(float))
    gamma = 1 / (X.shape[1] * X.var())
    grid = {"C": 4.0 ** np.arange(-1, 5), "gamma": [gamma / 5, gamma, gamma * 5]}
    ours, peers = SearchCV(SVC(), grid), {"our SVC": GridSearchCV(SVC(), grid)}
    if options.processes:
        peers["our SVC, n_jobs=-1"] = GridSearchCV(SVC(), grid, n_jobs=-1)
    if options.libsvm:
        peers["scikit-learn's, n_jobs=-1"] = GridSearchCV(svm.SVC(), grid, n_jobs=-1)
    searches, stride = [ours, *peers.values()], 1 + len(y) // 4000
    for search in searches:  # loads the compiled code, and starts any workers
        search.fit(X[::stride], y[::stride])
    our_time, *times = seconds(searches, X, y, options.repeats)
    print(f"{name}, {len(y):,} rows: SearchCV {our_time:.3f} s, best score {ours.best_score_:.4f}")
    for (peer, search), taken in zip(peers.items(), times, strict=True):
        gap = abs(search.cv_results_["mean_test_score"] - ours.cv_results_["mean_test_score"]).max()
        print(
            f"  GridSearchCV over {peer}: {taken:.3f} s, {taken / our_time:.2f}x; "
            f"mean scores within {gap:.5f}"
        )


def planes(rows, repeats):
    X, y = make_classification(rows, 20, n_informative=10, random_state=0)
    grid = {"nu": 4.0 ** np.arange(-6, 2)}
    for kernel in "rbf", "linear":
        search = SearchCV(IGEPSVM(kernel=kernel), grid).fit(X[:2000], y[:2000])
        one, taken = seconds([IGEPSVM(0.25, kernel=kernel), search], X, y, repeats)
        print(
            f"IGEPSVM, {kernel}, {rows:,} rows: one fit {one:.2f} s; eight values of ν on five "
            f"folds, and the refit, {taken:.2f} s: {taken / one:.2f} fits"
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="*", type=Path, help="LIBSVM text or NPZ")
    parser.add_argument("--rows", type=int, default=20_000, help="use the first so many")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--libsvm", action="store_true", help="also time scikit-learn's SVC")
    parser.add_argument("--processes", action="store_true", help="also our SVC with n_jobs=-1")
    parser.add_argument("--planes", type=int, metavar="ROWS", help="time IGEPSVM")
    options = parser.parse_args()
    for path in options.files:
        data = read_training_set(path, Reading(), Roles())
        race(path.name, data.X[: options.rows], data.y[: options.rows], options)
    if options.planes:
        planes(options.planes, options.repeats)
    elif not options.files:
        race("generated", *make_classification(options.rows, random_state=0), options)


if __name__ == "__main__":
    main()
