"""What the solver is asked, and what it answers."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from margrave.runtime.arrays import Floats, Indices
from margrave.solver.variables import Variables


class Problems(NamedTuple):
    """Minimise b'Kb / 2 - target'b, with lower <= b <= upper and each group's sum fixed.

    This is LIBSVM's general dual with the signs folded into b. Several such problems over one
    kernel matrix may lie end to end: number p has the variables from `cuts[p]` to `cuts[p + 1]`.
    Their order must be such that every third one is a fair sample.
    """

    rows: Indices  # each variable's row of K; two may share one
    target: Floats
    lower: Floats  # at most zero
    upper: Floats  # at least zero
    group: NDArray[np.int8]
    cuts: Indices
    totals: Floats  # by problem and group
    tol: Floats  # by problem, the KKT gap to reach


class Settings(NamedTuple):
    max_steps: float = np.inf  # for each problem
    shrinking: bool = True
    memory: float = 200e6  # bytes for stored kernel values


class Status(IntEnum):
    """Why the solver stopped."""

    OPTIMAL = 0
    STEP_LIMIT = 1
    TIME_LIMIT = 2
    PRECISION_LIMIT = 3  # float64 cannot tell a smaller gap from rounding error
    STALLED = 4


class Solution(NamedTuple):
    coef: Floats
    residual: Floats  # target - K @ coef, each element to within its `doubt`
    doubt: Floats
    tops: Floats  # by problem and group, the highest residual of a variable that can rise
    offsets: Floats  # and the residual that free variables share: the multiplier of the sum
    gaps: Floats  # by problem, like the rest
    steps: Indices
    status: Indices


@register_jitable
def variables_of(problems: Problems, solution: Solution, number: int) -> Variables:
    """One problem's part of the arrays, as views."""
    span = slice(problems.cuts[number], problems.cuts[number + 1])
    return Variables(
        problems.rows[span],
        solution.coef[span],
        solution.residual[span],
        problems.lower[span],
        problems.upper[span],
        problems.group[span],
        problems.totals.shape[1],
    )
