"""The parameters and attributes that every reducer has, described once."""

from margrave.estimator.docstrings import with_sections

_PARAMETERS = {
    "size": (
        "int or float",
        "The number of rows to return, or their share of all rows. What the method finds is "
        "thinned, or topped up with random rows, to make it so.",
    ),
    "random_state": ("int or RandomState", "Pass a number for the same result every time."),
}

_ATTRIBUTES = """\
sample_indices_ : ndarray
    The original rows that were kept, in rising order. They come first in the result.
sample_weight_ : ndarray
    A weight for each row of the result, to pass to the estimator's `fit`."""


def documented[Class: type](reducer: Class) -> Class:
    """Add the shared parameters and attributes to those in a reducer's docstring."""
    return with_sections(reducer, _PARAMETERS, _ATTRIBUTES)
