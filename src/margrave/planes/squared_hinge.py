"""The Lagrangian and reduced SVMs: one objective, and two ways down to its minimum."""

from typing import Any, ClassVar

import numpy as np

from margrave.planes.descent import descend
from margrave.planes.design import Design
from margrave.planes.docstrings import documented
from margrave.planes.iterative import Iterative, Outcome
from margrave.planes.proximal import LeastSquares
from margrave.planes.tuning import Summary
from margrave.runtime.arrays import Floats


class SquaredHinge(LeastSquares, Iterative):
    """Minimises (C/2) Σ max(0, 1 - y f(x))² + ½‖z‖², starting from the proximal SVM."""

    _steps_per_factorisation: ClassVar[int]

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
        self.center = center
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

    def _iterate(self, design: Design, summary: Summary, value: float) -> list[Outcome]:
        start: Floats = self._path(summary.sums, np.array([value]))[0]
        return descend(
            design, summary.sums, start, value, self._steps_per_factorisation, self._stopping()
        )


@documented
class LagrangianSVM(SquaredHinge):
    """The squared hinge loss, by many cheap steps (Mangasarian & Musicant 2001).

    The plane z minimises (C/2) Σ max(0, 1 - y f(x))² + ½‖z‖². The paper's step, with α = 1/C, is
    (I/C + EᵀE)⁻¹ times the gradient. Here successive steps are made conjugate, and the matrix is
    renewed now and then from the rows that still have a loss. The optimum is the same.
    """

    _steps_per_factorisation = 10


@documented
class RSVM(SquaredHinge):
    """The reduced SVM: the squared hinge loss, by Newton's method (Lee & Mangasarian 2001).

    The plane z minimises (C/2) Σ max(0, 1 - y f(x))² + ½‖z‖² over all rows, with kernel values at
    the landmarks alone. Newton's method runs on the rows that have a loss, with no smoothing.
    """

    _steps_per_factorisation = 1
