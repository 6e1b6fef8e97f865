"""Minimising ½‖z‖²/C + ½ Σ weight · max(0, 1 - y f(x))² by preconditioned conjugate gradients.

The preconditioner is the Hessian as it was when last renewed. Renewing it at every step is Newton's
method; never renewing it is the Lagrangian SVM's iteration.
"""

import math

import numpy as np

from margrave.planes.algebra import cholesky, solve
from margrave.planes.design import Design
from margrave.planes.iterative import Outcome, Stopping
from margrave.planes.sums import GramSums
from margrave.runtime.arrays import Floats
from margrave.runtime.jit import compiled
from margrave.runtime.job import report, side_by_side, time_left
from margrave.solver import Status

_GROUP_VALUES = 2**22  # planes share each reading of the rows, in groups of this many margins
_MOST_FACTORISATIONS = 500
_PLAIN_STEPS = 8  # most descents end by then, with no need to look ahead
_NEAR_ROWS, _NEAR_STEPS = 4, 100  # for looking ahead; the rows are per unknown


def descend(
    design: Design, sums: GramSums, start: Floats, C: float, period: int, stopping: Stopping
) -> list[Outcome]:
    """The plane of each of the last `len(start)` classes against the rest."""
    total, size = sums.total(), max(1, _GROUP_VALUES // len(design))
    first_class, outcomes = len(sums) - len(start), []
    for first in range(0, len(start), size):
        some = start[first : first + size]
        group = [
            _Descent(design, first_class + first + i, z, values, total, C, period, stopping)
            for i, (z, values) in enumerate(zip(some, design.times(some), strict=True))
        ]
        _in_step(design, group)
        outcomes += [descent.outcome() for descent in group]
    return outcomes


def _in_step(design: Design, going: list[_Descent]) -> None:
    while True:
        pulls = design.combine(np.array([descent.residuals() for descent in going]))
        side_by_side(lambda pair: pair[0].aim(pair[1]), [*zip(going, pulls, strict=True)])
        report("descending", step=going[0].steps, gap=max(descent.gap for descent in going))
        if not (going := [descent for descent in going if descent.status is None]):
            return
        rates = design.times(np.array([descent.direction for descent in going]))
        side_by_side(lambda pair: pair[0].move(pair[1]), [*zip(going, rates, strict=True)])


class _Descent:
    """One plane on its way down."""

    def __init__(
        self,
        design: Design,
        positive: int,
        z: Floats,
        values: Floats,
        total: Floats,
        C: float,
        period: int,
        stopping: Stopping,
    ) -> None:
        self.design, self.C, self.period, self.stopping = design, C, period, stopping
        self.y = np.where(design.codes == positive, 1, -1).astype(np.int8)
        self.z, self.slack = z, 1 - self.y * values
        self.gram, self.counted = total, np.ones(len(design), bool)  # the rows in `gram`
        self.factor = cholesky(total, 1 / C)
        self.steps, self.age, self.gap, self.objective = 0, 0, math.inf, math.inf
        self.status: Status | None = None
        self.is_ahead = False  # the last step was no conjugate one

    def residuals(self) -> Floats:
        return self.y * self.design.weights * self.slack.clip(0)

    def aim(self, pull: Floats) -> None:
        """Choose the next direction, or a reason to stop, given `residuals() @ E`."""
        downhill, loss = pull - self.z / self.C, self.slack.clip(0)
        objective = float(self.z @ self.z / self.C + self.design.weights @ loss**2) or math.ulp(0)
        no_gain, self.objective = objective >= self.objective, objective
        stalled = (no_gain and self.age == 1) or self.steps >= _MOST_FACTORISATIONS * self.period
        is_due = no_gain or self.is_ahead or self.age + 1 >= self.period
        step = None if is_due else self._step(downhill)
        # A stale Hessian understates the gap, so only a fresh one may end the descent.
        if step is None or self.stopping.status(self.gap, self.steps, stalled) is not None:
            self._renew()
            self.is_ahead = False
            step = self._step(downhill)
            self.status = self.stopping.status(self.gap, self.steps, stalled)
            if (
                self.status is None
                and self.steps > _PLAIN_STEPS
                and self.counted.sum() < len(self.z)
            ):
                step = self._look_ahead()
        self._turn(step, downhill)

    def move(self, rates: Floats) -> None:
        """Go to the lowest point along the direction, given `E @ direction`."""
        rates, d = self.y * rates, self.direction
        length = _line_minimum(self.slack, rates, self.design.weights, self.z, d, self.C)
        self.z, self.slack = self.z + length * d, self.slack - length * rates
        self.steps, self.age = self.steps + 1, self.age + 1

    def outcome(self) -> Outcome:
        assert self.status is not None
        return Outcome(self.z, self.gap, self.steps, self.status)

    def _step(self, downhill: Floats) -> Floats:
        step = solve(self.factor, downhill)
        self.gap = float(step @ downhill) / self.objective
        return step

    def _look_ahead(self) -> Floats:
        """The step to the optimum over the rows nearest to having a loss.

        With fewer losses than unknowns, Newton's step sees too little and is soon cut short.
        """
        count = min(_NEAR_ROWS * len(self.z), len(self.y))
        rows = np.sort(np.argpartition(-self.slack, count - 1)[:count])
        N, weights = self.design.rows(rows) * self.y[rows, None], self.design.weights[rows]
        z, slack = self.z, self.slack[rows]
        for _ in range(_NEAR_STEPS):
            active = slack > 0
            if active.sum() > len(z):
                break
            A = N[active]  # Newton's system, on its smaller side
            products = A @ A.T + np.diag(1 / (self.C * weights[active]))
            d = (solve(cholesky(products, 0), np.ones(len(A))) @ A if len(A) else 0) - z
            rates = N @ d
            length = _line_minimum(slack, rates, weights, z, d, self.C)
            z, slack = z + length * d, slack - length * rates
            if np.array_equal(slack > 0, active) or time_left() <= 0:
                break
        self.is_ahead = True
        return z - self.z

    def _turn(self, step: Floats, downhill: Floats) -> None:
        """Polak and Ribière's rule, begun afresh with each factorisation."""
        if self.age == 0:
            self.direction = step
        else:
            last_step, last_downhill = self._last
            share = step @ (downhill - last_downhill) / (last_step @ last_downhill)
            self.direction = step + max(share, 0) * self.direction
        self._last: tuple[Floats, Floats] = step, downhill

    def _renew(self) -> None:
        """Factorise the Hessian, from the rows with a loss or from those that changed, if fewer."""
        active = self.slack > 0
        if active.sum() <= (active != self.counted).sum():
            self.gram, self.counted = np.zeros_like(self.gram), np.zeros_like(active)
        joined, left = active & ~self.counted, self.counted & ~active
        self.gram = self.gram + self.design.gram(np.flatnonzero(joined), np.flatnonzero(left))
        self.counted, self.factor, self.age = active, cholesky(self.gram, 1 / self.C), 0


def _line_minimum(
    slack: Floats, rates: Floats, weights: Floats, z: Floats, d: Floats, C: float
) -> float:
    """How far to go from z along d: the root of a rising, piecewise linear derivative."""
    slope, curvature = float(z @ d) / C, float(d @ d) / C
    low, high, length = 0.0, math.inf, 1.0
    for _ in range(60):
        time_left()
        pull, stiffness = _line_sums(slack, rates, weights, length)
        if curvature + stiffness == 0:
            return 0.0
        root = (pull - slope) / (curvature + stiffness)  # of the piece that holds `length`
        if abs(root - length) <= 1e-9 * length:
            return root
        low, high = (length, high) if root > length else (low, length)
        length = root if low < root < high else (low + high) / 2
    return length


@compiled
def _line_sums(slack: Floats, rates: Floats, weights: Floats, length: float) -> tuple[float, float]:
    pull = stiffness = 0.0
    for i in range(len(slack)):
        force = weights[i] * rates[i] * (slack[i] > length * rates[i])
        pull += force * slack[i]
        stiffness += force * rates[i]
    return pull, stiffness
