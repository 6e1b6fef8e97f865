"""The account of one descent: its effort, its rounding error, and the limits that end it."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from margrave.kernels import Operator
from margrave.runtime.arrays import Floats, Indices, Precision
from margrave.runtime.job import time_left
from margrave.solver.block import BLOCK, BlockSolver
from margrave.solver.problems import Status
from margrave.solver.variables import Variables


class Product(NamedTuple):
    values: Floats
    error: float = 0.0  # typical, on the worst row
    work: float = 0.0
    seconds: float = 0.0


def multiply(
    kernel: Operator, rows: Indices, columns: Indices, coef: Floats, slack: float
) -> Product:
    """K[rows][:, columns] @ coef, in float32 if its error would be within `slack`."""
    used = np.flatnonzero(coef)
    if len(used) == 0 or len(rows) == 0:
        return Product(np.zeros(len(rows)))
    columns, coef = columns[used], coef[used]
    dtype: Precision = np.float32
    if not (error := kernel.rounding(columns, coef, dtype)) <= slack:
        dtype = np.float64
        error = kernel.rounding(columns, coef, dtype)
    started = time.monotonic()
    values = kernel.apply(rows, columns, coef, dtype)
    if kernel.is_local:  # a row's own rounding is common to its terms, so it grows as their sum
        largest = max(values.max(), -values.min())
        error *= math.hypot(1, 2 * largest / np.hypot.reduce(coef, initial=0))
    return Product(values, error, kernel.work(len(rows), len(columns)), time.monotonic() - started)


class Ledger:
    """Products are computed on any thread, but entered in a fixed order, so runs decide alike."""

    def __init__(self, kernel: Operator, size: int, blocks: BlockSolver) -> None:
        self._kernel, self._size, self._blocks = kernel, size, blocks
        self.status: Status | None = None  # set when a limit is met
        self.drift = 0.0  # the typical error that updates have put into the residuals
        self.support = 0
        self._work = self._seconds = 0.0  # of all the products so far
        self._gain = self._gain_at_check = 0.0
        self._most_effort = math.inf
        self.rounds = self._rounds_in_noise = 0

    @property
    def effort(self) -> float:
        """Rough nanoseconds so far: counted, not timed."""
        squares = self.rounds * BLOCK**2 * (0.5 + self._kernel.cost)
        return self._work + self._blocks.work / 6 + squares

    @property
    def allows_more(self) -> bool:
        return self.status is None and self.effort <= self._most_effort

    @contextmanager
    def limited_to(self, effort: float) -> Iterator[None]:
        """Inside the block, pause once the effort spent in all passes this."""
        self._most_effort = effort
        yield
        self._most_effort = math.inf

    def enter(self, product: Product) -> Floats:
        self.drift = math.hypot(self.drift, product.error)
        self._work, self._seconds = self._work + product.work, self._seconds + product.seconds
        return product.values

    def is_lost_in(self, noise: float, gap: float) -> bool:
        """Whether to give up on a gap that is under the noise, or lingers just over it."""
        self._rounds_in_noise += gap < 30 * noise
        if gap <= noise or self._rounds_in_noise > 3 + self._size // 100:
            self.status = Status.PRECISION_LIMIT
        return self.status is not None

    def enter_round(self, before: Variables, after: Variables, error: float) -> None:
        change = after.coef - before.coef
        self.rounds, self.drift = self.rounds + 1, math.hypot(self.drift, error)
        self.support += int(np.count_nonzero(after.coef) - np.count_nonzero(before.coef))
        self._gain += np.einsum("i,i", change, before.residual + after.residual) / 2
        # Stopping takes up to two more passes over the rows: to catch up, and to certify.
        pace = (self._seconds + 1e-2) / (self._work + 1e7)
        stopping = 2 * self._kernel.work(self._size, self.support) * pace
        if self._blocks.steps >= self._blocks.max_steps:
            self.status = Status.STEP_LIMIT
        elif time_left() <= stopping:
            self.status = Status.TIME_LIMIT
        elif not change.any():
            self.status = Status.PRECISION_LIMIT
        elif self.rounds % (500 + self._size // 20) == 0:
            if self._gain <= self._gain_at_check * (1 + 1e-14):
                self.status = Status.STALLED
            self._gain_at_check = self._gain
