"""The six classifiers share most parameters and attributes, so each is described once, here."""

from __future__ import annotations

import inspect
import textwrap
from typing import TypeVar

Method = TypeVar("Method", bound=type)

_CHOSEN = " 'auto' chooses it on held-out rows."
_PARAMETERS = {
    "nu": ("float or 'auto'", "The reward for lying far from the other classes." + _CHOSEN),
    "delta": ("float or 'auto'", "The penalty on a plane's squared length." + _CHOSEN),
    "epsilon": ("float or 'auto'", "The penalty on a plane's squared length." + _CHOSEN),
    "C": ("float", "The price of a training error. A default of" + _CHOSEN),
    "whiten": (
        "bool",
        "Measure a plane's length in the kernel's own space; for the linear kernel, on centred "
        "features of equal variance. Our addition.",
    ),
    "balance": ("bool", "Use each class's mean squared distance, not its sum. Our addition."),
    "calibrate": ("bool", "Fit a factor on each plane's distances. Our addition."),
    "center": (
        "bool",
        "For the linear kernel, measure the penalised intercept at the rows' mean, not at zero, so "
        "that an offset changes nothing. Our addition.",
    ),
    "kernel": (
        "{'rbf', 'linear', 'poly', 'sigmoid'}",
        "'linear' uses the features themselves, and has landmarks only past 2,000 features.",
    ),
    "gamma": ("{'scale', 'auto'} or float", "The kernel's coefficient, as in `SVC`."),
    "degree": ("int", "The degree of the polynomial kernel."),
    "coef0": ("float", "The constant in the polynomial and sigmoid kernels."),
    "n_landmarks": (
        "int, 'auto' or 'all'",
        "How many distinct rows to draw as landmarks. 'auto' is all of up to 1,000, and else 500.",
    ),
    "landmarks": ("array or sparse matrix", "Points to use as landmarks, in place of a draw."),
    "class_weight": (
        "dict or 'balanced'",
        "A factor on each class's weights. 'balanced' gives all classes the same total.",
    ),
    "tol": ("float", "Stop when the objective is within this share of its minimum."),
    "max_iter": ("int", "The most steps over the rows for each plane, or -1 for no limit."),
    "max_time": ("float", "Stop iterating after this many seconds with the best planes, and warn."),
    "cache_size": ("float", "Megabytes for stored kernel values."),
    "random_state": ("int or RandomState", "Seeds the landmarks and the sample. None is 0."),
    "n_jobs": ("int", "The number of threads. None or -1 is all available cores, -2 all but one."),
    "verbose": ("bool", "Show the phase and the time on standard error."),
}

_ATTRIBUTES = """\
Attributes
----------
{tuned}_, gamma_ : float
    The numbers that `{tuned}` and `gamma` stood for.
landmarks_ : array, sparse matrix or None
    The points at which the kernel is evaluated.
coef_, dual_coef_, intercept_ : array
    Each plane's weights, on the features (linear kernel) or the landmarks, and its constant."""

_ITERATIVE = """
n_iter_ : int
    The most steps that any plane took.
gap_ : float
    The largest share by which a plane's objective is above its minimum."""


def documented(method: Method) -> Method:
    """Add the Parameters and Attributes sections to a classifier's docstring."""
    parameters = inspect.signature(method).parameters
    lines = ["Parameters", "----------"]
    for name, parameter in parameters.items():
        kind, text = _PARAMETERS[name]
        lines += [f"{name} : {kind}, default={parameter.default!r}"]
        lines += textwrap.wrap(text, 92, initial_indent="    ", subsequent_indent="    ")
    attributes = _ATTRIBUTES.format(tuned=method._tuned)  # type: ignore[attr-defined]
    attributes += _ITERATIVE * ("tol" in parameters)
    summary, heading, examples = inspect.cleandoc(method.__doc__ or "").partition("Examples\n")
    sections = summary.strip(), "\n".join(lines), attributes, heading + examples
    method.__doc__ = "\n\n".join(sections).strip()
    return method
