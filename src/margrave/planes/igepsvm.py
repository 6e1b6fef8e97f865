"""The improved generalized eigenvalue proximal SVM."""

import functools
from typing import Any

import numpy as np

from margrave.planes.algebra import least_eigenpair, span
from margrave.planes.docstrings import documented
from margrave.planes.nearest import NearestPlane
from margrave.planes.one_pass import OnePass
from margrave.planes.sums import GramSums
from margrave.planes.tuning import Summary
from margrave.runtime.arrays import Floats
from margrave.runtime.job import side_by_side

_TUNING_ORDER = 512


@documented
class IGEPSVM(NearestPlane, OnePass):
    """One standard eigenproblem for each class (Chen & Wu 2016).

    Class k's plane is the unit eigenvector of G_k - ν H_k with the least eigenvalue, where G_k is
    the class's Gram matrix and H_k that of the rest. The formula is reconstructed from the paper's
    prose. With `nu` given and `whiten`, `balance` and `calibrate` off, nothing is added to it.

    Examples
    --------
    >>> from margrave import IGEPSVM
    >>> crossed = [[-2, -2], [1, 1], [2, 2], [-2, 2], [1, -1], [2, -2]]
    >>> IGEPSVM(kernel="linear").fit(crossed, list("aaabbb")).predict([[-3, -3], [-3, 3]]).tolist()
    ['a', 'b']
    """

    _tuned = "nu"

    def __init__(
        self,
        nu: float | str = "auto",
        *,
        whiten: bool = True,
        balance: bool = True,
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
        self.nu = nu
        self.whiten = whiten
        self.balance = balance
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
    def nu_(self) -> float:
        """The value of `nu` that was given or chosen."""
        return self._planes.parameter

    def _candidates(self, summary: Summary) -> Floats:
        return 4.0 ** np.arange(-6, 2)

    def _parameter(self, summary: Summary) -> float:
        if self.whiten and summary.features.landmarks is not None:
            # A unit eigenvector has little to gain from the kernel's weak directions.
            summary = summary.strongest(_TUNING_ORDER)
        return super()._parameter(summary)

    def _path(self, sums: GramSums, values: Floats) -> Floats:
        total, size = sums.total(), sums.sizes.sum()
        basis = functools.cache(lambda: span(total))

        def planes(k: int) -> list[Floats]:
            G, H = sums.grams[k], total - sums.grams[k]
            if self.balance:
                G, H = G / sums.sizes[k], H / (size - sums.sizes[k])
            return [least(G - nu * H) for nu in values]

        def least(M: Floats) -> Floats:
            value, z = least_eigenpair(M)
            if value < -1e-12 * np.abs(M.diagonal()).max():
                return z
            # Dependent columns allow a "plane" through every row, with eigenvalue zero.
            return basis() @ least_eigenpair(basis().T @ M @ basis())[1]

        return np.stack(side_by_side(planes, range(len(sums))), axis=1)
