"""The built-in kernel functions and their parameters."""

import math
from dataclasses import dataclass

from margrave.kernels import tiles
from margrave.runtime.arrays import Floats

_DISTANT = 1e5  # γ|x|² past which even float64 would leave a kernel value under ten digits


@dataclass(frozen=True)
class Kernel:
    """`"linear"`, `"poly"`, `"rbf"` or `"sigmoid"`, as scikit-learn and LIBSVM define them."""

    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    def __post_init__(self) -> None:
        if self.name not in ("linear", "poly", "rbf", "sigmoid"):
            raise ValueError(f"There is no kernel named {self.name!r}.")

    def formula(self, largest_square: float) -> tiles.Formula:
        """How to evaluate it against points of up to that squared length."""
        gamma, coef0 = float(self.gamma), float(self.coef0)
        if self.name == "rbf":
            kind = tiles.DISTANT_GAUSSIAN if gamma * largest_square > _DISTANT else tiles.GAUSSIAN
            return tiles.Formula(kind, 2 * gamma / math.log(2), 0.0, 0)
        if self.name == "sigmoid":
            return tiles.Formula(tiles.TANH, gamma, coef0, 0)
        if self.name == "poly":
            return tiles.Formula(tiles.POWER, gamma, coef0, int(self.degree))
        return tiles.Formula(tiles.POWER, 1.0, 0.0, 1)


def error_scales(formula: tiles.Formula, squares: Floats, terms: float) -> tuple[Floats, Floats]:
    """Factors r and c such that k(x_i, x_j) errs by about r[i] * c[j] roundoffs.

    `terms` is the length of a dot product, whose error grows as its square root.
    """
    size = formula.scale * squares + abs(formula.shift)
    dot = 1 + math.sqrt(terms) / 3
    if formula.kind == tiles.POWER:
        root = size ** (formula.degree / 2)
        return root, root * (1 + dot * formula.degree)
    if formula.kind == tiles.TANH:
        root = (1 + size) ** 0.5
        return root, root * (1 + dot)
    # A Gaussian is negligible unless the two points are close, so the column's length tells all.
    ones = size**0
    if formula.kind == tiles.DISTANT_GAUSSIAN:
        return ones, ones * (1 + dot)
    return ones, 1 + size * dot / 2
