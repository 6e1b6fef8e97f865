"""Compiling the paths of large problems along with the rest, so that the wait comes only once.

Otherwise a trial on a sample would leave seconds of compiling to the first real fit, or to every
process of a read-only image that was warmed up by such a trial.
"""

import contextvars
import math
import threading

import numpy as np
from scipy import sparse

from margrave.kernels import Operator
from margrave.runtime.jit import is_filling_cache
from margrave.runtime.job import time_left

_LEAST_VARIABLES = 1000  # a toy problem should wait for no more than it needs
_LONG_ROWS = 1.0  # nanoseconds per kernel value
_once = threading.Lock()


def rehearse_after(kernel: Operator, variables: int) -> None:
    """If a fit of so many variables had to compile, compile what larger ones like it will need."""
    is_due = variables >= _LEAST_VARIABLES and is_filling_cache() and time_left() == math.inf
    if is_due and _once.acquire(blocking=False):
        # Outside the job: no progress line and no device.
        contextvars.Context().run(_rehearse, kernel.cost > _LONG_ROWS)


def _rehearse(has_long_rows: bool) -> None:
    from margrave.svm import SVC

    rng = np.random.default_rng(0)
    labels = rng.random(14_000) < 0.5
    wide = rng.random((4000, 300))
    separable = wide[:, :50] + labels[:4000, None]
    text = sparse.random_array((4200, 20_000), density=0.0025, format="csr", rng=rng)
    repeating = rng.integers(200, size=(14_000, 2))
    for X in (separable, wide, text) if has_long_rows else (separable, repeating):
        SVC(gamma=0.1, cache_size=10, n_jobs=1).fit(X, labels[: X.shape[0]]).predict(X[:100])
