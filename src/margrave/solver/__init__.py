"""One quadratic program, solved to a certified gap. This layer knows no class labels."""

from margrave.solver.problems import Problems, Settings, Solution, Status
from margrave.solver.solve import solve

__all__ = ["Problems", "Settings", "Solution", "Status", "solve"]
