"""Solving one working set, by the cheapest method that can."""

import numpy as np

from margrave.kernels import Operator
from margrave.runtime.arrays import Floats, Precision
from margrave.runtime.job import time_left
from margrave.solver.certificate import resolution
from margrave.solver.pivoting import empty_basis, pivot
from margrave.solver.smo import smo, subtract_columns
from margrave.solver.variables import Variables

BLOCK = 1152  # variables in a working set: it fits the cache, and is no power of two to stride by
WHOLE = 1920  # up to this many are solved as one block

# Work is counted in multiply-adds, never in seconds, so that every run makes the same choices.
_SMO_STEP_WORK = 1.5  # per variable of the block
_WORK_PER_CALL = 3e8  # keeps Ctrl-C prompt


class BlockSolver:
    """SMO in float32 while that is accurate enough, then in float64; pivoting where SMO crawls."""

    def __init__(self, max_steps: float, steps: int) -> None:
        self.max_steps, self.steps = max_steps, steps
        self.work = 0.0
        self._precision: Precision = np.float32
        self._pivoting_work: float | None = None  # of its last use

    @property
    def has_pivoted(self) -> bool:
        return self._pivoting_work is not None

    def solve(
        self, kernel: Operator, block: Variables, tol: float, slack: float
    ) -> tuple[Variables, float]:
        """The block with its gap down to `tol`, or as near as the limits allow.

        Also returns the typical error of the new residuals, which float32 must keep within `slack`.
        """
        if self._precision is np.float32:
            self._precision = kernel.quickest_precision(block.rows)
        dtype = self._precision
        trial = block._replace(coef=block.coef.copy(), residual=block.residual.copy())
        K = kernel.square(block.rows, dtype)
        finished = self._smo(K, trial, tol)
        if not finished:
            K, dtype = K if dtype is np.float64 else kernel.square(block.rows), np.float64
            self._pivot(kernel, K, _refreshed(K, block, trial.coef, trial.residual), tol)
        error = kernel.rounding(block.rows, trial.coef - block.coef, dtype)
        if dtype is np.float32 and not error <= slack:
            self._precision = np.float64  # the steps were steered by rounding error
            return self.solve(kernel, block, tol, slack)
        return _refreshed(K, block, trial.coef, trial.residual), error

    def _smo(self, K: Floats, block: Variables, tol: float) -> bool:
        """Run until done, or until it has cost as much as pivoting would. Return False for that."""
        step_work, work = _SMO_STEP_WORK * K.shape[1], 0.0
        while work < (budget := self._expected_pivoting_work(block, step_work)):
            allowed = self._allow(min(budget - work, _WORK_PER_CALL) / step_work)
            extremes = block.extremes()
            if extremes.gap <= tol:
                return True
            steps = smo(K, block, extremes, tol, allowed)
            self.steps += steps
            work, self.work = work + steps * step_work, self.work + steps * step_work
            if steps < allowed or self._must_stop():
                return True
        return False

    def _expected_pivoting_work(self, block: Variables, step_work: float) -> float:
        free = float(np.count_nonzero(block.free()))
        setup = 10 * (block.size + 200) * step_work
        guess = 5 * setup + free * free * (block.size + free)
        return guess if self._pivoting_work is None else setup + self._pivoting_work

    def _pivot(self, kernel: Operator, K: Floats, block: Variables, tol: float) -> None:
        basis, self._pivoting_work = empty_basis(K, block), 0.0
        patience = 50 * (block.size + 20)  # far more than it needs, unless ties make it cycle
        while True:
            steps, work = pivot(K, block, basis, tol, self._allow(patience), _WORK_PER_CALL)
            self.steps += steps
            self._pivoting_work, self.work = self._pivoting_work + work, self.work + work
            patience -= steps
            lost_in_noise = resolution(kernel, block) > 2 * tol  # coefficients have grown
            if work < _WORK_PER_CALL or lost_in_noise or self._must_stop():
                return

    def _allow(self, steps: float) -> int:
        return int(min(np.ceil(steps), self.max_steps - self.steps))

    def _must_stop(self) -> bool:
        return self.steps >= self.max_steps or time_left() <= 0


def _refreshed(K: Floats, block: Variables, coef: Floats, residual: Floats) -> Variables:
    """The block at `coef`, with `residual` rebuilt free of the rounding of single steps."""
    residual[:] = block.residual
    subtract_columns(K, coef - block.coef, residual, np.empty(K.shape[1]))
    return block._replace(coef=coef, residual=residual)
