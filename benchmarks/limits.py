"""Peak memory and the delay of Ctrl-C, on generated data. Linux only.

python benchmarks/limits.py
"""

import multiprocessing
import signal
import time
import warnings
from pathlib import Path

import numpy as np

import margrave
from margrave import reduce


def board(rows):
    X = np.random.default_rng(0).random((rows, 2)) * 4
    return X, np.floor(X).sum(axis=1) % 2


def noise(rows, features):
    X = np.random.default_rng(0).normal(size=(rows, features))
    return X, X[:, 0] * X[:, 1] > 0


def megabytes(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def extra_memory(phase, rows):
    model = margrave.SVC(C=10, gamma=2).fit(*board(20_000))
    X, y = board(rows)
    model.predict(X[:1000])
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = megabytes("VmRSS")
    model.fit(X, y) if phase == "fit" else model.predict(X)
    return megabytes("VmHWM") - before


def interrupt_delay(call, after):
    """Seconds from a Ctrl-C to its KeyboardInterrupt; NaN if the call had ended by then."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    due = time.perf_counter() + after
    signal.setitimer(signal.ITIMER_REAL, after)
    try:
        call()
    except KeyboardInterrupt:
        return time.perf_counter() - due
    signal.setitimer(signal.ITIMER_REAL, 0)
    return np.nan


def interrupts():
    (X, y), (T, _) = noise(80_000, 300), noise(1_000_000, 50)
    model = margrave.SVC().fit(*noise(10_000, 50))
    calls = {
        "fit, 80,000 x 300": margrave.SVC().fit,
        "predict": lambda X, y: model.predict(T[: 13 * len(X)]),
    }
    for kind in (reduce.EdgeKMeans, reduce.DensityEdges, reduce.CURE, reduce.ClusterCenters):
        calls[kind.__name__] = kind().fit_resample
    for name, call in calls.items():
        call(X[:4000], y[:4000])  # loads the compiled code
        delays = [interrupt_delay(lambda call=call: call(X, y), after) for after in (0.1, 0.4, 1.5)]
        print(f"Ctrl-C in {name:18} at most {np.nanmax(delays):.2f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for job in (
        ("fit", 100_000),
        ("fit", 1_000_000),
        ("predict", 1_000_000),
        ("predict", 10_000_000),
    ):
        with multiprocessing.get_context("spawn").Pool(1) as process:
            print(f"{job[0]:8}{job[1]:>11,} rows: {process.apply(extra_memory, job):.0f} MB extra")
    interrupts()
