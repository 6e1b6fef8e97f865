"""Telling the user why a fit fell short."""

import math
from typing import Any

from margrave.estimator.convergence import warn_short, why_stopped
from margrave.solver import Status
from margrave.solver.solve import NO_OPTIMUM

_HOPELESS = 1e-2  # with C = inf, rounding errors this large mean that coefficients ran away


def judge(machine: Any, status: Status, gap: float) -> None:
    """Raise if the problem has no optimum; otherwise warn that the solver did not reach it."""
    limited = status in (Status.STEP_LIMIT, Status.TIME_LIMIT)
    if not limited and getattr(machine, "C", 1) == math.inf and not gap < _HOPELESS:
        raise ValueError(NO_OPTIMUM)
    if not limited and not hasattr(machine, "C") and hasattr(machine, "classes_") and gap > 1e-2:
        advice = f"At nu={machine.nu:g} the classes overlap too much to leave a margin: raise nu."
    else:
        advice = "Scale the features, for example with StandardScaler, " + (
            "lower C, or raise tol." if hasattr(machine, "C") else "or raise tol."
        )
    remedy = "The model is usable; with warm_start=True another fit resumes." if limited else advice
    warn_short(f"{why_stopped(machine, status, f'a KKT gap of {gap:.3g}')} {remedy}")
