"""Start, descend, certify; and again until the certificate holds."""

from __future__ import annotations

import numpy as np

from margrave.kernels import Operator
from margrave.kernels.operator import SAFETY
from margrave.runtime.arrays import Floats
from margrave.runtime.job import report
from margrave.solver.certificate import recheck
from margrave.solver.descent import Descent
from margrave.solver.problem import Problem, Settings, Solution, Status
from margrave.solver.start import start_from, start_from_samples
from margrave.solver.variables import Variables


def solve(
    kernel: Operator, problem: Problem, settings: Settings, start: Floats | Solution | None = None
) -> Solution:
    """Solve `problem` to a KKT gap of `settings.tol`, or say why not.

    `start` need not be feasible. A `Solution` to a problem with the same rows and target also saves
    computing its residuals again.
    """
    size, groups = len(problem.rows), len(problem.totals)
    coef, residual, doubt = np.zeros(size), problem.target.copy(), np.zeros(size)
    if isinstance(start, Solution):
        coef, residual, doubt = start.coef.copy(), start.residual.copy(), start.doubt.copy()
        start = start.coef
    variables = Variables(
        problem.rows, coef, residual, problem.lower, problem.upper, problem.group, groups
    )
    descent = Descent(kernel, settings, size)
    if start is None:
        start_from_samples(descent, variables, problem.totals)
    else:
        start_from(descent, variables, start, problem.totals)

    while True:
        descent.run(variables, settings.tol, outermost=True)
        report("certifying", support_vectors=descent.support)
        doubt += SAFETY * descent.drift
        descent.drift = 0.0
        recheck(kernel, variables, problem.target, doubt)
        extremes = variables.extremes()
        resolution = kernel.rounding(problem.rows, coef, np.float64)
        gap = max(extremes.gap, resolution)
        if gap <= settings.tol:
            descent.status = Status.OPTIMAL
        elif extremes.gap <= 4 * resolution:
            descent.status = Status.PRECISION_LIMIT
        if descent.status is not None:
            break
    offsets, steps = variables.offsets(), descent.blocks.steps
    return Solution(coef, residual, doubt, *extremes[:2], offsets, gap, steps, descent.status)
