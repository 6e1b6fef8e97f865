"""What the solver is asked, and what it answers."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from margrave.runtime.arrays import Floats, Indices


@dataclass(frozen=True)
class Problem:
    """Minimise b'Kb / 2 - target'b, with lower <= b <= upper and each group's sum fixed.

    This is LIBSVM's general dual with the signs folded into b. Variable i belongs to row `rows[i]`
    of the kernel matrix, and two variables may share a row. Every box contains zero. The order
    must be such that every third variable is a fair sample.
    """

    rows: Indices
    target: Floats
    lower: Floats
    upper: Floats
    group: NDArray[np.int8]
    totals: tuple[float, ...]


@dataclass(frozen=True)
class Settings:
    tol: float
    max_steps: float = np.inf
    shrinking: bool = True
    memory: float = 200e6  # bytes for stored kernel values


class Status(Enum):
    """Why the solver stopped."""

    OPTIMAL = auto()
    STEP_LIMIT = auto()
    TIME_LIMIT = auto()
    PRECISION_LIMIT = auto()  # float64 cannot tell a smaller gap from rounding error
    STALLED = auto()


@dataclass(frozen=True)
class Solution:
    coef: Floats
    residual: Floats  # target - K @ coef, each element to within `doubt`
    doubt: Floats
    tops: Floats  # by group, the highest residual of a variable that can rise: exact
    bottoms: Floats  # the lowest of one that can fall
    offsets: Floats  # the residual that free variables share: the multiplier of the group's sum
    gap: float
    steps: int
    status: Status
