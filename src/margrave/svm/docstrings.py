"""The five machines share most parameters and attributes, so each is described once, here."""

from __future__ import annotations

import inspect
import textwrap
from typing import TypeVar

Machine = TypeVar("Machine", bound=type)

_PARAMETERS = {
    "C": ("float", "The price of a training error. Lower values give a smoother model."),
    "nu": (
        "float",
        "At most this share of the rows are margin errors, and at least this share are support "
        "vectors.",
    ),
    "epsilon": ("float", "Errors up to this size cost nothing."),
    "kernel": (
        "{'rbf', 'linear', 'poly', 'sigmoid', 'precomputed'} or callable",
        "A callable takes two batches of rows and returns their kernel matrix.",
    ),
    "degree": ("int", "The degree of the polynomial kernel."),
    "gamma": (
        "{'scale', 'auto'} or float",
        "The kernel's coefficient: 'scale' is 1 / (n_features * X.var()), with rows counted by "
        "their weights, and 'auto' is 1 / n_features.",
    ),
    "coef0": ("float", "The constant in the polynomial and sigmoid kernels."),
    "shrinking": ("bool", "Set aside rows that have settled. This changes only the speed."),
    "tol": ("float", "The largest KKT gap to accept."),
    "cache_size": ("float", "Megabytes for stored kernel values."),
    "verbose": ("bool", "Show the phase, gap, support vectors and time on standard error."),
    "max_iter": ("int", "The most solver steps for each problem, or -1 for no limit."),
    "probability": (
        "bool",
        "Calibrate probabilities by five-fold cross-validation. `predict` then returns the most "
        "probable class.",
    ),
    "class_weight": (
        "dict or 'balanced'",
        "A factor on each class's errors. 'balanced' gives all classes the same total weight.",
    ),
    "decision_function_shape": (
        "{'ovr', 'ovo'}",
        "A column for each class, or for each pair of classes.",
    ),
    "break_ties": ("bool", "Settle a tied vote by the decision values, not by class order."),
    "random_state": ("any", "Has no effect: the same data always gives the same model."),
    "n_jobs": ("int", "The number of threads. None or -1 is all available cores, -2 all but one."),
    "max_time": ("float", "Stop after this many seconds with the best model so far, and warn."),
    "warm_start": ("bool", "Start from the last fit's solution, on whichever of its rows remain."),
}

_ATTRIBUTES = """\
kkt_gap_ : float
    The largest violation of the optimality conditions over all rows, in float64.
gamma_ : float
    The number that `gamma` stood for.
support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, n_iter_, fit_status_
    As in scikit-learn."""


def documented(machine: Machine) -> Machine:
    """Add the Parameters and Attributes sections to a machine's docstring."""
    entries = []
    for name, parameter in inspect.signature(machine).parameters.items():
        kind, text = _PARAMETERS[name]
        lines = textwrap.indent(textwrap.fill(text, 88), "    ")
        entries.append(f"{name} : {kind}, default={parameter.default!r}\n{lines}")
    summary, _, rest = inspect.cleandoc(machine.__doc__ or "").partition("\n\n")
    parameters = "Parameters\n----------\n" + "\n".join(entries)
    attributes = "Attributes\n----------\n" + _ATTRIBUTES
    machine.__doc__ = "\n\n".join([summary, parameters, attributes, rest]).strip()
    return machine
