"""Importing the library quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Imports make many lasting objects, and searching them for cycles takes as long as a fit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
