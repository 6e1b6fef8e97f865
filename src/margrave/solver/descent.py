"""The outer loop: shrink to the variables in play, solve a block, update the residuals."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from margrave.kernels import Operator
from margrave.kernels.cached import cached
from margrave.runtime.arrays import Floats, Indices, Precision
from margrave.runtime.job import report, time_left
from margrave.solver.block import BlockSolver
from margrave.solver.certificate import resolution
from margrave.solver.problems import Settings, Status
from margrave.solver.variables import Variables
from margrave.solver.working_set import Chooser, in_play

BLOCK = 896  # variables in a working set: it fits the cache, and no power of two strides through it
WHOLE = 1536  # up to this many are solved as one block


class Descent:
    """Lowers the objective, and keeps account of the rounding error and the limits on the way."""

    def __init__(self, kernel: Operator, settings: Settings, size: int, steps: int) -> None:
        self.kernel, self.settings, self.size = kernel, settings, size
        self.blocks = BlockSolver(settings.max_steps, steps)
        self.status: Status | None = None  # set when a limit is met
        self.drift = 0.0  # the typical error that updates have put into the residuals
        self.support = 0
        self._work = self._seconds = 0.0  # of all the products so far
        self._gain = self._gain_at_check = 0.0
        self._most_effort = math.inf
        self._rounds = self._rounds_in_noise = 0

    def run(self, variables: Variables, tol: float, outermost: bool = False) -> None:
        """Improve `variables` in place until their gap is under `tol`, or a limit is met.

        The outermost call also returns once the gap is lost in the drift.
        """
        kernel, chooser = self.kernel, Chooser(BLOCK)
        while self.status is None and self.effort <= self._most_effort:
            extremes = variables.extremes()
            gap = extremes.gap
            if gap <= max(tol, self.drift * outermost):
                break
            report("solving", gap=gap, support_vectors=self.support)
            # A badly conditioned block overshoots wherever it cannot see, so it must see more.
            hard = self.blocks.has_pivoted
            whole = WHOLE * 5 // 3 if hard else WHOLE
            if variables.size <= whole:
                self._move(variables, np.arange(variables.size), max(0.9 * tol, gap / 1e4), gap)
                continue
            active = in_play(variables, extremes, WHOLE * hard)
            if self.settings.shrinking and len(active) < 0.6 * variables.size:
                # Catching up is dearest at the outermost level, so that one aims to do it once.
                self.run_on(variables, active, max(tol, gap / (1e4 if outermost else 30)), gap)
            else:
                if 3 * np.count_nonzero(variables.coef) > variables.size:  # columns will recur
                    self.kernel = cached(self.kernel, variables.rows, self.settings.memory)
                chosen = chooser.choose(self.kernel, variables)
                chooser.learn(self._move(variables, chosen, max(tol / 2, gap / 10), gap))
        self.kernel = kernel

    @contextmanager
    def limited_to(self, effort: float) -> Iterator[None]:
        """Inside the block, pause once the effort spent in all passes this."""
        self._most_effort = effort
        yield
        self._most_effort = math.inf

    @property
    def effort(self) -> float:
        """Rough nanoseconds so far. Counted, not timed, so that every run decides alike."""
        return (
            self._work + self.blocks.work / 6 + self._rounds * BLOCK**2 * (0.5 + self.kernel.cost)
        )

    def product(self, rows: Indices, columns: Indices, coef: Floats, slack: float) -> Floats:
        """K[rows][:, columns] @ coef, in float32 if its error would be within `slack`."""
        used = np.flatnonzero(coef)
        if len(used) == 0 or len(rows) == 0:
            return np.zeros(len(rows))
        columns, coef = columns[used], coef[used]
        dtype: Precision = np.float32
        if not (error := self.kernel.rounding(columns, coef, dtype)) <= slack:
            dtype = np.float64
            error = self.kernel.rounding(columns, coef, dtype)
        started = time.monotonic()
        product = self.kernel.apply(rows, columns, coef, dtype)
        self._seconds += time.monotonic() - started
        self._work += self.kernel.work(len(rows), len(columns))
        self.drift = math.hypot(self.drift, error)
        return product

    def run_on(self, variables: Variables, active: Indices, tol: float, gap: float) -> None:
        """Descend on the active variables alone."""
        part = variables.take(active)
        self.run(part, tol)
        self._adopt(variables, active, part, gap)

    def _move(self, variables: Variables, chosen: Indices, tol: float, gap: float) -> int:
        """Solve for the chosen variables as one block, and return how many moved."""
        block = variables.take(chosen)
        noise = resolution(self.kernel, block)
        self._rounds_in_noise += gap < 30 * noise
        if gap <= noise or self._rounds_in_noise > 3 + self.size // 100:
            self.status = Status.PRECISION_LIMIT
            return 0
        solved, error = self.blocks.solve(self.kernel, block, max(tol, noise / 2), gap / 2)
        self.drift = math.hypot(self.drift, error)
        self._adopt(variables, chosen, solved, gap)
        change = solved.coef - block.coef
        self.support += int(np.count_nonzero(solved.coef) - np.count_nonzero(block.coef))
        self._gain += np.einsum("i,i", change, block.residual + solved.residual) / 2
        moved = int(np.count_nonzero(change))
        self._check_limits(moved)
        return moved

    def _adopt(self, variables: Variables, chosen: Indices, part: Variables, gap: float) -> None:
        """Take over the chosen variables' new state, and let the other residuals catch up."""
        if part.size < variables.size:
            others = np.delete(np.arange(variables.size), chosen)
            change = part.coef - variables.coef[chosen]
            variables.residual[others] -= self.product(
                variables.rows[others], part.rows, change, gap / 10
            )
        variables.put(chosen, part)

    def _check_limits(self, moved: int) -> None:
        self._rounds += 1
        # Stopping takes up to two more passes over the rows: to catch up, and to certify.
        pace = (self._seconds + 1e-2) / (self._work + 1e7)
        stopping = 2 * self.kernel.work(self.size, self.support) * pace
        if self.blocks.steps >= self.blocks.max_steps:
            self.status = Status.STEP_LIMIT
        elif time_left() <= stopping:
            self.status = Status.TIME_LIMIT
        elif not moved:
            self.status = Status.PRECISION_LIMIT
        elif self._rounds % (500 + self.size // 20) == 0:
            if self._gain <= self._gain_at_check * (1 + 1e-14):
                self.status = Status.STALLED
            self._gain_at_check = self._gain
