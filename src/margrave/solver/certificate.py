"""Making the gap true in float64, at the price of rechecking only the rows that could set it."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from margrave.kernels import Operator
from margrave.kernels.operator import ROUNDOFF
from margrave.runtime.arrays import Floats
from margrave.solver.variables import Variables


def recheck(kernel: Operator, variables: Variables, target: Floats, doubt: Floats) -> None:
    """Recompute every residual that, being off by its `doubt`, could be a top or a bottom."""
    support = np.flatnonzero(variables.coef)
    support = support[np.argsort(variables.rows[support])]  # mixed signs keep partial sums small
    columns, coef = variables.rows[support], variables.coef[support]
    while len(suspects := np.flatnonzero(_could_be_extreme(variables, doubt) & (doubt > 0))):
        exact = target[suspects] - kernel.apply(variables.rows[suspects], columns, coef)
        excess = (np.abs(exact - variables.residual[suspects]) / doubt[suspects]).max()
        variables.residual[suspects], doubt[suspects] = exact, 0
        if excess <= 0.5:
            return
        doubt *= 4 * excess  # the bound is a statistical one, and these rows show it too tight


def resolution(kernel: Operator, variables: Variables) -> float:
    """The typical error of a residual in float64: no smaller gap means anything."""
    terms = kernel.rounding(variables.rows, variables.coef, np.float64)
    additions = 1 + math.sqrt(np.count_nonzero(variables.coef)) / 16
    return (terms + ROUNDOFF[np.float64] * np.abs(variables.residual).max()) * additions


def _could_be_extreme(variables: Variables, doubt: Floats) -> NDArray[np.bool_]:
    _, coef, residual, lower, upper, group, _ = variables
    least, most = residual - doubt, residual + doubt
    tops = variables._replace(residual=least).extremes().tops
    bottoms = variables._replace(residual=most).extremes().bottoms
    return ((coef < upper) & (most >= tops[group])) | ((coef > lower) & (least <= bottoms[group]))
