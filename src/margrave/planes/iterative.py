"""The methods that go back to the rows after the pass, until they are near enough the optimum."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from margrave.estimator.convergence import warn_short, why_stopped
from margrave.planes.base import PlaneClassifier
from margrave.planes.design import Design
from margrave.planes.sampling import Labelled
from margrave.planes.sums import GramSums
from margrave.planes.tuning import Summary
from margrave.runtime.arrays import Floats
from margrave.runtime.job import time_left
from margrave.solver import Status


class Outcome(NamedTuple):
    z: Floats
    gap: float  # how far the objective is above its minimum, as a share of it
    steps: int
    status: Status


@dataclass(frozen=True)
class Stopping:
    tol: float
    max_steps: float

    def status(self, gap: float, steps: int, stalled: bool) -> Status | None:
        """Why to stop now, if at all."""
        if gap <= self.tol:
            # A relative gap under one roundoff is luck, not proof.
            return Status.OPTIMAL if self.tol >= math.ulp(1) else Status.STALLED
        if steps >= self.max_steps:
            return Status.STEP_LIMIT
        if time_left() <= 0:
            return Status.TIME_LIMIT
        return Status.STALLED if stalled else None


class Iterative(PlaneClassifier):
    """`_path` is a least-squares relative of the method. It chooses the parameter."""

    def _iterate(self, design: Design, summary: Summary, value: float) -> list[Outcome]:
        raise NotImplementedError

    def _normalised(self, z: Floats, summary: Summary) -> Floats:
        return z

    def _fit(self, rows: Labelled, class_weights: Floats) -> None:
        rows = rows.merged()
        features, sample = self._begin(rows)
        sums = GramSums.over(rows, features, len(self.classes_))
        summary = self._summarise(features, sums, sample, class_weights)
        value = self._parameter(summary)
        rows = Labelled(rows.X, rows.codes, rows.weights * class_weights[rows.codes])
        design = Design(rows, features, summary.coordinates, self.cache_size * 2**20)
        outcomes = self._iterate(design, summary, value)
        z = self._normalised(np.array([outcome.z for outcome in outcomes]), summary)
        self._solution = self._finish(summary, z, value)
        self.n_iter_ = max(outcome.steps for outcome in outcomes)
        self.gap_ = float(max(outcome.gap for outcome in outcomes))
        self._judge(max(outcomes, key=lambda outcome: outcome.gap).status)

    def _stopping(self) -> Stopping:
        return Stopping(self.tol, math.inf if self.max_iter == -1 else self.max_iter)

    def _judge(self, status: Status) -> None:
        if status is Status.OPTIMAL:
            return
        cause = why_stopped(self, status, f"a relative gap of {self.gap_:.3g}")
        advice = " Scale the features, regularise more, or raise tol." * (status is Status.STALLED)
        warn_short(f"{cause} The model is usable.{advice}")
