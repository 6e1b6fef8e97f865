"""Run the tests on a GPU, then time it beside the CPU and, if that is installed, cuML.

    python benchmarks/gpu.py                            # generated problems
    python benchmarks/gpu.py --covtype covtype.data.gz  # and 500,000 rows of UCI's Covertype
    python benchmarks/gpu.py --no-tests noisy wide      # only these timings

It needs `pip install -e ".[cuda,test]"`. Every contestant is warmed up on a slice first, and gets
its rows from the host. cuML gets float32, and a quarter of the GPU's memory as its cache.
"""

import argparse
import importlib
import importlib.util
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn import datasets, metrics, preprocessing

from margrave.runtime import device

ROOT = Path(__file__).resolve().parents[1]
WARM_UP_ROWS = 10_000


class Case(NamedTuple):
    load: Callable
    params: dict
    estimator: str = "SVC"
    module: str = "margrave"


def blobs(rows, features, classes=2):
    return datasets.make_classification(
        rows, features, n_informative=12, n_classes=classes, flip_y=0.03, random_state=0
    )


def covertype(path, share):
    table = np.loadtxt(path, delimiter=",")
    table = np.random.default_rng(0).permutation(table)[: int(share * 500_000 / 0.95)]
    return preprocessing.minmax_scale(table[:, :-1]), (table[:, -1] == 2) * 1


def suite(share, covtype):
    def rows(count):
        return int(share * count)

    cases = {
        "noisy": Case(lambda: blobs(rows(200_000), 50), {}),
        "wide": Case(lambda: blobs(rows(50_000), 800), {"C": 10}),
        "ten-classes": Case(lambda: blobs(rows(100_000), 100, 10), {"C": 10}),
        "regression": Case(
            lambda: datasets.make_friedman1(rows(100_000), 20, noise=1, random_state=0), {}, "SVR"
        ),
        "landmarks": Case(lambda: blobs(rows(10**6), 50), {"n_landmarks": 1000}, "ProximalSVM"),
        "neighbours": Case(
            lambda: blobs(rows(200_000), 50), {"random_state": 0}, "EdgeKMeans", "margrave.reduce"
        ),
    }
    if covtype:
        cases["covtype"] = Case(lambda: covertype(covtype, share), {"C": 32, "gamma": 32})
    return cases


def contestants(case):
    """Each one's name, unfitted estimator and input type."""
    ours = getattr(importlib.import_module(case.module), case.estimator)
    for name in "cuda", "cpu":
        yield name, ours(**case.params, device=name), np.float64
    if case.estimator in ("SVC", "SVR") and importlib.util.find_spec("cuml"):
        theirs = getattr(importlib.import_module("cuml.svm"), case.estimator)
        yield "cuML", theirs(**case.params, cache_size=device.cuda().memory / 2**22), np.float32


def measure(model, X, y, dtype):
    """Fit on all rows but every twentieth, and score on those."""
    held = np.arange(len(y)) % 20 == 0
    X, y, T, u = X[~held].astype(dtype), y[~held].astype(dtype), X[held].astype(dtype), y[held]
    for some in slice(WARM_UP_ROWS), slice(None):
        started = time.perf_counter()
        model.fit(X[some], y[some])
        fitted = time.perf_counter()
        predicted = model.predict(T) if hasattr(model, "predict") else None
    if predicted is None:
        return fitted - started, f"kept {len(model.sample_indices_):,} rows"
    seconds = time.perf_counter() - fitted
    score = metrics.r2_score if u.dtype.kind == "f" else metrics.accuracy_score
    gap = f"  gap {model.kkt_gap_:.2g}" if hasattr(model, "kkt_gap_") else ""
    return fitted - started, f"predict {seconds:7.3f} s  score {score(u, predicted):.4f}{gap}"


def race(name, case):
    (X, y), fits = case.load(), {}
    for who, model, dtype in contestants(case):
        fits[who], rest = measure(model, X, y, dtype)
        print(f"{name:12} {who:5} fit {fits[who]:8.3f} s  {rest}", flush=True)
    gains = (f"{fits[who] / fits['cuda']:.2f}x {who}" for who in list(fits)[1:])
    print(f"{name:12} cuda fits at {', '.join(gains)}")


def main(words=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="some of the cases; all by default")
    parser.add_argument("--covtype", type=Path, help="UCI's covtype.data, perhaps compressed")
    parser.add_argument("--share", type=float, default=1.0, help="of each case's rows")
    parser.add_argument("--no-tests", action="store_true")
    args = parser.parse_args(words)
    cases = suite(args.share, args.covtype)
    if not set(args.names) <= set(cases):
        parser.error(f"the cases are {', '.join(cases)}")
    if args.covtype and not args.covtype.is_file():
        parser.error(f"there is no file {args.covtype}")
    try:
        device.cuda()  # or the tests would all be skipped, and pass
    except ValueError as error:
        sys.exit(str(error))
    tests = [sys.executable, "-m", "pytest", "-q", "tests/kernels", "-k", "real_gpu"]
    if not args.no_tests and subprocess.run(tests, cwd=ROOT).returncode:
        sys.exit("The tests failed on this GPU, so nothing is timed.")
    for name in args.names or cases:
        race(name, cases[name])


if __name__ == "__main__":
    main()
