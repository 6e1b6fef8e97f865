"""How many cores this process may use."""

import os

# Read once, as OpenMP does: a local Dask cluster sets it here for its workers, and leaves it set.
_SHARE = os.environ.get("OMP_NUM_THREADS", "")


def available_cores() -> int:
    """The cores left by affinity, container quota, and the share that joblib gives its workers."""
    from joblib import cpu_count

    return min(cpu_count(), int(_SHARE)) if _SHARE.isdigit() and int(_SHARE) else cpu_count()
