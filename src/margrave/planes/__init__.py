"""Classifiers that replace the SVM's quadratic program by linear algebra on Gram sums."""

from margrave.planes.gepsvm import GEPSVM
from margrave.planes.igepsvm import IGEPSVM
from margrave.planes.proximal import ProximalSVM
from margrave.planes.squared_hinge import RSVM, LagrangianSVM
from margrave.planes.twin import TwinSVM

__all__ = ["GEPSVM", "IGEPSVM", "RSVM", "LagrangianSVM", "ProximalSVM", "TwinSVM"]
