"""Small problems, for which the outer loop would cost more than the arithmetic.

Each is one block in float64, so its residuals are exact. Where it pays, they all read from one
stored kernel matrix, and a single compiled call solves many.
"""

from typing import NamedTuple

import numpy as np

from margrave.kernels import Operator
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import compiled
from margrave.runtime.job import in_slices
from margrave.runtime.memory import FIRST_TOUCH, RECYCLED, aligned
from margrave.runtime.simd import padded
from margrave.solver.problems import Problems, Settings, Solution, Status, variables_of
from margrave.solver.smo import run_smo, subtract_columns
from margrave.solver.start import fill
from margrave.solver.variables import find_extremes, find_offsets

SMALL = 512
_CALL = 2e4  # nanoseconds of Python for a block of its own
_FLATTEST = 2.0**-50


class Source(NamedTuple):
    """Stored kernel values: K[i, j] is matrix[places[i], places[j]]."""

    matrix: Floats
    places: Indices
    noise: float  # the error of a sum with a coefficient of 1 on every row


def solve_small(
    kernel: Operator, problems: Problems, settings: Settings, solution: Solution
) -> Indices:
    """Solve the small problems in place. Return the others' numbers, and those that proved hard."""
    sizes = problems.cuts[1:] - problems.cuts[:-1]
    solution.status[:] = Status.STALLED
    small = np.flatnonzero(sizes <= SMALL)
    if len(small) == 0:
        return np.arange(len(sizes))
    order, values = np.arange(sizes[small].max()), float(sizes[small] @ sizes[small]) / len(small)
    own_cost = 2.5 * kernel.cost * values + _CALL
    shared = _shared_source(kernel, problems.rows, own_cost * len(small), settings.memory)
    height, max_steps = len(order) + 3 + 2 * problems.totals.shape[1], float(settings.max_steps)

    def solve_some(part: slice) -> None:
        work = aligned(height, padded(len(order), np.float64), np.float64)
        for numbers in [small[part]] if shared else small[part, None]:
            source = shared or _source(kernel, variables_of(problems, solution, numbers[0]).rows)
            _solve_each(problems, solution, numbers, source, max_steps, work, order)

    in_slices(solve_some, len(small), 2 * values + (0 if shared else own_cost))
    return np.flatnonzero(solution.status)


def _shared_source(kernel: Operator, rows: Indices, budget: float, memory: float) -> Source | None:
    """One matrix over all the rows, if it fits and takes at most `budget` nanoseconds."""
    distinct = np.flatnonzero(np.bincount(rows))
    values = len(distinct) ** 2
    cost = values * (2.5 * kernel.cost + 8 * FIRST_TOUCH * (8 * values > RECYCLED))
    return _source(kernel, distinct) if 8 * values <= memory and cost <= budget else None


def _source(kernel: Operator, rows: Indices) -> Source:
    places, matrix = np.empty(kernel.shape[0], np.intp), kernel.square(rows)
    places[rows] = np.arange(len(rows))
    return Source(matrix, places, kernel.rounding(rows, np.ones(len(rows)), np.float64))


@compiled
def _solve_each(
    problems: Problems,
    solution: Solution,
    numbers: Indices,
    source: Source,
    max_steps: float,
    work: Floats,
    order: Indices,
) -> None:
    matrix, places, noise = source
    K, bottoms, scratch = work[: len(order)], work[len(order)], work[len(order) + 1 :]
    for number in numbers:
        block, first = variables_of(problems, solution, number), problems.cuts[number]
        size, tol, tops = len(block.rows), problems.tol[number], solution.tops[number]
        for j in range(size):
            line = matrix[places[block.rows[j]]]
            for i in range(size):
                K[j, i] = line[np.uintp(places[np.uintp(block.rows[i])])]
            for i in range(size, K.shape[1]):
                K[j, i] = 0
            block.coef[j] = min(max(block.coef[j], block.lower[j]), block.upper[j])
        allowed = int(min(50 * (size + 200), max_steps - solution.steps[number]))
        for attempt in range(2):
            fill(block, problems.totals[number], order[:size])
            heaviest = 0.0
            for i in range(size):
                block.residual[i], solution.doubt[first + i] = problems.target[first + i], 0
                heaviest = max(heaviest, abs(block.coef[i]))
            subtract_columns(K, block.coef, block.residual, scratch[0])
            gap = find_extremes(block, tops, bottoms)
            if gap > tol and attempt == 0:
                solution.steps[number] += run_smo(
                    K, block, tops, gap, 0.999 * tol, allowed, _FLATTEST, scratch
                )
        gap += noise * heaviest
        if gap <= tol and noise * heaviest < tol / 1000:
            find_offsets(block, solution.offsets[number])
            solution.gaps[number], solution.status[number] = gap, Status.OPTIMAL.value
