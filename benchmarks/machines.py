"""The five kernel machines beside LIBSVM and, if scikit-learn-intelex is installed, oneDAL.

    python benchmarks/machines.py                          # a generated problem
    python benchmarks/machines.py file DATA C=10 gamma=2   # a LIBSVM or NPZ file of your own
    python benchmarks/machines.py small                    # fits of milliseconds
    python benchmarks/machines.py family FOLDER [NAME ...]  # public sets: see docs/performance.md
    python benchmarks/machines.py unseen FOLDER [NAME ...]
    python benchmarks/machines.py wide [NAME ...]           # generated, where we gain least

Each contestant is warmed up on a slice first, so compiling stays out of the figures.
"""

import argparse
import ast
import contextlib
import importlib
import importlib.util
import statistics
import time
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats
from sklearn import datasets, metrics, preprocessing, svm
from sklearn.feature_extraction.text import TfidfTransformer
from xopen import xopen

import margrave

CONTESTANTS = {  # module, input type, extra parameters
    "margrave": ("margrave", np.float64, {}),
    "margrave-2gb": ("margrave", np.float64, {"cache_size": 2000}),
    "libsvm": ("sklearn.svm", np.float64, {"cache_size": 2000}),
    "onedal": ("sklearnex.svm", np.float32, {"cache_size": 200}),
    "onedal-2gb": ("sklearnex.svm", np.float32, {"cache_size": 2000}),
}
ONEDAL = ("onedal", "onedal-2gb")
ALL = (*ONEDAL, "libsvm")


class Case(NamedTuple):
    load: Callable
    params: dict
    peers: tuple = ONEDAL  # LIBSVM is left out where it is known to be far slower
    estimator: str = "SVC"


def read(path, dense=True, scale=True):
    if path.suffix == ".npz":
        arrays = np.load(path)
        X = arrays["X"].astype(float)
        return preprocessing.scale(X) if scale else X, arrays["y"]
    with xopen(path, "rb") as file:
        X, y = datasets.load_svmlight_file(file)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return (X.toarray() if dense else X), y


def generated(rows, features, noise=0.03):
    return datasets.make_classification(
        rows, features, n_informative=10, n_clusters_per_class=4, flip_y=noise, random_state=0
    )


def text(documents, words=50_000, length=80):
    """Words drawn by Zipf's law, in tf-idf, labelled by a noisy linear rule."""
    rng = np.random.default_rng(0)
    odds = 1 / np.arange(10, words + 10)
    drawn = rng.choice(words, documents * length, p=odds / odds.sum()).astype(np.int32)
    places = np.arange(documents, dtype=np.int32).repeat(length), drawn
    X = TfidfTransformer().fit_transform(sparse.csr_matrix((np.ones(len(drawn)), places)))
    X.sort_indices()
    scores = X[:, :300] @ rng.normal(size=300)
    return X, scores + rng.normal(size=documents) * scores.std() / 5 > np.median(scores)


def embeddings(rows, features, classes=2):
    """Unit vectors around 200 topics, with a decaying spectrum; a noisy rule gives the label."""
    rng = np.random.default_rng(0)
    spectrum = np.arange(1, features + 1) ** -0.5
    topics = rng.normal(size=(200, features))[rng.integers(200, size=rows)]
    X = (topics + rng.normal(size=(rows, features))) * spectrum
    scores = X @ rng.normal(size=(features, classes))
    labels = (scores + rng.normal(size=scores.shape) * scores.std() / 4).argmax(axis=1)
    return rotated(preprocessing.normalize(X), labels)


def regression(rows, features):
    X, y = datasets.make_regression(rows, features, n_informative=20, noise=50, random_state=0)
    return X, preprocessing.scale(y)


def first(rows, X, y):
    return X[:rows], y[:rows]


def rotated(X, y):
    """The same distances, without a zero."""
    return X @ stats.ortho_group.rvs(X.shape[1], random_state=0), y


def suites(folder):
    def public(name, dense=True, target_unit=1, scale=True):
        def load():
            X, y = read(next(folder.glob(f"{name}.train.*")), dense, scale)
            return X, y / target_unit

        return load

    adult, magic, ijcnn1 = public("a9a"), public("magic"), public("ijcnn1")
    california = public("california", target_unit=1e5)
    family = {
        "nu-svc": Case(magic, {"nu": 0.35}, ALL, "NuSVC"),
        "nu-svr": Case(california, {"C": 1}, ALL, "NuSVR"),
        "one-class": Case(magic, {"nu": 0.1}, ("libsvm",), "OneClassSVM"),
        "sector": Case(public("sector", dense=False), {"C": 10}, ("onedal", "libsvm")),
        "polynomial": Case(adult, {"kernel": "poly", "gamma": 0.05, "coef0": 1}),
        "probability": Case(magic, {"probability": True, "random_state": 0}, ("onedal", "libsvm")),
        "linear": Case(adult, {"kernel": "linear"}, ALL),
    }
    unseen = {
        "magic": Case(magic, {"C": 10}, ALL),
        "shuttle": Case(public("shuttle"), {"C": 10}, ALL),
        "poker": Case(public("poker"), {}),
        "w7a": Case(public("w7a"), {"C": 10, "gamma": 0.05}),
        "adult-10c-tenth-gamma": Case(adult, {"C": 10, "gamma": 0.005}),
        "ijcnn1-tenth-c-10-gamma": Case(ijcnn1, {"C": 3.2, "gamma": 20}),
        "magic-svr": Case(magic, {"gamma": 1}, estimator="SVR"),
        "noisy-labels": Case(lambda: generated(30_000, 20, noise=0.4), {}),
        "covtype-7-classes": Case(lambda: first(30_000, *public("covtype")()), {"C": 10}),
        "mnist-rotated": Case(
            lambda: rotated(*first(20_000, *public("mnist", scale=False)())), {"C": 10}
        ),
        "generated-text": Case(lambda: text(20_000), {"C": 10}),
        "dense-wide": Case(lambda: generated(12_000, 1000), {}),
    }
    return {"family": family, "unseen": unseen}


WIDE = {
    "embeddings-384": Case(lambda: embeddings(20_000, 384), {}),
    "embeddings-768": Case(lambda: embeddings(20_000, 768), {}),
    "embeddings-10-classes": Case(lambda: embeddings(20_000, 768, 10), {}),
    "200-features": Case(lambda: generated(15_000, 200), {"C": 10}),
    "5000-features": Case(lambda: generated(3000, 5000), {}),
    "linear-5000-features": Case(lambda: generated(3000, 5000), {"kernel": "linear"}),
    "linear-300-rows": Case(lambda: generated(300, 20_000), {"kernel": "linear"}, ALL),
    "svr-100-features": Case(lambda: regression(10_000, 100), {}, estimator="SVR"),
    "svr-500-features": Case(lambda: regression(8000, 500), {}, estimator="SVR"),
    "near-identity": Case(lambda: generated(15_000, 30), {"gamma": 1}),
}


def measure(who, case, X, y):
    """Fit on all rows but every twentieth, and score on those."""
    module, dtype, extra = CONTESTANTS[who]
    kind = getattr(importlib.import_module(module), case.estimator)
    held = np.arange(len(y)) % 20 == 0
    X, y, T, u = X[~held].astype(dtype), y[~held], X[held].astype(dtype), y[held]
    stride = 1 if module == "margrave" else max(1, len(y) // 1000)  # so that every path is loaded
    kind(**case.params, **extra).fit(X[::stride], y[::stride]).predict(T[:300])
    started = time.perf_counter()
    model = kind(**case.params, **extra).fit(X, y)
    fitted = time.perf_counter()
    predicted = model.predict(T)
    seconds = fitted - started, time.perf_counter() - fitted
    if case.params.get("probability"):
        return *seconds, f"log loss {metrics.log_loss(u, model.predict_proba(T)):.4f}"
    if case.estimator == "OneClassSVM":
        return *seconds, f"inside {np.mean(predicted == 1):.4f}"
    return *seconds, f"score {model.score(T, u):.4f}"


def race(name, case):
    """Print the figures, and return how many times as fast as the best peer we fit."""
    X, y = case.load()
    has_onedal = importlib.util.find_spec("sklearnex") is not None
    peers = [who for who in case.peers if has_onedal or who not in ONEDAL] or ["libsvm"]
    fits = []
    for who in ["margrave", *peers]:
        fit, predict, quality = measure(who, case, X, y)
        print(f"{name:24} {who:11} fit {fit:8.3f} s  predict {predict:7.4f} s  {quality}")
        fits.append(fit)
    if X.shape[1] >= 256 and not sparse.issparse(X):  # only there do we store values
        print(f"{name:24} with cache_size=2000, fit {measure('margrave-2gb', case, X, y)[0]:.3f} s")
    if case.params.get("kernel") == "linear" and case.estimator == "SVC":
        liblinear, rows = svm.LinearSVC(C=case.params.get("C", 1)), sparse.csr_matrix(X)
        seconds = timeit.timeit(lambda: liblinear.fit(rows, y), number=1)
        print(f"{name:24} LinearSVC   fit {seconds:8.3f} s  (another loss and intercept)")
    print(f"{name:24} {min(fits[1:]) / fits[0]:.1f}x", flush=True)
    return min(fits[1:]) / fits[0]


def small():
    def best(call):
        return min(timeit.repeat(call, number=1, repeat=30)) * 1e3

    digits = datasets.load_digits(return_X_y=True)
    sets = {
        "iris": datasets.load_iris(return_X_y=True),
        "digits, 300 rows": (digits[0][:300], digits[1][:300]),
        "digits": digits,
        "500 x 20": generated(500, 20),
        "2,000 x 20": generated(2000, 20),
        "1,000 x 784": generated(1000, 784),
        "2,000 far apart": datasets.make_blobs(2000, centers=[[0, 0], [8, 8]], random_state=0),
    }
    print("milliseconds, margrave / scikit-learn")
    for name, (X, y) in sets.items():
        for kind in ("SVC", "SVR"):
            models = [getattr(module, kind)().fit(X, y) for module in (margrave, svm)]
            fit = [best(lambda m=m, X=X, y=y: m.fit(X, y)) for m in models]
            one = [best(lambda m=m, X=X: m.predict(X[:1])) for m in models]
            print(
                f"{name:17} {kind}  fit {fit[0]:6.2f} / {fit[1]:6.2f}",
                f" one row {one[0]:.3f} / {one[1]:.3f}",
            )


def parameter(word):
    name, _, value = word.partition("=")
    with contextlib.suppress(ValueError):
        return name, ast.literal_eval(value)
    return name, value


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", nargs="?", choices=["file", "small", "family", "unseen", "wide"])
    parser.add_argument("words", nargs="*", help="a path, then parameters or a suite's names")
    parser.add_argument("--estimator", default="SVC")
    args = parser.parse_args()
    if args.what in ("file", "family", "unseen"):
        path = Path(args.words.pop(0)) if args.words else parser.error(f"{args.what} needs a path")
    warnings.simplefilter("ignore", FutureWarning)
    if args.what is None:
        race("generated", Case(lambda: generated(30_000, 20), {}, ALL, args.estimator))
    elif args.what == "file":
        params = dict(map(parameter, args.words))
        race(path.name, Case(lambda: read(path, dense=False), params, ALL, args.estimator))
    elif args.what == "small":
        small()
    else:
        cases = WIDE if args.what == "wide" else suites(path)[args.what]
        ratios = [race(name, cases[name]) for name in args.words or cases]
        print(f"geometric mean {statistics.geometric_mean(ratios):.1f}x, worst {min(ratios):.1f}x")


if __name__ == "__main__":
    main()
