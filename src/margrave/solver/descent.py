"""The outer loop: shrink to the variables in play, solve a block, update the residuals."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from margrave.kernels import Operator
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.job import both, report
from margrave.solver.block import BLOCK, WHOLE, BlockSolver
from margrave.solver.certificate import resolution
from margrave.solver.ledger import Ledger, Product, multiply
from margrave.solver.problems import Settings
from margrave.solver.variables import Variables
from margrave.solver.working_set import Chooser, in_play

_CHEAP = 1.0  # nanoseconds per kernel value
_MANY_ROUNDS = 30


class Survey(NamedTuple):
    gap: float
    active: Indices | None = None  # the variables in play, if they are few enough to shrink to


class Move(NamedTuple):
    """A change to some variables, which the residuals of the others have yet to see."""

    chosen: Indices
    after: Variables
    change: Floats
    gap: float


class Descent:
    """Lowers the objective, until the ledger says to stop."""

    def __init__(self, kernel: Operator, settings: Settings, rows: Indices, steps: int) -> None:
        self.kernel, self.settings = kernel, settings
        self.blocks = BlockSolver(settings.max_steps, steps)
        self.ledger = Ledger(kernel, len(rows), self.blocks)
        # With a GPU a round costs what the host does in it, so fewer and larger ones pay.
        self._block_size = 2 * BLOCK if kernel.is_remote else BLOCK
        self._shares_rows = np.bincount(rows).max() > 1  # regression has two variables to a row

    def run(self, variables: Variables, tol: float, outermost: bool = False) -> None:
        """Improve `variables` in place until their gap is under `tol`, or a limit is met.

        The outermost call also returns once the gap is lost in the drift.
        """
        survey = partial(self._survey, variables, tol, outermost)
        next_move = partial(self._move, variables, Chooser(self._block_size), tol)
        while found := survey():
            gap, active = found
            if active is not None:
                # Catching up is dearest at the outermost level, so that one aims to do it once.
                self.run_on(variables, active, max(tol, gap / (1e4 if outermost else 30)), gap)
            elif self._is_worth_overlapping(variables):
                self._overlap(variables, next_move(gap), survey, next_move)
            elif move := next_move(gap):
                self._adopt(variables, move)

    def run_on(self, variables: Variables, active: Indices, tol: float, gap: float) -> None:
        """Descend on the active variables alone."""
        part = variables.take(active)
        self.run(part, tol)
        self._adopt(variables, Move(active, part, part.coef - variables.coef[active], gap))

    def product(self, rows: Indices, columns: Indices, coef: Floats, slack: float) -> Floats:
        return self.ledger.enter(self._multiply(rows, columns, coef, slack))

    def _survey(self, variables: Variables, tol: float, outermost: bool) -> Survey | None:
        """None if it is time to stop."""
        extremes = variables.extremes()
        if not self.ledger.allows_more or extremes.gap <= max(tol, self.ledger.drift * outermost):
            return None
        report("solving", gap=extremes.gap, support_vectors=self.ledger.support)
        if self._is_whole(variables) or not self.settings.shrinking:
            return Survey(extremes.gap)
        active = in_play(variables, extremes)
        return Survey(extremes.gap, active if len(active) < 0.6 * variables.size else None)

    def _is_whole(self, variables: Variables) -> bool:
        # A badly conditioned block overshoots wherever it cannot see, so it must see more.
        is_hard = self.blocks.has_pivoted or self.ledger.rounds > _MANY_ROUNDS
        return variables.size <= max(WHOLE * 4 // 3 if is_hard else WHOLE, self._block_size)

    def _is_worth_overlapping(self, variables: Variables) -> bool:
        """Many free variables mean many rounds, and a cheap kernel leaves much of each serial.

        The price is that a block's rows are updated twice, so they must be a small share.
        """
        could_pay = self.kernel.cost <= _CHEAP and variables.size > 14 * self._block_size
        return could_pay and int(np.count_nonzero(variables.free())) > self._block_size

    def _move(
        self,
        variables: Variables,
        chooser: Chooser,
        tol: float,
        gap: float,
        pending: Move | None = None,
    ) -> Move | None:
        """Choose a block and solve it; None at the limit of precision.

        While an update is `pending` the gap is only a guess, so None then means to wait for it.
        """
        if self._is_whole(variables):
            chosen, tol = np.arange(variables.size), max(0.9 * tol, gap / 1e4)
        else:
            will_recur = not pending and 3 * np.count_nonzero(variables.coef) > variables.size
            if will_recur:
                self.kernel.focus(variables.rows, variables.coef)
            chosen, tol = chooser.choose(self.kernel, variables), max(tol / 2, gap / 10)
        block = variables.take(chosen)
        noise = resolution(self.kernel, block)
        if pending:
            shared = np.intersect1d(chosen, pending.chosen, True, return_indices=True)[1]
            block.subtract(self._update(block, shared, pending).values, shared)
            if gap < 30 * noise or block.extremes().gap <= 1.1 * tol:
                return None
        if self.ledger.is_lost_in(noise, gap):
            return None
        solved, error = self.blocks.solve(self.kernel, block, max(tol, noise / 2), gap / 2)
        self.ledger.enter_round(block, solved, error)
        change = solved.coef - block.coef
        chooser.learn(int(np.count_nonzero(change)))
        return Move(chosen, solved, change, gap)

    def _adopt(self, variables: Variables, move: Move) -> None:
        variables.put(move.chosen, move.after)
        update = self._update(variables, move.chosen, move)
        variables.subtract(self.ledger.enter(update), move.chosen)

    def _overlap(
        self,
        variables: Variables,
        move: Move | None,
        survey: Callable[[], Survey | None],
        next_move: Callable[[float, Move], Move | None],
    ) -> None:
        """Adopt move after move, finding each while the last one's update is still under way.

        That hides the serial part of a round, and stale residuals choose nearly as well.
        """

        def look_ahead(pending: Move) -> Move | None:
            found = survey()
            return next_move(found.gap, pending) if found and found.active is None else None

        while move:
            variables.put(seen := move.chosen, move.after)
            move, update = both(
                partial(look_ahead, move), partial(self._update, variables, seen, move)
            )
            variables.subtract(self.ledger.enter(update), seen)

    def _update(self, variables: Variables, seen: Indices, move: Move) -> Product:
        """What the move takes from each residual, but for those that have `seen` it."""
        rows = variables.rows_but(seen)
        return self._multiply(rows, move.after.rows, move.change, move.gap / 10)

    def _multiply(self, rows: Indices, columns: Indices, coef: Floats, slack: float) -> Product:
        if not self._shares_rows:
            return multiply(self.kernel, rows, columns, coef, slack)
        wanted, by_row = np.zeros(self.kernel.shape[0], bool), np.empty(self.kernel.shape[0])
        wanted[rows] = True
        distinct = np.flatnonzero(wanted)
        product = multiply(self.kernel, distinct, columns, coef, slack)
        by_row[distinct] = product.values
        return product._replace(values=by_row[rows])
