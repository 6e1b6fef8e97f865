"""BLAS held to one thread while our own threads call it."""

import functools

import scipy.linalg  # noqa: F401  SciPy has its own BLAS, which must be loaded to be found
from threadpoolctl import ThreadpoolController

from margrave.runtime.shared import SharedContext

_controller = functools.cache(ThreadpoolController)
serial_blas = SharedContext(lambda: _controller().limit(limits=1, user_api="blas")).held
