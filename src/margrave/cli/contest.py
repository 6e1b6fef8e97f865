"""The methods of `margrave compare`, run one after another against the clock."""

import math
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer

from margrave.cli.train import fit_figures
from margrave.io.training_set import TrainingSet
from margrave.runtime.job import abandoned_after, running, time_left

# Cheap ones first, so that the time they leave goes to those that can use it.
ORDER = [
    *("proximal", "igepsvm", "gepsvm", "random-subset", "local", "rsvm", "lagrangian", "twin"),
    *("cluster-centers", "edge-kmeans", "density-edges", "cure"),
    *("nu-svc", "svc", "nu-svr", "svr"),
]
_EXACT = ("svc", "svr")
_EXACT_TURNS = 3  # the exact answer is what the others are measured by
_FITTING = 0.8  # of a turn; the rest is for stopping and scoring
_GRACE = 2  # turns, after which a method is stopped with no model
_WORTH_REPEATING = 1.5  # times the first turn
_NO_TIME = "cut short: no time was left"
_ONE_IN, _MOST_HELD_OUT = 5, 20_000
_QUICK = 1.0  # seconds of fitting that are not worth saving


@dataclass
class Entry:
    """How one method fared."""

    name: str
    score: float = math.nan
    fit_seconds: float = math.nan
    predict_seconds: float = math.nan
    sizes: tuple[str, str] = ("-", "-")  # rows kept, and support vectors
    cut_short: bool = False
    remark: str = ""
    caught: list[warnings.WarningMessage] = field(default_factory=list)


def divided(data: TrainingSet, seed: int) -> tuple[TrainingSet, TrainingSet]:
    """Rows to train on, and a fifth of each class to score on, or less if that is plenty."""
    y = np.asarray(data.y)
    order = np.random.default_rng(seed).permutation(len(y))
    if data.task == "classify":
        order = order[np.argsort(y[order], kind="stable")]
    stride = max(_ONE_IN, math.ceil(len(y) / _MOST_HELD_OUT))
    is_held = np.arange(len(y)) % stride == stride - 1
    if data.task == "classify":
        is_held[np.unique(y[order], return_index=True)[1]] = False  # every class is trained on
    if is_held.sum() < 2:
        raise ValueError(f"{len(y)} rows are too few to hold some out")
    return _part(data, order[~is_held]), _part(data, order[is_held])


def _part(data: TrainingSet, rows: np.ndarray) -> TrainingSet:
    rows = np.sort(rows)
    weights = None if data.weights is None else data.weights[rows]
    return replace(data, X=data.X[rows], y=np.asarray(data.y)[rows], weights=weights)


def run(
    estimators: Mapping[str, Any],
    training: TrainingSet,
    held_out: TrainingSet,
    scoring: str,
    deadline: float,
    tell: Callable[[str], None],
) -> list[Entry]:
    """Give each method in turn its share of the time left, and any that is over to the slow."""
    entries = {name: Entry(name, cut_short=True, remark=_NO_TIME) for name in estimators}
    had = dict.fromkeys(estimators, 0.0)
    for _ in range(2):
        names = [name for name, entry in entries.items() if entry.cut_short]
        turns = [_EXACT_TURNS if name in _EXACT else 1 for name in names]
        for number, name in enumerate(names):
            left = deadline - time.monotonic()
            share = left * turns[number] / sum(turns[number:])
            if share <= _WORTH_REPEATING * had[name]:
                continue
            entry, estimator, had[name] = Entry(name), clone(estimators[name]), share
            with _turn(entry, estimator.n_jobs, _FITTING * share, min(_GRACE * share, left)):
                _attempt(entry, estimator, training, held_out, scoring)
            tell(f"  {name}: {entry.remark or f'{entry.score:.4f}'}")
            if math.isnan(entries[name].score) or not math.isnan(entry.score):
                entries[name] = entry
    return list(entries.values())


@contextmanager
def _turn(entry: Entry, n_jobs: int | None, max_time: float, limit: float) -> Iterator[None]:
    """Ask the block to end by `max_time`, stop it at `limit`, and note in the entry how it went."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        try:
            with running(n_jobs, max_time), abandoned_after(limit):
                yield
        except CancelledError:
            entry.cut_short, entry.remark = True, "cut short: no result in time"
        except (ValueError, MemoryError) as error:
            entry.remark = f"failed: {error}".splitlines()[0]
    entry.caught = [each for each in caught if "max_time" not in str(each.message)]
    entry.cut_short |= len(entry.caught) < len(caught)
    entry.remark = entry.remark or "cut short" * entry.cut_short


def _attempt(
    entry: Entry, estimator: Any, training: TrainingSet, held_out: TrainingSet, scoring: str
) -> None:
    started = time.perf_counter()
    training.fit(estimator)
    fitted = time.perf_counter()
    entry.fit_seconds, entry.cut_short = fitted - started, time_left() <= 0
    score = get_scorer(scoring)
    entry.score = score(estimator, held_out.X, held_out.y, sample_weight=held_out.weights)
    entry.predict_seconds = time.perf_counter() - fitted

    figures = fit_figures(getattr(estimator, "estimator_", estimator))
    landmarks = f"{figures['landmarks']} landmarks" if "landmarks" in figures else "-"
    kept = getattr(estimator, "n_rows_", [training.X.shape[0]])[-1]
    entry.sizes = f"{kept:,}", figures.get("support vectors", landmarks)


def recommended(entries: list[Entry], scored_rows: int) -> tuple[Entry, str]:
    """The method to use and why, of entries in order of score."""
    best = min(max(entries[0].score, 0), 1)
    noise = math.sqrt(best * (1 - best) / scored_rows)  # the standard error of an accuracy
    close = [each for each in entries if each.score >= entries[0].score - noise]
    close = [each for each in close if not each.cut_short] or close
    within = f"within {noise:.4f} of the best score"
    for each in close:
        if each.name in _EXACT and each.fit_seconds < _QUICK and not each.cut_short:
            return each, f"which is exact, quick here, and {within}"
    fastest = min(close, key=lambda each: each.fit_seconds + each.predict_seconds)
    return fastest, f"the fastest of those {within}"
