"""One trial of a reducer, measured as both papers on reduction measure it."""

from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from margrave import ReducedSVC
from papers.common import timed


class Trial(NamedTuple):
    accuracy: float  # in %, on the test rows
    rows: float
    support_vectors: float
    reduce_seconds: float
    train_seconds: float

    def cells(self):
        if np.isnan(self.accuracy):
            return ["selects no rows", *[""] * 4]
        counts = (f"{count:,.0f}" for count in (self.rows, self.support_vectors))
        times = (f"{1000 * each:,.1f}" if each else "" for each in self[-2:])
        return [f"{self.accuracy:.2f}", *counts, *times]


HEADER = ["accuracy, %", "rows kept", "support vectors", "reduction, ms", "training, ms"]


def trial(reducer, machine, split):
    """The papers train an ordinary SVM on what is left, with no weights and no refinement."""
    X, y, X_test, y_test = split
    reduce_seconds = 0.0
    if reducer is not None:
        try:
            (X, y), reduce_seconds = timed(reducer.fit_resample, X, y)
        except ValueError as error:
            if "selects no rows" not in str(error):
                raise
            return Trial(np.nan, 0, 0, np.nan, np.nan)
    model, train_seconds = timed(clone(machine).fit, X, y)
    accuracy = 100 * model.score(X_test, y_test)
    return Trial(accuracy, len(y), len(model.support_), reduce_seconds, train_seconds)


def refined_trial(reducer, machine, split):
    """Our addition. All its time counts as training, and its rows are those of the last round."""
    X, y, X_test, y_test = split
    model, seconds = timed(ReducedSVC(reducer, machine).fit, X, y)
    accuracy = 100 * model.score(X_test, y_test)
    return Trial(accuracy, model.n_rows_[-1], len(model.support_), 0.0, seconds)


def averaged(runs):
    """The mean trial of each method, from a dict of trials for each run."""
    runs = list(runs)
    return {name: Trial(*np.mean([run[name] for run in runs], axis=0)) for name in runs[0]}


def records(results, **labels):
    return [labels | {"method": name} | each._asdict() for name, each in results.items()]
