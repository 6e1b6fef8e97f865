"""The twin SVM."""

from typing import Any, ClassVar

import numpy as np

from margrave.planes.algebra import cholesky, per_unit_normal, solve
from margrave.planes.base import POSITIVE
from margrave.planes.design import Design
from margrave.planes.docstrings import documented
from margrave.planes.iterative import Iterative, Outcome
from margrave.planes.nearest import NearestPlane
from margrave.planes.sor import relax
from margrave.planes.sor_square import relax_all, suits
from margrave.planes.sums import GramSums
from margrave.planes.tuning import Summary
from margrave.runtime.arrays import Floats
from margrave.runtime.job import side_by_side


@documented
class TwinSVM(NearestPlane, Iterative):
    """One small quadratic program for each class (Jayadeva, Khemchandani & Chandra 2007).

    Class k's plane z minimises ½ zᵀ(G_k + εI)z + C Σ max(0, 1 + f(x)), where G_k is the class's
    Gram matrix and the sum runs over the other classes. The dual is solved by successive
    overrelaxation (Shao et al. 2011). With `epsilon` given and `whiten` and `calibrate` off,
    nothing is added to that.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **NearestPlane._parameter_constraints,
        "C": [POSITIVE],
    }
    _tuned = "epsilon"

    def __init__(
        self,
        C: float = 1.0,
        *,
        epsilon: float | str = "auto",
        whiten: bool = True,
        calibrate: bool = True,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        n_landmarks: int | str = "auto",
        landmarks: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-6,
        max_iter: int = -1,
        max_time: float | None = None,
        cache_size: float = 200,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: bool | int = False,
    ) -> None:
        self.C = C
        self.epsilon = epsilon
        self.whiten = whiten
        self.calibrate = calibrate
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
        self.landmarks = landmarks
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.cache_size = cache_size
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    @property
    def epsilon_(self) -> float:
        """The value of `epsilon` that was given or chosen."""
        return self._planes.parameter

    def _path(self, sums: GramSums, values: Floats) -> Floats:
        return np.array([per_unit_normal(self._least_squares(sums, value)) for value in values])

    def _least_squares(self, sums: GramSums, epsilon: float) -> Floats:
        """The planes with ½(1 + f)² for the hinge. They need only the sums, and stand in for it."""
        total = sums.total()
        pulls = self.C * (sums.moments - total[-1])
        if self.C == 1:  # every class has the same matrix
            return solve(cholesky(total, epsilon), pulls)
        blends = (G + self.C * (total - G) for G in sums.grams)
        return np.array(
            [solve(cholesky(M, epsilon), p) for M, p in zip(blends, pulls, strict=True)]
        )

    def _iterate(self, design: Design, summary: Summary, value: float) -> list[Outcome]:
        if suits(design, summary.sums, value):
            return relax_all(design, self.C, value, self._stopping())
        rough = self._least_squares(summary.sums, value)

        def plane(k: int) -> Outcome:
            bounds = self.C * design.weights * (design.codes != k)
            R = cholesky(summary.sums.grams[k], value)
            return relax(design, R, bounds, rough[k], self._stopping())

        return side_by_side(plane, range(len(rough)))

    def _normalised(self, z: Floats, summary: Summary) -> Floats:
        if summary.coordinates.W is not None:
            return per_unit_normal(z)
        w, K = z[:, :-1], summary.features.landmark_kernel
        return per_unit_normal(z, np.sqrt(np.abs(np.einsum("ki,ki->k", w @ K, w))))
