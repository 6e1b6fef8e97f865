"""Moving rows to the workers that need them, by Dask's own shuffle, which goes through disk.

It is the transposition of an array of parcels, which has a row for each partition and a column for
each group. The shuffle of data frames would make many copies on the way.
"""

import itertools
import math
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import dask
import dask.array as da
import numpy as np
import pyarrow
from dask.sizeof import sizeof
from distributed import Client, get_worker

from margrave.cluster.partitions import Part, Partitions
from margrave.cluster.tasks import PRIVATE, Function, active_client, compute, remote
from margrave.planes.sampling import Labelled

_MEMORY_SHARE = 0.12


class _Parcels(np.ndarray):
    """An array of `Labelled` rows or None, whose true size Dask needs to manage memory."""

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(function, types, args, kwargs)
        return result.view(_Parcels) if function is np.concatenate else result


@sizeof.register(_Parcels)
def _size(parcels: _Parcels) -> int:
    return parcels.nbytes + sum(sizeof(vars(rows)) for rows in parcels.flat if rows is not None)


def regroup(
    rows: Partitions, cut: Function, use: Function, groups: list[Any], row_bytes: float = 0
) -> list[Any]:
    """`use(group, rows)` for each group, with its rows in their order.

    `cut` gives some rows as pairs of a place in `groups` and its rows, about `row_bytes` for each.
    """
    count = len(groups)
    with _client() as client:
        slices, none = _slices(client, rows.most_rows * row_bytes), _parcels(count, [])
        packed = [rows.map(_pack, cut, count, n, slices, empty=none) for n in range(slices)]
        in_order = itertools.chain(*zip(*packed, strict=True))
        grid = da.concatenate([da.from_delayed(each, (1, count), object) for each in in_order])
        delivered = grid.rechunk((-1, 1), method="p2p").to_delayed().ravel()
        tasks = map(remote(_unpack, use, groups), range(count), delivered, strict=True)
        return compute(list(tasks), client)


def _slices(client: Client, partition_bytes: float) -> int:
    """In how many goes to send a partition, as the shuffle holds on to its last messages."""
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    limits = [worker["memory_limit"] or math.inf for worker in workers] or [math.inf]
    held = dask.config.get("distributed.p2p.comm.concurrency") * partition_bytes / len(limits)
    return max(math.ceil(held / (_MEMORY_SHARE * min(limits))), 1)


def _client() -> AbstractContextManager[Client]:
    """Dask's plain threads would keep all rows in memory, so they get a cluster in this process."""
    if (client := active_client()) is not None:
        return nullcontext(client)
    return Client(processes=False, set_as_default=False, **PRIVATE)


def _pack(cut: Function, count: int, number: int, slices: int, part: Part) -> Any:
    pyarrow.default_memory_pool().release_unused()  # it keeps three times what it last read
    while _unsent():
        time.sleep(0.01)
    start, end = (len(part.rows) * n // slices for n in (number, number + 1))
    return _parcels(count, cut(part.rows.take(slice(start, end))) if end > start else [])


def _unsent() -> bool:
    """Whether this worker has parcels to send. Dask would let a gigabyte of them pile up."""
    try:
        shuffles = get_worker().extensions["shuffle"].heartbeat()
    except RuntimeError:  # a shuffle began just now
        return True
    return any(each["comm"]["memory"] for each in shuffles.values())


def _parcels(count: int, pairs: Iterable[tuple[int, Labelled]]) -> Any:
    parcels = np.empty((1, count), object).view(_Parcels)
    for group, rows in pairs:
        parcels[0, group] = rows
    return parcels


def _unpack(use: Function, groups: list[Any], number: int, parcels: Any) -> Any:
    return use(groups[number], Labelled.joined([rows for rows in parcels.flat if rows is not None]))
