"""Telling the user why a fit fell short."""

from __future__ import annotations

import math
import warnings
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from margrave.solver import Status

_HOPELESS = 1e-2  # with C = inf, rounding errors this large mean that coefficients ran away


def judge(machine: Any, status: Status, gap: float) -> None:
    """Raise if the problem has no optimum; otherwise warn that the solver did not reach it."""
    limited = status in (Status.STEP_LIMIT, Status.TIME_LIMIT)
    if not limited and getattr(machine, "C", 1) == math.inf and not gap < _HOPELESS:
        raise ValueError(
            "C=inf allows no training error, but this kernel cannot fit these rows without one "
            "(the classes overlap, or the targets do not fit in the tube), so there is no finite "
            "optimum. Use a finite C."
        )
    if not limited and not hasattr(machine, "C") and hasattr(machine, "classes_") and gap > 1e-2:
        advice = f"At nu={machine.nu:g} the classes overlap too much to leave a margin: raise nu."
    else:
        advice = "Scale the features, for example with StandardScaler, " + (
            "lower C, or raise tol." if hasattr(machine, "C") else "or raise tol."
        )
    cause = {
        Status.STEP_LIMIT: f"Solver terminated early (max_iter={machine.max_iter})",
        Status.TIME_LIMIT: f"Solver ran out of time (max_time={machine.max_time})",
        Status.PRECISION_LIMIT: "Solver reached the precision of float64",
        Status.STALLED: "Solver stalled on a badly conditioned problem",
    }[status]
    remedy = "The model is usable; with warm_start=True another fit resumes." if limited else advice
    warnings.warn(
        f"{cause} at a KKT gap of {gap:.3g}, against tol={machine.tol:g}. {remedy}",
        ConvergenceWarning,
        stacklevel=2,
    )
