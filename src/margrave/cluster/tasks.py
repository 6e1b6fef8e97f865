"""Our functions as Dask tasks: one thread each, with the caller's deadline and device."""

import contextvars
import functools
import logging
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dask
import distributed
from dask.delayed import Delayed, delayed

from margrave.runtime.blas import serial_blas
from margrave.runtime.device import current_device, on_device
from margrave.runtime.job import running, time_left
from margrave.runtime.shared import SharedContext

Function = Callable[..., Any]
Heard = tuple[Any, list[Warning]]

# For a cluster of our own: it listens on the loopback address alone, and keeps quiet.
PRIVATE: dict[str, Any] = {
    "host": "127.0.0.1",
    "protocol": "tcp",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},  # its status pages, on a free port
    "worker_dashboard_address": "127.0.0.1:0",
    "silence_logs": logging.CRITICAL,
}

_configuring = threading.Lock()
_recording = SharedContext(lambda: warnings.catch_warnings(record=True))
_collecting = threading.Lock()


class _Job:
    """A worker has a thread for each of its cores, so a task must not start more."""

    def __init__(self, function: Function) -> None:
        self.function, self.deadline = function, time.time() + time_left()
        self.device = "cpu" if current_device() is None else "cuda"

    def run(self, *args: Any) -> Any:
        with running(1, self.deadline - time.time()), on_device(self.device), serial_blas():
            return self.function(*args)


def _run(job: _Job, *args: Any) -> Any:
    return outside_jobs(job.run, *args)  # threads in the caller's process would join its job


def outside_jobs(function: Function, *args: Any) -> Any:
    """Call it as if no job were running. Dask's own context stays."""
    context = contextvars.Context()
    for variable, value in contextvars.copy_context().items():
        if not variable.name.startswith("margrave"):
            context.run(variable.set, value)
    return context.run(function, *args)


def remote(function: Function, *first: Any) -> Callable[..., Delayed]:
    """`function` as a maker of tasks. Its `first` arguments are sent once, for all of them."""
    name = f"margrave-{function.__name__.strip('_')}"
    job = _Job(functools.partial(function, *first))
    sent = delayed(job, name=f"{name}-input-{uuid.uuid4().hex}", traverse=False)
    return lambda *args: delayed(_run)(sent, *args, dask_key_name=f"{name}-{uuid.uuid4().hex}")


def total(tasks: Sequence[Delayed], add: Function) -> Any:
    """The sum of the results that are not None, in pairs on the workers and in a fixed order."""
    add_pair = remote(_add, add)
    while len(tasks) > 1:
        tasks = [add_pair(*tasks[first : first + 2]) for first in range(0, len(tasks), 2)]
    return compute(tasks[0])


def _add(add: Function, first: Any, second: Any = None) -> Any:
    return second if first is None else first if second is None else add(first, second)


def compute(tasks: Any, client: distributed.Client | None = None) -> Any:
    with sending_data():
        return dask.compute(delayed(tasks), optimize_graph=False, scheduler=client)[0]


@contextmanager
def sending_data() -> Iterator[None]:
    """Dask advises scattering large inputs, but only those in a graph outlive a lost worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


@contextmanager
def setting(values: dict[str, Any]) -> Iterator[None]:
    """Dask's configuration is process-wide, so threads take turns to change it."""
    with _configuring, dask.config.set(values):
        yield


def active_client() -> distributed.Client | None:
    """The client that Dask would compute with, unless this is itself a task of a worker."""
    try:
        distributed.get_worker()
    except ValueError:
        client = getattr(dask.base.get_scheduler(), "__self__", None)
        return client if isinstance(client, distributed.Client) else None
    return None


def as_they_end(client: distributed.Client, task: Function, count: int) -> Iterator[Any]:
    """The number and result of each `task(number)`. The low numbers start first."""
    tasks = []
    for number in range(count):
        with dask.annotate(priority=-number):
            tasks.append(task(number))
    with sending_data():
        futures = client.compute(tasks, optimize_graph=False)
    numbers = {future.key: number for number, future in enumerate(futures)}
    try:
        for future in distributed.as_completed(futures):
            yield numbers[future.key], future.result()
    finally:
        client.cancel(futures)


def overheard(function: Function, *args: Any) -> Heard:
    """The result and the warnings, which belong to the user and not in a worker's log."""
    with _recording.held() as caught:
        try:
            result = function(*args)
        finally:
            with _collecting:
                said = [caught.pop(0).message for _ in range(len(caught))]
    return result, said


def retold(heard: Iterable[Heard]) -> list[Any]:
    """The results of `overheard` calls, after giving each of their warnings once."""
    results, said = zip(*heard, strict=True)
    for warning in {str(each): each for some in said for each in some}.values():
        warnings.warn(warning, stacklevel=2)
    return list(results)
