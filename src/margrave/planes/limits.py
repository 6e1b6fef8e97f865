"""How large the Gram matrices are by default, and how large they may be."""

import math
import os
from pathlib import Path

MOST_PLAIN_FEATURES = 2000  # wider linear data goes through landmarks
SMALL_DATA = 1000  # up to this many distinct rows, each is a landmark
_LANDMARKS = 500
_DEFAULT_VALUES = 2**25  # in all the classes' matrices together
_MOST_ORDER = 20_000
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def default_landmarks(distinct_rows: int, classes: int, is_linear: bool) -> int:
    if is_linear:
        wanted = MOST_PLAIN_FEATURES
    else:
        wanted = distinct_rows if distinct_rows <= SMALL_DATA else _LANDMARKS
    return min(wanted, math.isqrt(_DEFAULT_VALUES // classes))


def most_landmarks(n_landmarks: int | str) -> int:
    """A bound, before any row is seen, on the landmarks that a fit will draw or refuse."""
    asked = {"auto": MOST_PLAIN_FEATURES, "all": math.inf}.get(str(n_landmarks), n_landmarks)
    return int(min(float(asked), _MOST_ORDER + 1))


def require_room(width: int, classes: int, unit: str) -> None:
    """Refuse matrices that cannot be held: four for each class, and six to work in."""
    needed, memory = 8 * (4 * classes + 6) * (width + 1) ** 2, _memory()
    if needed > memory or width > _MOST_ORDER:
        limit = (
            f"this machine has {memory / 1e9:,.1f} GB"
            if needed > memory
            else f"the limit is {_MOST_ORDER:,} {unit}"
        )
        raise ValueError(
            f"{width:,} {unit} and {classes:,} classes need {needed / 1e9:,.1f} GB of memory, and "
            f"{limit}. Use fewer {unit}: a few hundred are usually enough."
        )


def _memory() -> float:
    if not hasattr(os, "sysconf"):
        return math.inf
    quota = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(physical, int(quota)) if quota.isdigit() else physical
