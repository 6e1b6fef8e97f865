"""Time the reducers, ReducedSVC and LocalSVC against the exact SVC and against other packages.

    python benchmarks/reduction.py methods --train a9a --test a9a.t --C 1 --gamma 0.05
    python benchmarks/reduction.py edges --rows 300000

Files are in LIBSVM's format, or .npz with arrays X and y. Without them the data is a 4 x 4
checkerboard. `cure` needs pyclustering, and `cells` needs scikit-learn-intelex.
"""

import argparse
import resource
import time

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.cluster import KMeans
from sklearn.datasets import load_svmlight_files
from sklearn.neighbors import NearestNeighbors

from margrave import SVC, LocalSVC, ReducedSVC
from margrave.reduce import CURE, ClusterCenters, DensityEdges, EdgeKMeans, RandomSubset

REDUCERS = EdgeKMeans, CURE, DensityEdges, ClusterCenters, RandomSubset


def read(options):
    if options.train is None:
        X = np.random.default_rng(0).random((options.rows + 20_000, 2)) * 4
        y = np.floor(X).sum(axis=1).astype(int) % 2
        return X[: options.rows], y[: options.rows], X[options.rows :], y[options.rows :]
    paths = [options.train, options.test or options.train]
    if options.train.endswith(".npz"):
        return [np.load(path)[name] for path in paths for name in "Xy"]
    X, y, T, u = load_svmlight_files(paths)
    return X.toarray(), y, T.toarray(), u


def timed(function, *arguments, patience=1.0):
    """The best time of up to three calls, and the result. Slow calls are not repeated."""
    times = []
    while len(times) < 3 and sum(times) < patience:
        start = time.perf_counter()
        result = function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times), result


def race(ours, theirs, X, y):
    ours(X[-5000:], y[-5000:])
    (our_time, our_result), (their_time, their_result) = timed(ours, X, y), timed(theirs, X, y)
    print(f"ours {our_time:.3f} s, theirs {their_time:.3f} s: {their_time / our_time:.1f}x")
    return our_result, their_result


def show(name, model, X, y, T, u):
    model.fit(X[:5000], y[:5000])
    seconds, _ = timed(model.fit, X, y)
    rows = getattr(model, "n_rows_", "")
    print(f"{name:28} {seconds:6.2f} s {model.score(T, u):7.2%} {rows}", flush=True)


def methods(data, params):
    """The exact SVC beside LocalSVC and each refined reducer."""
    show("SVC", SVC(**params), *data)
    show("LocalSVC", LocalSVC(SVC(**params)), *data)
    for reducer in REDUCERS:
        show(reducer.__name__, ReducedSVC(reducer(), SVC(**params)), *data)


def unrefined(data, params):
    """Each reducer alone, beside a random subset of its size."""
    for reducer in REDUCERS[:-1]:
        model = ReducedSVC(reducer(), SVC(**params), refine=0)
        show(reducer.__name__, model, *data)
        show("  random", ReducedSVC(RandomSubset(model.n_rows_[0]), SVC(**params), 0), *data)


def libsvm(data, params):
    """LIBSVM on all rows, which are sparse if they are mostly zero."""
    X, y = data[:2]
    X = sparse.csr_matrix(X) if np.count_nonzero(X) < X.size / 5 else X
    seconds, _ = timed(svm.SVC(cache_size=2000, **params).fit, X, y)
    print(f"LIBSVM {seconds:.1f} s")


def edges(data, params):
    """EdgeKMeans against scikit-learn's neighbours and k-means."""

    def theirs(X, y):
        neighbours = NearestNeighbors(n_neighbors=8, n_jobs=-1).fit(X).kneighbors()[1]
        return (y[neighbours] != y[:, None]).any(axis=1), KMeans(200, n_init=1).fit(X)

    reducer, (is_edge, _) = race(EdgeKMeans(8, 200).fit, theirs, *data[:2])
    print(f"edges: ours {len(reducer.sample_indices_):,}, theirs {is_edge.sum():,}")


def cure(data, params):
    """CURE against pyclustering's compiled core, with 5,000 rows in one class and one part."""
    from pyclustering.cluster.cure import cure as peer

    X, y = data[0][:5001], np.arange(5001) == 5000  # a reducer needs a second class
    ours = CURE(101, sample_size=5001, n_partitions=1, partial_factor=1, shrink=0.3)
    race(ours.fit, lambda X, y: peer(X[:5000].tolist(), 100, 10, 0.3, ccore=True).process(), X, y)


def cells(data, params):
    """LocalSVC against scikit-learn's k-means and one float32 oneDAL SVC for each cell."""
    from sklearnex.svm import SVC as Peer

    def theirs(X, y):
        X = X.astype(np.float32)
        centres = KMeans(100, n_init=1, max_iter=20, random_state=0).fit(X[:30_000])
        cell = centres.predict(X)
        for rows in (np.flatnonzero(cell == number) for number in range(100)):
            if len(np.unique(y[rows])) > 1:
                Peer(**params).fit(X[rows], y[rows])

    Peer(**params).fit(data[0][:1000], data[1][:1000])
    ours = LocalSVC(SVC(**params))
    race(ours.fit, theirs, *data[:2])
    print(f"our accuracy {ours.score(*data[2:]):.2%}")


def growth(data, params):
    """LocalSVC on a tenth of the rows and on all, and the process's peak memory."""
    X, y, T, u = data
    for rows in (len(y) // 10, len(y)):
        show(f"{rows:,} rows", LocalSVC(SVC(**params)), X[:rows], y[:rows], T, u)
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    tasks = {f.__name__: f for f in (methods, unrefined, libsvm, edges, cure, cells, growth)}
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name}: {task.__doc__}" for name, task in tasks.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("tasks", nargs="+", choices=tasks)
    parser.add_argument("--train")
    parser.add_argument("--test")
    parser.add_argument("--rows", type=int, default=100_000, help="of the checkerboard")
    parser.add_argument("--C", type=float, default=10)
    parser.add_argument("--gamma", type=float, default=2)
    options = parser.parse_args()
    data = read(options)
    for name in options.tasks:
        tasks[name](data, {"C": options.C, "gamma": options.gamma})
