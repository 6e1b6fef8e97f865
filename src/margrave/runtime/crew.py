"""Threads that share nested work.

In an executor, a thread that waits for its tasks sits idle. Here it helps with any that they spawn,
so n threads keep n cores busy however the work is nested.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextvars import copy_context
from typing import Any


class Batch:
    """A call of `task` for each item, `at_most` at a time. *Whole* ones may take any time."""

    def __init__(
        self, task: Callable[[Any], Any], items: Sequence[Any], at_most: float, is_whole: bool
    ) -> None:
        self.task, self.at_most, self.is_whole = task, at_most, is_whole
        self.waiting, self.running = deque(enumerate(items)), 0
        self.results: list[Any] = [None] * len(items)
        self.error: BaseException | None = None
        self.context = copy_context()

    @property
    def is_open(self) -> bool:
        return self.error is None and bool(self.waiting) and self.running < self.at_most

    @property
    def is_over(self) -> bool:
        return self.error is not None or not (self.waiting or self.running)


class Crew:
    """The calling thread, and up to `size - 1` more that start when there is work for them."""

    def __init__(self, size: int) -> None:
        self._size, self._is_closed = size, False
        self._threads: list[threading.Thread] = []
        self._batches: list[Batch] = []  # the oldest first
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)

    @property
    def is_busy(self) -> bool:
        """Whether a thread that fell idle would find a whole task waiting."""
        return any(batch.is_whole and batch.is_open for batch in self._batches.copy())

    def run(self, batch: Batch) -> list[Any]:
        try:
            with self._lock:
                self._batches.append(batch)
                self._changed.notify_all()
                wanted = sum(len(each.waiting) + each.running for each in self._batches)
                while len(self._threads) < min(self._size, wanted) - 1 and not self._is_closed:
                    self._threads.append(threading.Thread(target=self._work, name="margrave"))
                    self._threads[-1].start()
            self._work(batch)
        finally:
            with self._lock:
                self._batches = [each for each in self._batches if each is not batch]
        if batch.error is not None:
            raise batch.error
        return batch.results

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._changed.notify_all()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()

    def _work(self, own: Batch | None = None) -> None:
        while self._do_one(own):
            pass

    def _do_one(self, own: Batch | None) -> bool:
        with self._lock:
            while True:
                if own and own.is_over:
                    return False
                if self._is_closed:  # whoever it waits for may have been interrupted
                    if own:
                        own.error = CancelledError()
                    return False
                if batch := next((each for each in self._choices(own) if each.is_open), None):
                    break
                self._changed.wait()
            index, item = batch.waiting.popleft()
            batch.running += 1
        try:
            batch.results[index] = batch.context.copy().run(batch.task, item)
        except BaseException as error:
            batch.error = batch.error or error
            if own and isinstance(error, KeyboardInterrupt):  # ours, whoever's task it landed in
                raise
        finally:
            with self._lock:
                batch.running -= 1
                if batch.is_over:
                    self._changed.notify_all()
        return True

    def _choices(self, own: Batch | None) -> list[Batch]:
        """The largest pieces first. A wait for slices is too short to start anything else in."""
        if own is None:
            return self._batches
        return self._batches[self._batches.index(own) :] if own.is_whole else [own]
