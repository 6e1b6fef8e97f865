"""The twin SVM's dual, by successive overrelaxation with ω = 1.

With R Rᵀ = G + εI and Z = E R⁻ᵀ, it is: minimise ½‖v‖² - Σa, for v = Zᵀa and 0 ≤ a ≤ bounds. The
plane is z = -R⁻ᵀv. Z is formed only for a working set of rows, and Z Zᵀ never.
"""

import math

import numpy as np

from margrave.planes.algebra import cholesky, inverse, solve
from margrave.planes.design import Design
from margrave.planes.iterative import Outcome, Stopping
from margrave.runtime.arrays import Floats, Indices
from margrave.runtime.jit import compiled
from margrave.runtime.job import report, time_left

_WORKING_VALUES = 2**21
_LEAST_WORKING_ROWS = 4  # times the order, as that many variables can be free at the optimum
_VALUES_PER_CALL = 2**26  # keeps Ctrl-C prompt
_SWEEPS_PER_ROUND = 200  # or as many more over fewer rows
_PLAIN_TURNS = 3  # of five sweeps each, before exact steps are worth their cost
_MOST_FREE_ROWS = 1000
_PATIENCE = 30  # rounds in which the gap must fall by a fifth


def relax(design: Design, R: Floats, bounds: Floats, rough: Floats, stopping: Stopping) -> Outcome:
    """The best plane found; `rough` is the one to beat, should the rounds be cut short."""
    T, a, v = inverse(R), np.zeros(len(design)), np.zeros(len(R))
    size = max(_WORKING_VALUES // len(R), _LEAST_WORKING_ROWS * len(R))
    slack = 1 + design.times(rough[None])[0]
    best, lowest = rough, np.square(rough @ R).sum() / 2 + bounds @ slack.clip(0)
    slack, gaps = np.ones(len(design)), []
    while True:
        primal = v @ v / 2 + bounds @ slack.clip(0)
        if primal < lowest:
            best, lowest = -v @ T, primal
        gaps.append(1 - (a.sum() - v @ v / 2) / lowest)
        rounds = len(gaps) - 1
        report("relaxing", round=rounds, gap=gaps[-1])
        patience = _PATIENCE + 4 * len(design) // size
        stalled = rounds >= patience and gaps[-1] > 0.8 * gaps[-1 - patience]
        if (status := stopping.status(gaps[-1], rounds, stalled)) is not None:
            return Outcome(best, gaps[-1], rounds, status)
        shares = bounds * slack.clip(0) - a * slack  # each row's part in the duality gap
        rows = _working_set(shares, slack, a, bounds, size)
        some = a[rows]
        part = shares[rows].sum()
        target = np.clip(0.3 * stopping.tol * lowest, 0.03 * part, 0.3 * part)
        _solve_working_set(design.projected(rows, T), some, bounds[rows], v, target)
        a[rows], slack = some, 1 + design.times(-(v @ T)[None])[0]


def _working_set(shares: Floats, slack: Floats, a: Floats, bounds: Floats, size: int) -> Indices:
    """The free rows and those that violate most; then those that are nearest to violating."""
    urgency = np.where(shares > 0, np.abs(slack), -np.abs(slack))
    urgency[(a > 0) & (a < bounds)] = np.inf
    rows = np.flatnonzero(bounds)
    if len(rows) <= size:
        return rows
    return np.sort(rows[np.argpartition(-urgency[rows], size)[:size]])


def _solve_working_set(Z: Floats, a: Floats, bounds: Floats, v: Floats, target: float) -> None:
    """Sweep, in place, until these rows' part in the duality gap is down to the target."""
    squares, random = np.einsum("ij,ij->i", Z, Z), np.random.default_rng(0)
    rows, budget = np.arange(len(a)), _SWEEPS_PER_ROUND * max(Z.size, 2**17)
    turn = 0
    while budget > 0 and time_left() > 0:
        visits = min(5 * len(a), math.ceil(_VALUES_PER_CALL / len(v)))
        budget -= len(v) * (
            len(a) + _sweep(Z, squares, a, bounds, v, rows, visits, random.integers(2**31))
        )
        if turn >= _PLAIN_TURNS:
            budget -= _settle_free_rows(Z, a, bounds, v)
        slack, turn = 1 - Z @ v, turn + 1
        shares = bounds * slack.clip(0) - a * slack
        if shares.sum() <= target:
            return
        rows = np.flatnonzero((shares > 0) | ((a > 0) & (a < bounds)))


def _settle_free_rows(Z: Floats, a: Floats, bounds: Floats, v: Floats) -> int:
    """Newton steps on the variables between their bounds, where sweeps crawl if rows are alike.

    Each step ends at the first bound that it meets. Returns about the work of all, in values read.
    """
    free = np.flatnonzero((a > 0) & (a < bounds))
    if not 0 < len(free) <= _MOST_FREE_ROWS:
        return 0
    F, some, room = Z[free], a[free], bounds[free]
    Q, slack, going = F @ F.T, 1 - F @ v, np.arange(len(free))
    work = F.size * len(free) // 30
    while len(going) and work < max(5 * Z.size, 2**20):
        block = Q[np.ix_(going, going)]
        step = solve(cholesky(block, 1e-12 * block.diagonal().max()), slack[going])
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = np.where(step > 0, room[going] - some[going], some[going]) / np.abs(step)
        first = np.nan_to_num(reach, nan=np.inf).argmin()
        length = min(reach[first], 1)
        some[going] = (some[going] + length * step).clip(0, room[going])
        slack[going] -= length * (block @ step)
        work += len(going) ** 3 // 30 + 20_000
        if length == 1:
            break
        some[going[first]] = room[going[first]] * (step[first] > 0)
        going = np.delete(going, first)
    v += (some - a[free]) @ F
    a[free] = some
    return work


@compiled
def _sweep(
    Z: Floats,
    squares: Floats,
    a: Floats,
    bounds: Floats,
    v: Floats,
    rows: Indices,
    visits: int,
    seed: int,
) -> int:
    """Relax the rows again and again in random order, dropping those that rest at a bound."""
    count, done = len(rows), 0
    while count and done < visits:
        moving = 0
        for place in range(count):
            seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
            other = place + (seed * (count - place) >> 31)
            i, rows[other] = rows[other], rows[place]
            new = min(max(a[i] + (1 - np.dot(Z[i], v)) / squares[i], 0.0), bounds[i])
            if new != a[i]:
                change, a[i], rows[moving] = new - a[i], new, i
                moving += 1
                for j in range(len(v)):
                    v[j] += change * Z[i, j]
        count, done = moving, done + count
    return done
