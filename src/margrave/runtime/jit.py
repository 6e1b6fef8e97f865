"""Compilation: lazy, cached on disk, and free of the GIL."""

import contextlib
import functools
import gc
import hashlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core import event

_jit: Any = functools.partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
_cached: list[Any] = []


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile `function` on its first call. It cannot be interrupted, so keep each call short."""
    dispatcher = _jit(function, **options)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in every process
        dispatcher.enable_caching()
        # Numba watches the function's own file alone, and would miss a change in one it calls.
        # The version is what it checks first, before it unpickles types that may since have gone.
        stamp = _fingerprint(sys.modules[function.__module__])
        files = dispatcher._cache._cache_file
        files._version, files._source_stamp = (files._version, stamp), stamp
        _cached.append(dispatcher)
    return dispatcher


def is_filling_cache() -> bool:
    """Whether this process has compiled something that later ones will find on disk."""
    return any(dispatcher.stats.cache_misses for dispatcher in _cached)


def vectorised(function: Callable[..., Any]) -> Callable[..., Any]:
    """`compiled`, and free to reorder sums and maxima, which must then meet no NaN."""
    return compiled(function, fastmath={"reassoc", "nnan", "nsz"})


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper that only compiled functions call. It cannot allocate or return an array.

    In exchange it counts no references, which threads that share an array would fight over.
    """
    return _jit(function, no_cpython_wrapper=True, forceinline=True, _nrt=False)


@functools.cache
def _fingerprint(module: ModuleType) -> bytes:
    """A digest of the module's source and of all the source it imports from its own package."""
    package = module.__name__.partition(".")[0] + "."
    imported = {inspect.getmodule(value) for value in list(vars(module).values())} - {module}
    ours = [other for other in imported if other and other.__name__.startswith(package)]
    parts = [Path(inspect.getfile(module)).read_bytes(), *sorted(map(_fingerprint, ours))]
    return hashlib.sha256(b"".join(parts)).digest()


class _WhileCompiling(event.Listener):
    """Explains the one slow start to whoever is watching a terminal, and shortens it.

    The compiler makes millions of objects, and collecting among them takes a seventh of its time.
    """

    def __init__(self) -> None:
        self._has_told = False
        self._was_collecting: list[bool] = []  # compiles nest, under one lock

    def on_start(self, started: event.Event) -> None:
        self._was_collecting.append(gc.isenabled())
        if not started.data["dispatcher"].__module__.startswith("margrave."):
            return
        gc.disable()
        if not self._has_told and sys.stderr and sys.stderr.isatty():
            self._has_told = True
            print("margrave: compiling for this processor (first use only) ...", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        if self._was_collecting and self._was_collecting.pop():
            gc.enable()


event.register("numba:compile", _WhileCompiling())
