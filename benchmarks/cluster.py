"""Time training on a Dask cluster of one-thread workers on this machine, on generated rows.

python benchmarks/cluster.py speedup                  two workers against one
python benchmarks/cluster.py large --gigabytes 6      more Parquet than the workers can hold
python benchmarks/cluster.py large --methods SVC --folder rows     keep the files, or use them
"""

import argparse
import resource
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster, wait
from sklearn.datasets import make_classification

from margrave import IGEPSVM, SVC, LocalSVC, ProximalSVM, SearchCV
from margrave.cluster import exact
from margrave.cluster.tasks import PRIVATE, sending_data

FEATURES, FILE_ROWS = 50, 150_000
LARGE = {"IGEPSVM": IGEPSVM(), "LocalSVC": LocalSVC(SVC(C=10)), "SVC": SVC(C=10)}


@contextmanager
def workers(count, memory=None):
    cluster = LocalCluster(n_workers=count, threads_per_worker=1, memory_limit=memory, **PRIVATE)
    with cluster, Client(cluster) as client:
        yield client


def bytes_moved():
    """All that has crossed the loopback interface, which is all that the cluster says."""
    counters = psutil.net_io_counters(pernic=True)
    return (counters.get("lo") or counters["lo0"]).bytes_sent


def peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # GB, on Linux


def nearly_separable(seed, rows=FILE_ROWS):
    """A curved border in 4 hidden dimensions, with a gap, and 1 label in 100,000 wrong."""
    random = np.random.default_rng(seed)
    hidden = random.uniform(-2, 2, (2 * rows, 4))
    height = hidden[:, 0] + np.sin(2 * hidden[:, 1]) + hidden[:, 2] * hidden[:, 3] / 2
    kept = np.flatnonzero(abs(height) > 0.2)[:rows]
    X = hidden[kept] @ np.random.default_rng(0).normal(size=(4, FEATURES))
    X += random.uniform(-0.05, 0.05, X.shape)
    y = (height[kept] > 0) ^ (random.random(rows) < 1e-5)
    return pd.DataFrame(X).add_prefix("x"), y.astype(np.int8)


def write(folder, number):
    X, y = nearly_separable(number + 1)
    X.assign(y=y).to_parquet(folder / f"part.{number}.parquet", use_dictionary=False)


def report_rounds():
    find = exact._Scan.find

    def told(scan, model, in_hand):
        started, moved = time.perf_counter(), bytes_moved()
        found = find(scan, model, in_hand)
        print(
            f"  scan of {len(model.support_):,} support vectors, {len(in_hand):,} rows in hand: "
            f"{time.perf_counter() - started:.1f} s, {len(found.shortfalls):,} rows fetched, "
            f"{(bytes_moved() - moved) / 1e6:.1f} MB moved"
        )
        return found

    exact._Scan.find = told


def large(folder, options):
    if not any(folder.glob("*.parquet")):
        with workers(2) as client:
            files = round(options.gigabytes * 1e9 / (8 * FEATURES * FILE_ROWS))
            client.gather(client.map(lambda number: write(folder, number), range(files)))
    size = sum(path.stat().st_size for path in folder.glob("*.parquet"))
    print(f"{size / 1e9:.2f} GB of Parquet, on two workers of {options.memory}")
    report_rounds()
    for name in options.methods or LARGE:
        with workers(2, options.memory) as client:
            table, before = dd.read_parquet(folder), set(client.nthreads())
            started, moved = time.perf_counter(), bytes_moved()
            model = LARGE[name].fit(table.drop(columns="y"), table["y"])
            seconds, peaks = time.perf_counter() - started, client.run(peak_memory)
            print(
                f"{name}: {seconds:.0f} s, {(bytes_moved() - moved) / 1e6:,.0f} MB moved, peaks of "
                f"{max(peaks.values()):.2f} GB in a worker and {peak_memory():.2f} GB here, "
                f"{len(before - set(peaks))} workers lost, "
                f"accuracy {model.score(*nearly_separable(0)):.3%} on new rows"
                + (f", KKT gap {model.kkt_gap_:.2g}" if name == "SVC" else "")
            )


def speedup(options):
    X, y = make_classification(options.rows, 20, n_informative=10, random_state=0)
    search = SearchCV(SVC(), {"C": [1, 4, 16], "gamma": [0.01, 0.03]}, refit=False)
    jobs = [(IGEPSVM(), 1), (ProximalSVM(), 1), (LocalSVC(), 1), (LocalSVC(), 2), (search, 50)]
    with workers(1) as one, workers(2) as two:
        for model, stride in jobs:
            if options.methods and type(model).__name__ not in options.methods:
                continue
            rows, times = (X[::stride].copy(), y[::stride].copy()), []
            placed = [rows if model is search else place(rows, client) for client in (one, two)]
            for _ in range(1 + options.repeats):  # in turns, so that a slow spell falls on both
                times.append([timed(model, *each) for each in zip(placed, (one, two), strict=True)])
                times[-1] += [max(client.run(steady_work).values()) for client in (one, two)]
            alone, both, solo, duet = np.median(
                times[1:], axis=0
            )  # the first loads the compiled code
            name = f"{type(model).__name__}, {len(rows[1]):,} rows"
            print(f"{name}: one worker {alone:.2f} s, two {both:.2f} s, {alone / both:.2f}x")
            print(f"  independent products of matrices gained {2 * solo / duet:.2f}x meanwhile")


def steady_work():
    """What the machine allows: a virtual one may not give two cores twice the speed of one."""
    square, started = np.ones((500, 500)), time.perf_counter()
    for _ in range(100):
        square @ square
    return time.perf_counter() - started


def place(arrays, client):
    with sending_data():
        placed = client.persist([da.from_array(a, {0: len(a) // 16 + 1}, False) for a in arrays])
    with client.as_current():
        wait(placed)
    return placed


def timed(model, rows, client):
    with client.as_current(), dask.config.set(scheduler=client):
        started = time.perf_counter()
        model.fit(*rows)
        return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=["speedup", "large"])
    parser.add_argument("--rows", type=int, default=1_000_000, help="for speedup")
    parser.add_argument("--repeats", type=int, default=3, help="for speedup")
    parser.add_argument("--gigabytes", type=float, default=6)
    parser.add_argument("--memory", default="1.5GB", help="the limit for each worker")
    parser.add_argument("--methods", nargs="+", help="by class name; default: all")
    parser.add_argument("--folder", type=Path, help="default: a temporary one")
    options = parser.parse_args()
    if options.task == "speedup":
        speedup(options)
        return
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.folder or Path(temporary)
        folder.mkdir(exist_ok=True)
        large(folder, options)


if __name__ == "__main__":
    main()
