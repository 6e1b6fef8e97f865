"""Telling the user that a fit fell short."""

import warnings
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from margrave.solver import Status


def warn_short(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=3)


def why_stopped(estimator: Any, status: Status, gap: str) -> str:
    """A sentence on a solver that ended at `gap`, such as "a KKT gap of 0.2", short of `tol`."""
    cause = {
        Status.STEP_LIMIT: f"terminated early (max_iter={estimator.max_iter})",
        Status.TIME_LIMIT: f"ran out of time (max_time={estimator.max_time})",
        Status.PRECISION_LIMIT: "reached the precision of float64",
        Status.STALLED: "stalled on a badly conditioned problem",
    }[status]
    return f"Solver {cause} at {gap}, against tol={estimator.tol:g}."
