"""The GPU that a job asks for. All that is particular to CuPy is here."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = Any  # one that lives on a device

_MOST_TILE = 2**26  # values: enough to hide the time that it takes to launch their arithmetic
_MOST_PINNED = 2**27  # bytes in one download; the pool keeps such memory for the next


@dataclass(eq=False)
class Device:
    """A namespace of the array API, a place for its arrays, and what the standard leaves open.

    `fuse` may compile a function of elementwise steps and a last sum into one pass over memory.
    """

    xp: Any
    place: Any
    memory: int  # bytes
    download: Callable[[Array], NDArray[Any]]
    select: Callable[[], None]  # makes it the calling thread's current device
    fuse: Callable[[Callable[..., Array]], Callable[..., Array]] = lambda function: function
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def tile(self) -> int:
        """How many values to compute at once. Their temporaries take a tenth of the memory."""
        return min(self.memory // 512, _MOST_TILE)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """All arithmetic happens in a turn: one thread at a time, so one tile at a time."""
        with self._lock:
            self.select()
            yield

    def upload(self, array: NDArray[Any]) -> Array:
        return self.xp.asarray(np.ascontiguousarray(array), device=self.place)

    @functools.cached_property
    def keeps_float32(self) -> bool:
        """False if matrix products round their factors first, as they do in TF32 mode."""
        last_bit = np.float32(1 + 2.0**-23)
        with self.turn():
            factor = self.upload(np.full((512, 512), last_bit))
            product = self.download(factor @ self.upload(np.eye(512, dtype=np.float32)))
        return bool((product == last_bit).all())


_current: ContextVar[Device | None] = ContextVar("margrave_device", default=None)
current_device = _current.get  # None stands for the CPU


@contextmanager
def on_device(name: str) -> Iterator[None]:
    """Run the block on "cuda" if it says so. With "cpu" it stays where its caller runs."""
    with _current.set(_current.get() or (cuda() if name == "cuda" else None)):
        yield


def cuda() -> Device:
    """This thread's current GPU, or a ValueError that says what is missing."""
    try:
        import cupy
        from array_api_compat import cupy as xp
    except ImportError as error:
        raise ValueError(
            "The device 'cuda' needs CuPy and array-api-compat. Install them with "
            "`pip install 'margrave[cuda]'`, or use the device 'cpu'."
        ) from error
    try:
        return _gpu(cupy, xp, cupy.cuda.Device().id)
    except RuntimeError as error:
        raise ValueError(
            f"The device 'cuda' needs an NVIDIA GPU and its driver, but CuPy says: {error}. "
            "Use the device 'cpu'."
        ) from error


@functools.cache
def _gpu(cupy: Any, xp: Any, number: int) -> Device:
    gpu = cupy.cuda.Device(number)
    _, total = gpu.mem_info  # not what is free, or tiles and last bits would vary by run
    return Device(xp, number, total, functools.partial(_download, cupy), gpu.use, cupy.fuse)


def _download(cupy: Any, array: Array) -> NDArray[Any]:
    """Into pinned memory, which fills four times as fast and has no pages left to fault in."""
    from cupyx import empty_pinned

    is_modest = 0 < array.nbytes <= _MOST_PINNED
    return cupy.asnumpy(array, out=empty_pinned(array.shape, array.dtype) if is_modest else None)
