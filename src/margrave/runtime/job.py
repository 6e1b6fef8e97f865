"""One fit or prediction in flight: its threads, its deadline and its progress line.

A job owns its threads and ends them when it ends, so nothing outlives a Ctrl-C or crosses a fork.
Code at any depth reaches the job through the functions of this module.
"""

import functools
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from contextvars import ContextVar
from typing import Any

from margrave.runtime.cores import available_cores
from margrave.runtime.crew import Batch, Crew
from margrave.runtime.progress import Progress

# Work is counted in rough nanoseconds.
_LEAST_SHARED_WORK = 2e5  # below this, waking another thread costs more than it saves
_LEAST_THREADED_JOB = 2e6  # and below this, so does starting the threads
_MOST_WORK_PER_CALL = 3e7  # keeps Ctrl-C prompt


class Job:
    """The state of the innermost `running` block."""

    def __init__(self, n_jobs: int | None, deadline: float, progress: Progress | None) -> None:
        self.n_jobs, self.deadline, self.progress = n_jobs, deadline, progress
        self.abandoned, self.work = False, 0.0

    @functools.cached_property
    def threads(self) -> int:
        if self.n_jobs is not None and self.n_jobs > 0:
            return self.n_jobs
        return max(1, available_cores() + 1 + (self.n_jobs or -1))

    @functools.cached_property
    def crew(self) -> Crew:
        return Crew(self.threads)

    @property
    def is_busy(self) -> bool:
        """Whether no thread is idle. It counts the cores only once there is work to share."""
        return self.n_jobs == 1 or ("crew" in vars(self) and self.crew.is_busy)

    def close(self) -> None:
        self.abandoned = True
        if "crew" in vars(self):
            self.crew.close()
        if self.progress is not None:
            self.progress.close()


_current: ContextVar[Job | None] = ContextVar("margrave_job", default=None)


@contextmanager
def running(
    n_jobs: int | None = None, max_time: float | None = None, verbose: bool | int = False
) -> Iterator[None]:
    """Run the block as a job. Inside another job it joins that one, whose settings hold."""
    if _current.get() is not None:
        yield
        return
    deadline = math.inf if max_time is None else time.monotonic() + max_time
    job = Job(n_jobs, deadline, Progress() if verbose else None)
    with closing(job), _current.set(job):
        yield


@contextmanager
def abandoned_after(seconds: float) -> Iterator[None]:
    """Make the running job raise `CancelledError` if the block takes longer than that."""
    timer = threading.Timer(seconds, setattr, (_current.get(), "abandoned", True))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def time_left() -> float:
    """Seconds to the deadline. Long loops ask often, which also lets an abandoned job unwind."""
    job = _current.get()
    if job is None:
        return math.inf
    if job.abandoned:
        raise CancelledError
    return job.deadline - time.monotonic()


def report(phase: str, **figures: float) -> None:
    """Show the phase and its figures, if the job is verbose."""
    job = _current.get()
    if job is not None and job.progress is not None:
        job.progress.show(phase, figures)


def side_by_side[Item, Result](
    task: Callable[[Item], Result], items: Sequence[Item], at_most: float = math.inf
) -> list[Result]:
    """Run whole tasks, such as class pairs, at once. Idle threads help with the last ones."""
    return _share(_current.get(), task, items, at_most, is_whole=True)


def both[Item, Result](
    first: Callable[[], Item], second: Callable[[], Result]
) -> tuple[Item, Result]:
    """Two different tasks, side by side."""
    results: list[Any] = side_by_side(lambda task: task(), [first, second])
    return results[0], results[1]


def in_any_slices(task: Callable[[slice], None], count: int, cost: float, step: int = 1) -> None:
    """`in_slices` where the cuts cannot show in the result. It cuts only if a thread is idle."""
    job = _current.get()
    is_middling = _LEAST_SHARED_WORK <= count * cost < _MOST_WORK_PER_CALL
    if job is not None and is_middling and job.is_busy:
        task(slice(0, count))
    else:
        in_slices(task, count, cost, step)


def in_slices[Result](
    task: Callable[[slice], Result], count: int, cost: float, step: int = 1
) -> list[Result]:
    """Cover `range(count)` by calls of `task`, on all threads when that pays.

    An item takes about `cost` nanoseconds, and every cut is a multiple of `step`. The cuts do not
    depend on the number of threads, so neither do sums over the results.
    """
    job, work = _current.get(), count * cost
    if work < _LEAST_SHARED_WORK:
        return [task(slice(0, count))]
    if job is not None:
        job.work += work
        job = job if job.work > _LEAST_THREADED_JOB else None
    pieces = max(work / _MOST_WORK_PER_CALL, 2 ** math.ceil(math.log(work / 1e5, 4)))
    size = step * math.ceil(count / pieces / step)
    parts = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    return _share(job, task, parts)


def _share[Item, Result](
    job: Job | None,
    task: Callable[[Item], Result],
    items: Sequence[Item],
    at_most: float = math.inf,
    is_whole: bool = False,
) -> list[Result]:
    """Work through the items on this thread, and on any other that is or becomes idle."""

    def unless_abandoned(item: Item) -> Result:
        time_left()
        return task(item)

    if job is None or len(items) < 2 or job.threads == 1:
        return list(map(unless_abandoned, items))
    return job.crew.run(Batch(unless_abandoned, items, at_most, is_whole))
