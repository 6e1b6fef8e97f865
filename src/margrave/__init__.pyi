from .svm import SVC as SVC
from .svm import SVR as SVR
from .svm import NuSVC as NuSVC
from .svm import NuSVR as NuSVR
from .svm import OneClassSVM as OneClassSVM
