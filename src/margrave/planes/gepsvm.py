"""The generalized eigenvalue proximal SVM."""

from typing import Any

import numpy as np

from margrave.planes.algebra import cholesky, greatest_eigenvector, per_unit_normal
from margrave.planes.docstrings import documented
from margrave.planes.nearest import NearestPlane
from margrave.planes.one_pass import OnePass
from margrave.planes.sums import GramSums
from margrave.runtime.arrays import Floats
from margrave.runtime.job import side_by_side


@documented
class GEPSVM(NearestPlane, OnePass):
    """One generalized eigenproblem for each class (Mangasarian & Wild 2006).

    Class k's plane z minimises zᵀ(G_k + δI)z / zᵀH_k z, where G_k is the class's Gram matrix and
    H_k that of the rest. With `delta` given and `whiten` and `calibrate` off, nothing is added.
    """

    _tuned = "delta"

    def __init__(
        self,
        delta: float | str = "auto",
        *,
        whiten: bool = True,
        calibrate: bool = True,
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
        self.delta = delta
        self.whiten = whiten
        self.calibrate = calibrate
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

    @property
    def delta_(self) -> float:
        """The value of `delta` that was given or chosen."""
        return self._planes.parameter

    def _path(self, sums: GramSums, values: Floats) -> Floats:
        total = sums.total()

        def planes(G: Floats) -> Floats:
            H = total - G  # often singular, so the ratio is turned over and maximised
            return per_unit_normal(
                np.array([greatest_eigenvector(H, cholesky(G, delta)) for delta in values])
            )

        return np.stack(side_by_side(planes, list(sums.grams)), axis=1)
