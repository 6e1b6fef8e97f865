"""Good places to start from."""

import numpy as np

from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import compiled
from margrave.solver.block import BLOCK, WHOLE
from margrave.solver.descent import Descent
from margrave.solver.variables import Variables

_SLACK = 0.1  # the rounding error that a starting residual may have


def start(descent: Descent, variables: Variables, totals: Floats) -> None:
    """Make the variables feasible, near their coefficients if any is not zero."""
    (_start_from_guess if variables.coef.any() else _start_from_samples)(descent, variables, totals)


def _start_from_guess(descent: Descent, variables: Variables, totals: Floats) -> None:
    """Solve roughly on the guess's support first: at a wide gap, shrinking can idle nothing."""
    _balance(descent, variables, totals)
    support, gap = np.flatnonzero(variables.coef), variables.extremes().gap
    if variables.size > WHOLE and len(support) < 0.8 * variables.size and gap > 1:
        descent.run_on(variables, support, min(0.1, gap / 30), gap)


def _start_from_samples(descent: Descent, variables: Variables, totals: Floats) -> None:
    """From zero, solve roughly on every ninth variable, say, then on every third.

    Each sample shows the next where the boundary lies, so few variables move in vain.
    """
    if variables.size > 3 * BLOCK:
        sampled = np.arange(0, variables.size, 3)
        sample = variables.take(sampled)
        shares = _reach(sample, totals) / _reach(variables, totals)
        _start_from_samples(descent, sample, shares * totals)
        descent.run(sample, min(0.3, sample.extremes().gap / 8))
        variables.put(sampled, sample)
        if 2 * np.count_nonzero(sample.coef) > sample.size:
            descent.kernel.focus(variables.rows, variables.coef)
        others = np.flatnonzero(np.arange(variables.size) % 3)
        rows = variables.rows[others]
        variables.residual[others] -= descent.product(rows, sample.rows, sample.coef, _SLACK)
    _balance(descent, variables, totals)


def _reach(variables: Variables, totals: Floats) -> Floats:
    """How far each group's sum can go towards its total; 1 where it need not."""
    bounds = np.where(totals[variables.group] > 0, variables.upper, variables.lower)
    return np.where(totals != 0, np.bincount(variables.group, bounds, len(totals)), 1)


def _balance(descent: Descent, variables: Variables, totals: Floats) -> None:
    """Set each group's sum right, by the variables that are most willing to move."""
    if is_unbalanced(variables, totals, 1e-14):
        rebalance(descent, variables, totals, np.argsort(-variables.residual))


def is_unbalanced(variables: Variables, totals: Floats, share: float) -> bool:
    sums = np.bincount(variables.group, variables.coef, len(totals))
    return bool((np.abs(sums - totals) > share * np.abs(variables.coef).sum()).any())


def rebalance(descent: Descent, variables: Variables, totals: Floats, order: Indices) -> None:
    balanced = variables._replace(coef=variables.coef.copy())
    fill(balanced, totals, order)
    move_to(descent, variables, balanced.coef)


def move_to(descent: Descent, variables: Variables, coef: Floats) -> None:
    change = coef - variables.coef
    if change.any():
        variables.residual[:] -= descent.product(variables.rows, variables.rows, change, _SLACK)
        variables.coef[:] = coef
    descent.ledger.support = int(np.count_nonzero(coef))


@compiled
def fill(variables: Variables, totals: Floats, order: Indices) -> None:
    """Reach each group's total: raise from the front of `order`, or lower from its back."""
    _, coef, _, lower, upper, group, groups = variables
    for number in range(groups):
        shortfall, lost, dust = totals[number], 0.0, 1e-14 * abs(totals[number])
        for i in range(len(coef)):
            if group[i] == number:  # Kahan's summation, as the terms all but cancel
                before, shortfall = shortfall, shortfall - coef[i]
                lost += (before - shortfall) - coef[i]
                dust += 1e-14 * abs(coef[i])
        shortfall += lost
        for k in range(len(order)):
            i = order[k if shortfall > 0 else len(order) - 1 - k]
            # Mere rounding error must not lift a variable off its bound.
            if group[i] != number or (abs(shortfall) <= dust and not lower[i] < coef[i] < upper[i]):
                continue
            bound = upper[i] if shortfall > 0 else lower[i]
            if abs(bound - coef[i]) > abs(shortfall) + dust:
                coef[i] += shortfall
                break
            coef[i], shortfall = bound, shortfall - (bound - coef[i])
