"""Getting near the optimum by whichever method is quicker: descent, or interior points.

Neither's cost can be foreseen from the other's, so descent may first spend what the interior-point
method would, and gives way only then. That wastes at most half the time.
"""

import math

import numpy as np

from margrave.kernels.low_rank import low_rank_points
from margrave.kernels.points import Points
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.job import time_left
from margrave.solver import interior
from margrave.solver.block import BLOCK, WHOLE
from margrave.solver.descent import Descent
from margrave.solver.start import fill, move_to, start
from margrave.solver.variables import Variables

# In nanoseconds for each variable.
_ALWAYS_QUICKER = 2e4  # descent from zero never beats an interior-point method this cheap
_PATIENCE = 3e5  # descent this slow earns a search for a low-rank form of the kernel


def approach(
    descent: Descent,
    points: Points | None,
    variables: Variables,
    target: Floats,
    totals: Floats,
    tol: float,
) -> None:
    """Make the variables feasible and, if they are many, nearly optimal.

    The `points` are those of a linear kernel.
    """
    kernel, ledger, size = descent.kernel, descent.ledger, variables.size
    if size <= WHOLE or descent.settings.max_steps < math.inf or not interior.applies(variables):
        start(descent, variables, totals)
        return
    cost = _PATIENCE * size if points is None else interior.expected_cost(points, size)
    if cost > _ALWAYS_QUICKER * size or variables.coef.any() or cost > 1e9 * time_left():
        with ledger.limited_to(cost if cost < 1e9 * time_left() else math.inf):
            start(descent, variables, totals)
            descent.run(variables, tol, outermost=True)
        if ledger.status is not None or ledger.effort <= cost:
            return
    if points is not None:
        _jump(descent, points, variables.rows, variables, target, totals, tol)
        return
    rows, places = np.unique(variables.rows, return_inverse=True)
    points = low_rank_points(kernel, rows, descent.settings.memory)
    if points is not None and (cost := interior.expected_cost(points, size)) < 1e9 * time_left():
        with ledger.limited_to(cost):
            descent.run(variables, tol, outermost=True)
        if ledger.status is None and ledger.effort > cost:
            _jump(descent, points, places, variables, target, totals, tol)


def _jump(
    descent: Descent,
    points: Points,
    places: Indices,
    variables: Variables,
    target: Floats,
    totals: Floats,
    tol: float,
) -> None:
    """Move to the interior-point method's answer, for a kernel that is the points' dot product.

    `places` are the variables' rows among the points.
    """
    over_points = variables._replace(rows=places)
    coef, undecided = interior.near_optimum(points, over_points, target, totals, tol)
    either_way = np.concatenate([undecided, undecided[::-1]])
    fill(variables._replace(coef=coef), totals, either_way)
    move_to(descent, variables, coef)
    # Rounding to the bounds has shaken every residual, and the undecided alone can mend that.
    count = max(BLOCK, np.count_nonzero(variables.free()))
    descent.run_on(variables, np.sort(undecided[:count]), tol, tol)
