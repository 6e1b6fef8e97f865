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
_slabs: deque[tuple[memoryview, weakref.ref[Floats]]] = deque(maxlen=2 + 2 * (os.cpu_count() or 1))


def aligned(rows: int, columns: int, dtype: Precision) -> Floats:
    """An empty matrix that starts on a cache line: a load across two lines costs double.

    Middling sizes come from recycled slabs, because the first touch of fresh memory can take
    longer than computing the kernel values that fill it.
    """
    size = rows * columns * np.dtype(dtype).itemsize + _CACHE_LINE
    raw = _lease() if _SMALL < size <= SLAB else np.empty(size, np.uint8)
    return np.ndarray((rows, columns), dtype, raw, -raw.ctypes.data % _CACHE_LINE)


def _lease() -> Floats:
    """A slab that no array looks into any more.

    A finalizer could say when that is, but Python drops a Ctrl-C that lands in one.
    """
    in_use = []
    try:
        while (entry := _slabs.pop())[1]() is not None:
            in_use.append(entry)
        slab = entry[0]
    except IndexError:
        slab = np.empty(SLAB, np.uint8).data
    raw = np.frombuffer(slab, np.uint8)
    _slabs.extend([*in_use, (slab, weakref.ref(raw))])
    return raw
