"""Start, descend, certify; and again until the certificate holds."""

import math
from functools import partial

import numpy as np

from margrave.kernels import Operator
from margrave.kernels.cached import Cached, is_dear
from margrave.kernels.linear import Linear
from margrave.kernels.operator import SAFETY
from margrave.runtime.arrays import Floats
from margrave.runtime.job import report, side_by_side, time_left
from margrave.runtime.simd import padded
from margrave.solver.approach import approach
from margrave.solver.block import WHOLE
from margrave.solver.certificate import recheck, resolution
from margrave.solver.descent import Descent
from margrave.solver.problems import Problems, Settings, Solution, Status, variables_of
from margrave.solver.small import solve_small
from margrave.solver.start import is_unbalanced, move_to, rebalance

_ROUGH_TOL = 0.5
_PARTIAL_CACHES = 4
_MOST_CHECKS = 50  # each gains digits, so a few are enough unless the kernel is inconsistent

NO_OPTIMUM = (
    "C=inf allows no training error, but this kernel cannot fit these rows without one (the "
    "classes overlap, or the targets do not fit in the tube), so there is no finite optimum. "
    "Use a finite C."
)
_OVERFLOW = "The solver's numbers overflow. Scale the features, or lower C."


def solve(
    kernel: Operator, problems: Problems, settings: Settings, guess: Floats | Solution | None = None
) -> Solution:
    """Solve each problem to its tolerance, or say why not.

    The `guess` need not be feasible. If it is a `Solution` for the same rows and target, its
    residuals are not computed again, and its steps count towards the limit.
    """
    solution = _first_solution(problems, guess)
    left = list(solve_small(kernel, problems, settings, solution))
    at_once = max(min(len(left), _caches(kernel, problems, settings.memory)), 1)
    settings = settings._replace(memory=settings.memory / at_once)
    rounds = [problems]
    if len(left) > 1 and time_left() < math.inf:  # lest the first problems take all the time
        rounds.insert(0, problems._replace(tol=np.maximum(problems.tol, _ROUGH_TOL)))
    for posed in rounds:
        side_by_side(partial(_solve_one, kernel, posed, settings, solution), left, at_once)
    return solution


def _caches(kernel: Operator, problems: Problems, memory: float) -> int:
    """How many problems may share the memory. It ignores the threads, so that results do too."""
    if not is_dear(kernel):
        return len(problems.tol)
    whole = int(memory / (4 * padded(int(np.diff(problems.cuts).max()), np.float32) ** 2))
    return whole if whole > 1 else _PARTIAL_CACHES


def _first_solution(problems: Problems, guess: Floats | Solution | None) -> Solution:
    if isinstance(guess, Solution):
        return Solution(*(array.copy() for array in guess))
    size, count = len(problems.rows), len(problems.tol)
    coef = np.zeros(size)
    if guess is not None:  # rescaling may have left it just short of its bounds
        pushed = np.clip(guess * (1 + 1e-12), problems.lower, problems.upper)
        coef = np.where((pushed == problems.lower) | (pushed == problems.upper), pushed, guess)
    return Solution(
        coef,
        problems.target.copy(),
        np.full(size, 0.0 if guess is None else np.inf),
        tops=np.empty(problems.totals.shape),
        offsets=np.empty(problems.totals.shape),
        gaps=np.empty(count),
        steps=np.zeros(count, np.intp),
        status=np.zeros(count, np.intp),
    )


def _solve_one(
    kernel: Operator, problems: Problems, settings: Settings, solution: Solution, number: int
) -> None:
    """Improve one problem's part of the solution, in place."""
    variables, tol = variables_of(problems, solution, number), problems.tol[number]
    span = slice(*problems.cuts[number : number + 2])
    target, doubt, totals = problems.target[span], solution.doubt[span], problems.totals[number]
    points = kernel.left if isinstance(kernel, Linear) else None
    if is_dear(kernel) and variables.size > WHOLE:
        kernel = Cached(kernel, kernel.quickest_precision(variables.rows), settings.memory)
    descent = Descent(kernel, settings, variables.rows, solution.steps[number])
    ledger = descent.ledger
    guess = np.clip(variables.coef, variables.lower, variables.upper)
    if np.isinf(doubt[0]):  # a bare guess: the residuals are still those of zero
        variables.coef[:] = doubt[:] = 0
    move_to(descent, variables, guess)
    approach(descent, points, variables, target, totals, tol)
    noise = 0.0
    for _ in range(_MOST_CHECKS):
        descent.run(variables, max(tol - 1.1 * noise, tol / 4), outermost=True)
        report("certifying", support_vectors=ledger.support)
        # The steps' errors show in the sums if the coefficients are huge, or have all but vanished.
        if resolution(kernel, variables) > 1e-7 * tol or is_unbalanced(variables, totals, 1e-6):
            rebalance(descent, variables, totals, np.flatnonzero(variables.free()))
        doubt += SAFETY * ledger.drift
        ledger.drift = 0.0
        recheck(kernel, variables, target, doubt)
        tops, _, gap = variables.extremes()
        noise = resolution(kernel, variables)
        if not math.isfinite(noise):
            raise ValueError(NO_OPTIMUM if np.isinf(variables.upper).any() else _OVERFLOW)
        if gap + noise <= tol:
            ledger.status = Status.OPTIMAL
        elif gap <= max(tol / 4, 4 * noise * (2 * noise > tol)):
            ledger.status = Status.PRECISION_LIMIT
        if ledger.status is not None:
            break
    else:
        ledger.status = Status.STALLED
    solution.tops[number], solution.offsets[number] = tops, variables.offsets()
    solution.gaps[number], solution.status[number] = gap + noise, ledger.status
    solution.steps[number] = descent.blocks.steps
