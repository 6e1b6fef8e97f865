"""Times the classifiers made of planes.

python benchmarks/planes.py board                a million rows, against Nystroem + RidgeClassifier
python benchmarks/planes.py scale                a million rows, then ten million
python benchmarks/planes.py paper TABLE.csv      every row a landmark, against general solvers
python benchmarks/planes.py defaults TRAIN TEST  untuned, on .npz (X, y) or LIBSVM files
"""

import argparse
import functools
import io
import lzma
import time
import tracemalloc
from pathlib import Path

import numpy as np
from scipy import linalg
from sklearn.datasets import load_svmlight_files
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, minmax_scale

from margrave import GEPSVM, IGEPSVM, RSVM, LagrangianSVM, ProximalSVM, TwinSVM

METHODS = IGEPSVM, GEPSVM, TwinSVM, ProximalSVM, LagrangianSVM, RSVM
ON_THE_BOARD = {"gamma": 2, "n_landmarks": 256}


def checkerboard(rows):
    X = np.random.default_rng(0).random((rows + 20_000, 2)) * 4
    y = (np.floor(X).sum(axis=1) % 2).astype(int)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def race(model, X, y, T, u, repeats=1, memory=False):
    fit = seconds(lambda: model.fit(X, y), repeats)
    line = f"{type(model).__name__:14} {len(y):>10,} rows {fit:6.2f} s {model.score(T, u):8.2%}"
    if memory:  # in a run of its own, as tracing takes time
        tracemalloc.start()
        model.fit(X, y)
        line += f" {tracemalloc.get_traced_memory()[1] / 1e9:6.2f} GB"
        tracemalloc.stop()
    print(line, flush=True)


def board():
    data = checkerboard(1_000_000)
    race(IGEPSVM(**ON_THE_BOARD), *data, repeats=2, memory=True)
    for method in METHODS[1:]:
        race(method(**ON_THE_BOARD), *data)
    peer = make_pipeline(Nystroem(gamma=2, n_components=256, random_state=0), RidgeClassifier())
    race(peer, *data, repeats=2, memory=True)


def scale():
    for rows in 1_000_000, 10_000_000:
        race(IGEPSVM(**ON_THE_BOARD), *checkerboard(rows), repeats=2, memory=True)


def paper(table):
    """The general eigensolver is slow, so it is timed on the largest class's plane alone."""
    cells = np.loadtxt(table, str, delimiter=",", skiprows=1)
    X, y = minmax_scale(cells[:, :-1].astype(float)), cells[:, -1]
    plain = {"gamma": 1, "n_landmarks": "all", "whiten": False, "calibrate": False}
    ridge = 2**-4
    for model in (
        IGEPSVM(ridge, balance=False, **plain),
        GEPSVM(ridge, **plain),
        TwinSVM(epsilon=ridge, **plain),
    ):
        race(model, X, y, X, y, repeats=2)

    E = np.column_stack([rbf_kernel(X, gamma=1), np.ones(len(X))])
    classes, sizes = np.unique(y, return_counts=True)
    twin = seconds(lambda: [twin_by_cvxopt(E[y == k], E[y != k], ridge) for k in classes])
    print(f"twin SVM by cvxopt, all {len(classes)} planes: {twin:.2f} s", flush=True)
    own = y == classes[sizes.argmax()]
    G, H = E[own].T @ E[own] + ridge * np.eye(E.shape[1]), E[~own].T @ E[~own]
    qz = seconds(functools.partial(linalg.eig, G, H))
    print(f"GEPSVM by scipy.linalg.eig, 1 of {len(classes)} planes: {qz:.2f} s")


def twin_by_cvxopt(own, rest, ridge):
    """The dual for C = 1, to the same relative gap as TwinSVM's default."""
    import cvxopt

    G, ones = own.T @ own + ridge * np.eye(own.shape[1]), np.ones(len(rest))
    Q = rest @ linalg.solve(G, rest.T, assume_a="pos")
    box = cvxopt.spmatrix([*-ones, *ones], range(2 * len(rest)), [*range(len(rest))] * 2)
    Q, gains, edges = map(cvxopt.matrix, (Q, -ones, np.r_[0 * ones, ones]))
    return cvxopt.solvers.qp(Q, gains, box, edges, options={"show_progress": False, "reltol": 1e-6})


def defaults(train, test):
    if train.endswith(".npz"):
        X, y, T, u = (np.load(path)[key] for path in (train, test) for key in "Xy")
    else:
        X, y, T, u = load_svmlight_files([unpacked(train), unpacked(test)])
        X, T = X.toarray(), T.toarray()
    scaler = StandardScaler()
    X, T = scaler.fit_transform(X.astype(float)), scaler.transform(T.astype(float))
    for method in METHODS:
        race(method(), X, y, T, u)


def unpacked(path):
    return io.BytesIO(lzma.decompress(Path(path).read_bytes())) if path.endswith(".xz") else path


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (board, scale, paper, defaults)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("files", nargs="*")
    arguments = parser.parse_args()
    for method in METHODS:  # loads the compiled code
        method().fit(*checkerboard(300)[:2]).predict([[0, 0]])
    tasks[arguments.task](*arguments.files)
