"""One quadratic program, solved to a certified gap. This layer knows no class labels."""

from margrave.solver.problem import Problem, Settings, Solution, Status
from margrave.solver.solve import solve

__all__ = ["Problem", "Settings", "Solution", "Status", "solve"]
