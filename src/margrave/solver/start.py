"""Good places to start from."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from margrave.runtime.arrays import Floats
from margrave.solver.descent import BLOCK, Descent
from margrave.solver.variables import Variables

_ROUGH = 0.1  # a residual that is this share of the gap off is good enough to start from


def start_from_samples(descent: Descent, variables: Variables, totals: Sequence[float]) -> None:
    """From zero, solve roughly on every ninth variable, say, then on every third.

    Each sample shows the next where the boundary lies, so few variables move in vain.
    """
    if variables.size > 3 * BLOCK:
        sampled = np.arange(0, variables.size, 3)
        sample = variables.take(sampled)
        shares = _reach(sample, totals) / _reach(variables, totals)
        start_from_samples(descent, sample, list(shares * totals))
        gap = sample.extremes().gap
        descent.run(sample, min(0.3, gap / 8))
        others = np.flatnonzero(np.arange(variables.size) % 3)
        rows, slack = variables.rows[others], _ROUGH * gap
        variables.residual[others] -= descent.product(rows, sample.rows, sample.coef, slack)
        variables.put(sampled, sample)
    move_to(descent, variables, _balanced(variables, totals))


def start_from(
    descent: Descent, variables: Variables, coef: Floats, totals: Sequence[float]
) -> None:
    """Go to the feasible point nearest to `coef`, in the sense of the least harm."""
    move_to(descent, variables, np.clip(coef, variables.lower, variables.upper))
    move_to(descent, variables, _balanced(variables, totals))


def move_to(descent: Descent, variables: Variables, coef: Floats) -> None:
    change = coef - variables.coef
    if change.any():
        variables.residual[:] -= descent.product(variables.rows, variables.rows, change, _ROUGH)
        variables.coef[:] = coef
    descent.support = int(np.count_nonzero(coef))


def _reach(variables: Variables, totals: Sequence[float]) -> Floats:
    """How far each group's sum can go towards its total; 1 where it need not."""
    return np.array(
        [
            (variables.upper if total > 0 else variables.lower)[variables.group == number].sum()
            if total
            else 1.0
            for number, total in enumerate(totals)
        ]
    )


def _balanced(variables: Variables, totals: Sequence[float]) -> Floats:
    """The coefficients with each group's sum set right, by the variables most willing to move."""
    coef = variables.coef.copy()
    for number, total in enumerate(totals):
        members = np.flatnonzero(variables.group == number)
        shortfall = total - coef[members].sum()
        if abs(shortfall) <= 1e-14 * np.abs(coef).sum():
            continue
        direction, bound = (1, variables.upper) if shortfall > 0 else (-1, variables.lower)
        members = members[np.argsort(-direction * variables.residual[members], kind="stable")]
        reached = np.cumsum(np.abs(bound[members] - coef[members]))
        filled = np.searchsorted(reached, abs(shortfall) * (1 + 1e-14), "right")
        coef[members[:filled]] = bound[members[:filled]]
        rest = abs(shortfall) - (reached[filled - 1] if filled else 0)
        if rest > 1e-14 * abs(shortfall):
            coef[members[filled : filled + 1]] += direction * rest
    return coef
