"""The five machines share most parameters and attributes, so each is described once, here."""

from margrave.estimator.docstrings import with_sections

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
    "shrinking": ("bool", "Set aside rows that have settled. This changes only the speed."),
    "tol": ("float", "The largest KKT gap to accept."),
    "verbose": ("bool", "Show the phase, gap, support vectors and time on standard error."),
    "max_iter": ("int", "The most solver steps for each problem, or -1 for no limit."),
    "probability": (
        "bool",
        "Calibrate probabilities by five-fold cross-validation. `predict` then returns the most "
        "probable class.",
    ),
    "decision_function_shape": (
        "{'ovr', 'ovo'}",
        "A column for each class, or for each pair of classes.",
    ),
    "break_ties": ("bool", "Settle a tied vote by the decision values, not by class order."),
    "random_state": ("any", "Has no effect: the same data always gives the same model."),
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


def documented[Class: type](machine: Class) -> Class:
    """Add the Parameters and Attributes sections to a machine's docstring."""
    return with_sections(machine, _PARAMETERS, _ATTRIBUTES)
