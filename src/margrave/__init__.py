"""Support vector machines for data too large for LIBSVM."""

import lazy_loader

from margrave.runtime import cores as _cores  # noqa: F401  it must read the environment now

# The names are listed in __init__.pyi and imported on first use, so the command starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
