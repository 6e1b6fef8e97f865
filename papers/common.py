"""What the experiments share: the command line, the data folder, the clock and tables."""

import argparse
import contextlib
import csv
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import margrave


def parser(description):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of data sets (see docs/papers.md)")
    parser.add_argument("--output", type=Path, default=Path("results"), help="default: results")
    return parser


@contextlib.contextmanager
def experiment(options):
    """One thread throughout, so that processor time is what an idle machine would take."""
    options.output.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):
        yield
    print(f"\n{time.process_time():.0f} s of processor time. Files are in {options.output}.")


def find(folder, *patterns):
    """The first file that matches, in the folder or below it."""
    for pattern in patterns:
        for path in sorted(folder.rglob(pattern)):
            return path
    raise SystemExit(f"{folder} has no {' or '.join(patterns)}: see docs/papers.md")


def read_table(folder, name):
    """A header, numeric features, and the label in the last column."""
    cells = np.loadtxt(find(folder, f"{name}.csv"), str, delimiter=",", skiprows=1, quotechar='"')
    return cells[:, :-1].astype(float), cells[:, -1]


def read_split(folder, name, features):
    """The training and test files of a set in LIBSVM's format."""
    train = find(folder, name, f"{name}.train.*")
    test = find(folder, f"{name}.t", f"{name}.test.*")
    return [
        part for path in (train, test) for part in margrave.read_libsvm(path, n_features=features)
    ]


def timed(function, *arguments):
    """The result, and the processor's seconds."""
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def show(title, header, rows):
    """Print a table in Markdown."""
    print(f"\n### {title}\n")
    for row in header, ["---"] * len(header), *rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def save(path, records):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
