"""The parameters and attributes that every reducer has, described once."""

from __future__ import annotations

import inspect
from typing import TypeVar

Class = TypeVar("Class", bound=type)

_PARAMETERS = """\
size : int or float, default=None
    The number of rows to return, or their share of all rows. What the method finds is thinned,
    or topped up with random rows, to make it so.
random_state : int or RandomState, default=None
    Pass a number for the same result every time.
n_jobs : int, default=None
    The number of threads; None is all available cores. It does not change the result.
verbose : bool, default=False
    Show progress on standard error.

Attributes
----------
sample_indices_ : ndarray
    The original rows that were kept, in rising order. They come first in the result.
sample_weight_ : ndarray
    A weight for each row of the result, to pass to the estimator's `fit`."""


def documented(reducer: Class) -> Class:
    """Put the shared text where the docstring says `{shared}`."""
    reducer.__doc__ = inspect.cleandoc(reducer.__doc__ or "").replace("{shared}", _PARAMETERS)
    return reducer
