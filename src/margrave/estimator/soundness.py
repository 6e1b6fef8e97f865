"""Words for checking a model that came from a file, as compiled code trusts every index."""

from collections.abc import Sized
from typing import Any

import numpy as np


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def are_places(codes: np.ndarray, items: Sized) -> bool:
    return codes.dtype.kind == "i" and bool(((codes >= 0) & (codes < len(items))).all())


def finite(*arrays: Any) -> bool:
    return all(np.isfinite(array).all() for array in arrays)
