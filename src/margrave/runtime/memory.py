"""Working memory for the inner loops."""

from __future__ import annotations

import os
import weakref
from collections import deque

import numpy as np

from margrave.runtime.arrays import Floats, Precision

_CACHE_LINE = 64
_SMALL, SLAB = 2**17, 2**25 + 2**20
FIRST_TOUCH = 1.0  # nanoseconds per byte of fresh memory, on a virtual machine
_spare_slabs: deque[memoryview] = deque(maxlen=2 * (os.cpu_count() or 1))


def aligned(rows: int, columns: int, dtype: Precision) -> Floats:
    """An empty matrix that starts on a cache line: a load across two lines costs double.

    Middling sizes come from recycled slabs, because the first touch of fresh memory can take
    longer than computing the kernel values that fill it.
    """
    size = rows * columns * np.dtype(dtype).itemsize + _CACHE_LINE
    raw = _lease() if _SMALL < size <= SLAB else np.empty(size, np.uint8)
    return np.ndarray((rows, columns), dtype, raw, -raw.ctypes.data % _CACHE_LINE)


def _lease() -> Floats:
    """A slab, which returns to the pile when the last view of it is gone."""
    try:
        slab = _spare_slabs.pop()
    except IndexError:
        slab = np.empty(SLAB, np.uint8).data
    raw = np.frombuffer(slab, np.uint8)
    weakref.finalize(raw, _spare_slabs.append, slab)
    return raw
