"""Points on a device, laid out so that one matrix product gives a kernel's argument."""

from collections.abc import Iterator
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from margrave.kernels.points import Points
from margrave.runtime.arrays import Floats, Indices, Matrix, Precision
from margrave.runtime.device import Array, Device
from margrave.runtime.job import time_left

_WIDE, _SPARSE = 8192, 0.05
_RESIDENT_SHARE = 0.25  # of the memory, for one set of points in one precision
_PIECE = 2**19  # values made dense at once: they stay in the host's cache

# Not attributes of the points, which may be pickled.
_copies: WeakKeyDictionary[Points, dict[tuple[Device, Precision], Array]] = WeakKeyDictionary()


def is_too_sparse(points: Points) -> bool:
    """Whether dense rows would be many times the size of the points, and too long to be quick."""
    width = points.rows.width
    return len(points) > 0 and width > _WIDE and points.mean_entries < _SPARSE * width


class Resident:
    """Each point x as the dense row (x, |x|², 1). Use it in a turn of the device.

    The rows are uploaded once, and stay for as long as the points live. If they would crowd the
    device, each tile's rows are sent when they are needed instead.
    """

    def __init__(self, device: Device, points: Points, dtype: Precision) -> None:
        self._device, self._points, self._dtype = device, points, dtype
        self._width = points.rows.width + 2

    def take(self, chosen: Indices) -> Array:
        device = self._device
        if self._copy is None:
            return device.upload(self._dense(chosen))
        return device.xp.take(self._copy, device.upload(chosen), axis=0)

    def step(self, across: int = 1) -> int:
        """How many of these points go in a tile, if each meets `across` others."""
        return max(1, self._device.tile // max(across, self._width))

    @cached_property
    def _copy(self) -> Array | None:
        device, shape = self._device, (len(self._points), self._width)
        if shape[0] * shape[1] * np.dtype(self._dtype).itemsize > _RESIDENT_SHARE * device.memory:
            return None
        known, key = _copies.setdefault(self._points, {}), (device, self._dtype)
        if key not in known:
            dtype = getattr(device.xp, self._dtype.__name__)
            copy = device.xp.empty(shape, dtype=dtype, device=device.place)
            for part in slices(0, shape[0], min(self.step(), _PIECE // self._width + 1)):
                copy[part, :] = device.upload(self._dense(np.arange(part.start, part.stop)))
            known[key] = copy
        return known[key]

    @cached_property
    def _matrix(self) -> Matrix:
        return self._points.matrix()

    def _dense(self, chosen: Indices) -> Floats:
        some, out = self._matrix[chosen], np.ones((len(chosen), self._width), self._dtype)
        out[:, :-2] = some.toarray() if sparse.issparse(some) else some
        out[:, -2] = self._points.squares[chosen]
        return out


def slices(start: int, stop: int, step: int) -> Iterator[slice]:
    for first in range(start, stop, step):
        time_left()
        yield slice(first, min(first + step, stop))


def products(device: Device, X: Array, Z: Array, dot: float, lengths: float, shift: float) -> Array:
    """dot · x·z + lengths · (|x|² + |z|²) + shift, with a row for each row of X.

    A GPU spends its time moving the result, so this moves it once.
    """
    parts = [Z[:, :-2] * dot, Z[:, -1:] * lengths, Z[:, -2:-1] * lengths + shift]
    return X @ device.xp.concat(parts, axis=1).T


def exact_distances(X: Array, Z: Array) -> Array:
    """Squared, and from the differences, so no digits cancel. It takes a pass for each feature."""
    return sum((X[:, k : k + 1] - Z[:, k]) ** 2 for k in range(X.shape[1] - 2))
