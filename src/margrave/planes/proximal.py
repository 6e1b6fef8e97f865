"""The proximal SVM."""

from typing import Any

import numpy as np

from margrave.planes.algebra import cholesky, solve
from margrave.planes.base import PlaneClassifier
from margrave.planes.docstrings import documented
from margrave.planes.one_pass import OnePass
from margrave.planes.sums import GramSums
from margrave.planes.tuning import Summary, ridges
from margrave.runtime.arrays import Floats
from margrave.runtime.job import side_by_side


class LeastSquares(PlaneClassifier):
    """z = (I/C + EᵀE)⁻¹ Eᵀy, for y = ±1: one plane for two classes, else one for each class."""

    _tuned = "C"

    @property
    def C_(self) -> float:
        """The value of `C` that was given or chosen."""
        return self._planes.parameter

    def _candidates(self, summary: Summary) -> Floats:
        return 1 / ridges(summary)

    def _path(self, sums: GramSums, values: Floats) -> Floats:
        total = sums.total()
        targets = 2 * sums.moments[1 if len(sums) == 2 else 0 :] - total[-1]
        return np.array(side_by_side(lambda C: solve(cholesky(total, 1 / C), targets), [*values]))


@documented
class ProximalSVM(LeastSquares, OnePass):
    """One linear system (Fung & Mangasarian 2001).

    The plane z minimises (C/2) Σ (y - f(x))² + ½‖z‖², for labels y = ±1. More than two classes are
    each set against the rest, and share one factorisation.
    """

    def __init__(
        self,
        C: float | str = "auto",
        *,
        center: bool = True,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        n_landmarks: int | str = "auto",
        landmarks: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: bool | int = False,
    ) -> None:
        self.C = C
        self.center = center
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
        self.landmarks = landmarks
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose
