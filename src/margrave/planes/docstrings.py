"""The six classifiers share most parameters and attributes, so each is described once, here."""

from margrave.estimator.docstrings import with_sections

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
    "n_landmarks": (
        "int, 'auto' or 'all'",
        "How many distinct rows to draw as landmarks. 'auto' is all of up to 1,000, and else 500.",
    ),
    "landmarks": ("array or sparse matrix", "Points to use as landmarks, in place of a draw."),
    "tol": ("float", "Stop when the objective is within this share of its minimum."),
    "max_iter": ("int", "The most steps over the rows for each plane, or -1 for no limit."),
    "max_time": ("float", "Stop iterating after this many seconds with the best planes, and warn."),
    "random_state": ("int or RandomState", "Seeds the landmarks and the sample. None is 0."),
}

_ATTRIBUTES = """\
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


def documented[Class: type](method: Class) -> Class:
    """Add the Parameters and Attributes sections to a classifier's docstring."""
    attributes = _ATTRIBUTES.format(tuned=method._tuned)  # type: ignore[attr-defined]
    return with_sections(method, _PARAMETERS, attributes + _ITERATIVE * hasattr(method, "_iterate"))
