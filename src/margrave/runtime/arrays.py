"""The kinds of array that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[Any]  # float64, unless a `dtype` beside it says float32
type Indices = NDArray[Any]  # of integers: np.intp wherever compiled code reads them
type Precision = type[np.float32] | type[np.float64]
type Matrix = Any  # a two-dimensional NumPy array or a SciPy CSR matrix, of float64


def ranges(starts: Indices, counts: Indices) -> Indices:
    """Runs of consecutive numbers, end to end."""
    ends = np.cumsum(counts)
    return np.repeat(starts - ends + counts, counts) + np.arange(ends[-1] if len(ends) else 0)
