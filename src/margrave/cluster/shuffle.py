"""Moving rows to the workers that need them, by Dask's own shuffle, which goes through disk."""

from __future__ import annotations

import pickle
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from margrave.cluster.partitions import Part, Partitions
from margrave.cluster.tasks import Function, remote, setting
from margrave.planes.sampling import Labelled


def regroup(rows: Partitions, cut: Function, groups: int) -> list[Delayed]:
    """The rows of each group, in their order. `cut` gives a part's `(group, rows)` pairs.

    The shuffle moves data frames, so each pair is a row of one, whether it is dense or sparse.
    """
    frames = list(map(remote(_framed), rows.map(_pack, cut)))
    with setting("dataframe.convert-string", False):
        parcels = dd.from_delayed(frames, _framed(None), verify_meta=False)
        sorted_parcels = parcels.set_index("group", divisions=list(range(groups + 1)))
        return list(map(remote(_unpack), sorted_parcels.to_delayed()))


def _pack(cut: Function, part: Part) -> list[tuple[int, int, bytes]]:
    return [(group, part.numbers[0], pickle.dumps(rows)) for group, rows in cut(part.rows)]


def _framed(parcels: list[tuple[int, int, bytes]] | None) -> Any:
    types = {"group": np.int64, "place": np.int64, "rows": object}
    return pd.DataFrame(parcels or [], columns=list(types)).astype(types)


def _unpack(parcels: Any) -> Labelled:
    return Labelled.joined([pickle.loads(each) for each in parcels.sort_values("place")["rows"]])
