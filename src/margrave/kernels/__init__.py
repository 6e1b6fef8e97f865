"""The kernel as an operator. This layer knows nothing of SVMs."""

from margrave.kernels.basis import Basis
from margrave.kernels.kernel import Kernel
from margrave.kernels.operator import Operator
from margrave.kernels.supplied import Called, Precomputed

__all__ = ["Basis", "Called", "Kernel", "Operator", "Precomputed"]
