"""Working memory for the inner loops."""

import numpy as np

from margrave.runtime.arrays import Floats, Precision

FIRST_TOUCH = 1.0  # nanoseconds per byte of fresh memory, on a virtual machine
RECYCLED = 2**25  # bytes, up to which the allocator hands out memory that it has touched before
_CACHE_LINE = 64


def aligned(rows: int, columns: int, dtype: Precision) -> Floats:
    """An empty matrix that starts on a cache line: a load across two lines costs double."""
    raw = np.empty(rows * columns * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray((rows, columns), dtype, raw, -raw.ctypes.data % _CACHE_LINE)
