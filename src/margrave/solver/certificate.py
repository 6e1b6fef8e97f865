"""Making the gap true in float64, at the price of rechecking only the rows that could set it."""

import math

import numpy as np

from margrave.kernels import Operator
from margrave.kernels.operator import ROUNDOFF
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.job import in_slices
from margrave.solver.variables import Variables

_FEW = 128  # rows or columns, whose values cost less than thinking about them


def recheck(kernel: Operator, variables: Variables, target: Floats, doubt: Floats) -> None:
    """Recompute every residual that, being off by its `doubt`, could be a top or a bottom."""
    support = np.flatnonzero(variables.coef)
    support = support[np.argsort(variables.rows[support])]  # mixed signs keep partial sums small
    columns, coef = variables.rows[support], variables.coef[support]
    suspects, shares = _suspects(variables, doubt), np.ones(variables.size)
    if kernel.is_local and len(suspects) > 2 * _FEW and len(columns) > 10 * _FEW:
        shares[suspects] = _typical_values(kernel, variables.rows[suspects], columns, coef)
        suspects = _suspects(variables, doubt * shares)
    while len(suspects):
        exact = target[suspects] - kernel.apply(variables.rows[suspects], columns, coef)
        excess = (np.abs(exact - variables.residual[suspects]) / (doubt * shares)[suspects]).max()
        variables.residual[suspects], doubt[suspects] = exact, 0
        if excess <= 0.5:
            return
        doubt *= 4 * excess  # the bound is a statistical one, and these rows show it too tight
        suspects = _suspects(variables, doubt * shares)


def resolution(kernel: Operator, variables: Variables) -> float:
    """The typical error of a residual in float64: no smaller gap means anything."""
    terms = kernel.rounding(variables.rows, variables.coef, np.float64)
    additions = 1 + math.sqrt(np.count_nonzero(variables.coef)) / 16
    return (terms + ROUNDOFF[np.float64] * np.abs(variables.residual).max()) * additions


def _typical_values(kernel: Operator, rows: Indices, columns: Indices, coef: Floats) -> Floats:
    """For each row, a bound on the root mean square of its kernel values, weighted by coef².

    A doubt allows for every value being 1, but a local kernel errs in proportion to its values.
    The bound is from a sample of the columns, with room for a few that it misses to be 1.
    """
    count, weights = min(len(columns) // 10, 4 * _FEW), np.cumsum(coef**2)
    sample = columns[np.searchsorted(weights, (np.arange(count) + 0.5) / count * weights[-1])]
    dtype = kernel.quickest_precision(rows)

    def add_squares(part: slice) -> Floats:
        values = kernel.block(rows[part], sample, dtype)
        return np.einsum("ij,ij->i", values, values)

    squares = np.concatenate(in_slices(add_squares, len(rows), count * (kernel.cost + 8), _FEW))
    return np.sqrt((squares + 4) / (count + 4))


def _suspects(variables: Variables, doubt: Floats) -> Indices:
    _, coef, residual, lower, upper, group, _ = variables
    least, most = residual - doubt, residual + doubt
    tops = variables._replace(residual=least).extremes().tops
    bottoms = variables._replace(residual=most).extremes().bottoms
    could_be_top = (coef < upper) & (most >= tops[group])
    could_be_bottom = (coef > lower) & (least <= bottoms[group])
    return np.flatnonzero((could_be_top | could_be_bottom) & (doubt > 0))
