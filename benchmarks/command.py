"""Whole commands, start-up and reading included.

    python benchmarks/command.py [LIBSVM_FILE ...] [--rows 1000000 10000000]

It times `--help`, races `svm-train` against LIBSVM's if that is installed, and measures the peak
memory of predicting long CSV files. Without a file, it generates one.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

MARGRAVE = sys.executable, "-m", "margrave"

# In other processes, as a child's peak memory is never less than its parent's size.
WRITE_LIBSVM = """
import sys, numpy as np, margrave
rng = np.random.default_rng(0)
X = rng.random((20_000, 100)) < 0.12
y = np.sign(X @ rng.normal(size=100) + 2 * rng.normal(size=len(X)))
margrave.write_libsvm(X, y, sys.argv[1])
"""
WRITE_TABLE = """
import sys, duckdb
duckdb.execute('''COPY (
    SELECT hash(i) % 60 + 18 AS age, hash(i, 1) % 100000 / 100 AS spend,
        hash(i, 2) % 999 / 10 AS km, 'town ' || hash(i, 3) % 8 AS town,
        if(age + spend / 20 > 72, 'yes', 'no') AS label
    FROM range($rows) AS rows(i)
) TO $path''', {"path": sys.argv[1], "rows": int(sys.argv[2])})
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run(*words: object) -> Cost:
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(map(str, words))}")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Cost(time.perf_counter() - started, usage.ru_maxrss / unit)


def best_of_three(*words: object) -> float:
    return min(run(*words).seconds for _ in range(3))


def race(path: Path, folder: Path) -> None:
    arguments = "svm-train", "-c", 1, "-g", 0.05, path, folder / "libsvm.model"
    ours = best_of_three(*MARGRAVE, *arguments)
    print(f"svm-train {path.name}: margrave {ours:.2f} s", end="", flush=True)
    if shutil.which("svm-train"):
        theirs = run(*arguments).seconds
        print(f", LIBSVM {theirs:.2f} s, {theirs / ours:.1f} times as fast", end="")
    print()


def predict_tables(sizes: list[int], folder: Path) -> None:
    table, model = folder / "table.csv", folder / "table.model"
    run(sys.executable, "-c", WRITE_TABLE, table, 2000)
    run(*MARGRAVE, "train", table, "--target", "label", "-o", model, "--quiet")
    run(*MARGRAVE, "predict", model, table, "--quiet")  # which compiles, on first use
    for rows in sizes:
        run(sys.executable, "-c", WRITE_TABLE, table, rows)
        seconds, megabytes = run(*MARGRAVE, "predict", model, table, "--quiet")
        print(f"predict {rows:,} rows of CSV: {seconds:.1f} s, {megabytes:.0f} MB at most")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time whole margrave commands.")
    parser.add_argument("files", nargs="*", type=Path, help="uncompressed LIBSVM text")
    parser.add_argument("--rows", nargs="*", type=int, default=[1_000_000, 10_000_000])
    arguments = parser.parse_args()
    print(f"--help: {best_of_three(*MARGRAVE, '--help'):.2f} s")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not arguments.files:
            run(sys.executable, "-c", WRITE_LIBSVM, folder / "generated")
        for path in arguments.files or [folder / "generated"]:
            race(path, folder)
        predict_tables(arguments.rows, folder)


if __name__ == "__main__":
    main()
