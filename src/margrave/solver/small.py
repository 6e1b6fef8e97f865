"""Small problems, for which the outer loop would cost more than the arithmetic.

Each is one block in float64, so its residuals are exact. Where it pays, they all read from one
stored kernel matrix, and a single compiled call solves many.
"""

from __future__ import annotations

import numpy as np

from margrave.kernels import Operator
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import compiled
from margrave.runtime.job import in_slices
from margrave.runtime.memory import FIRST_TOUCH, SLAB, aligned
from margrave.runtime.simd import padded
from margrave.solver.problems import Problems, Settings, Solution, Status, variables_of
from margrave.solver.smo import run_smo, subtract_columns
from margrave.solver.start import fill
from margrave.solver.variables import find_extremes, find_offsets

SMALL = 512


def solve_small(
    kernel: Operator, problems: Problems, settings: Settings, solution: Solution
) -> Indices:
    """Solve the small problems in place. Return the others' numbers, and those that proved hard."""
    sizes = problems.cuts[1:] - problems.cuts[:-1]
    solution.status[:] = Status.STALLED
    small = np.flatnonzero(sizes <= SMALL)
    if len(small):
        _solve_all(kernel, problems, settings, solution, small, sizes[small])
    return np.flatnonzero(solution.status)


def _solve_all(
    kernel: Operator,
    problems: Problems,
    settings: Settings,
    solution: Solution,
    small: Indices,
    sizes: Indices,
) -> None:
    places = np.zeros(kernel.shape[0], np.intp)
    places[problems.rows] = 1
    rows = np.flatnonzero(places)
    separate, together, widest = int(sizes @ sizes), len(rows) ** 2, int(sizes.max())
    price = together * (2.5 * kernel.cost + 8 * FIRST_TOUCH * (8 * together > SLAB))
    shared = 8 * together <= settings.memory and price <= separate * 2.5 * kernel.cost + 2e4 * len(
        small
    )
    matrix = kernel.square(rows) if shared else None
    places[rows] = np.arange(len(rows))

    def solve_some(part: slice) -> None:
        groups = problems.totals.shape[1]
        work = aligned(widest + 3 + 2 * groups, padded(widest, np.float64), np.float64)
        order = np.arange(widest)

        def solve_from(matrix: Floats, places: Indices, rows: Indices, numbers: Indices) -> None:
            noise = kernel.rounding(rows, np.ones(len(rows)), np.float64)
            _solve_each(
                problems,
                solution,
                numbers,
                matrix,
                places,
                noise,
                float(settings.max_steps),
                work,
                order,
            )

        if matrix is not None:
            solve_from(matrix, places, rows, small[part])
            return
        own_places = np.empty_like(places)
        for number in small[part]:
            own = problems.rows[problems.cuts[number] : problems.cuts[number + 1]]
            own_places[own] = order[: len(own)]
            solve_from(kernel.square(own), own_places, own, np.array([number]))

    in_slices(
        solve_some, len(small), separate / len(small) * (2 if shared else 2 + 2.5 * kernel.cost)
    )


@compiled
def _solve_each(
    problems: Problems,
    solution: Solution,
    numbers: Indices,
    matrix: Floats,
    places: Indices,
    noise: float,
    max_steps: float,
    work: Floats,
    order: Indices,
) -> None:
    """K[i, j] is matrix[places[i], places[j]]; a coefficient of 1 everywhere errs by `noise`."""
    K, bottoms, scratch = work[: len(order)], work[len(order)], work[len(order) + 1 :]
    for number in numbers:
        block, first = variables_of(problems, solution, number), problems.cuts[number]
        size, tol, tops = len(block.rows), problems.tol[number], solution.tops[number]
        for j in range(size):
            source = matrix[places[block.rows[j]]]
            for i in range(size):
                K[j, i] = source[np.uintp(places[np.uintp(block.rows[i])])]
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
                    K, block, tops, gap, 0.999 * tol, allowed, 2.0**-50, scratch
                )
        gap += noise * heaviest
        if gap <= tol and noise * heaviest < tol / 1000:
            find_offsets(block, scratch[:2], solution.offsets[number])
            solution.gaps[number], solution.status[number] = gap, Status.OPTIMAL.value
