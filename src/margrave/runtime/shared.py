"""A process-wide setting that several threads want at once."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any


class SharedContext:
    """The first holder enters the context and the last leaves it, in whatever order they end."""

    def __init__(self, make: Callable[[], AbstractContextManager[Any]]) -> None:
        self._make, self._lock, self._entered = make, threading.Lock(), ExitStack()
        self._holders = 0

    @contextmanager
    def held(self) -> Iterator[Any]:
        with self._lock:
            if self._holders == 0:
                self._value = self._entered.enter_context(self._make())
            self._holders += 1
        try:
            yield self._value
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    self._entered.close()
