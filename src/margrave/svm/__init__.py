"""LIBSVM's five kernel machines, as short adapters over the one solver."""

from margrave.svm.classification import SVC, NuSVC
from margrave.svm.one_class import OneClassSVM
from margrave.svm.regression import SVR, NuSVR

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]
