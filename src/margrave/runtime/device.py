"""The GPU that a job asks for. All that is particular to CuPy is here."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple


class Device(NamedTuple):
    """A namespace of the array API, and a place for its arrays."""

    xp: Any
    place: Any
    download: Callable[[Any], Any]  # to a NumPy array


_current: ContextVar[Device | None] = ContextVar("margrave_device", default=None)
current_device = _current.get  # None stands for the CPU


@contextmanager
def on_device(name: str) -> Iterator[None]:
    """Run the block on "cuda" if it says so. With "cpu" it stays where its caller runs."""
    token = _current.set(_current.get() or (cuda() if name == "cuda" else None))
    try:
        yield
    finally:
        _current.reset(token)


def cuda() -> Device:
    """This thread's current GPU, or a ValueError that says what is missing."""
    try:
        import cupy
        from array_api_compat import cupy as xp
    except ImportError as error:
        raise ValueError(
            "The device 'cuda' needs CuPy, which cannot be imported. Install it with "
            "`pip install 'margrave[cuda]'`, or use the device 'cpu'."
        ) from error
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise ValueError(
            f"The device 'cuda' needs an NVIDIA GPU and its driver, but CuPy finds none ({error}). "
            "Use the device 'cpu'."
        ) from error
    return Device(xp, cupy.cuda.Device().id, cupy.asnumpy)
