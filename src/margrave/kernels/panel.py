"""A *panel*: one vector's worth of rows, transposed, so that each feature is one vector.

Columns stream past it, and each of their non-zero entries costs one vector multiply-add. That
serves dense and sparse data alike, and as every row keeps to its own lane, its result never depends
on the rows beside it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from margrave.kernels.rows import Rows
from margrave.runtime.arrays import Floats, Indices, ranges
from margrave.runtime.jit import inlined
from margrave.runtime.memory import aligned
from margrave.runtime.simd import LANE_BYTES, splat, store

TILE = 16  # columns taken at a time: a multiple of four
_SKEW = 64  # bytes between slots, or one lane of them all would crowd into a few cache sets


class Side(NamedTuple):
    """The points along one side of a kernel matrix, in the precision to compute in."""

    rows: Rows
    squares: Floats
    longest: int  # the most entries in any row

    def take(self, chosen: Indices) -> Side:
        """A compact copy of some of the points."""
        rows = self.rows
        counts = rows.starts[chosen + 1] - rows.starts[chosen]
        entries = ranges(rows.starts[chosen], counts)
        features = rows.features if rows.dense else rows.features[entries]
        starts = np.concatenate([[0], np.cumsum(counts)])
        some = Rows(rows.values[entries], starts, features, rows.width, rows.dense)
        return Side(some, self.squares[chosen], self.longest)


class Panel(NamedTuple):
    values: Floats  # a vector per slot; slot 0 is zero, and stands for every absent feature
    slots: NDArray[np.int32]  # the slot of each feature
    owners: NDArray[np.int32]  # the feature in each slot
    counts: Indices  # of the lanes and of the slots in use
    squares: Floats
    tile: Floats
    column: Floats  # one column's entries, by slot


def new_panel(side: Side) -> Panel:
    """Working memory for one thread."""
    dtype, width = side.rows.values.dtype, side.rows.width
    lanes = LANE_BYTES // dtype.itemsize
    slots = 1 + min(width, lanes * side.longest)
    vectors = aligned(TILE + 1, lanes, dtype.type)
    return Panel(
        aligned(slots, lanes + _SKEW // dtype.itemsize, dtype.type),
        np.zeros(width, np.int32),
        np.empty(slots, np.int32),
        np.zeros(2, np.intp),
        vectors[0],
        vectors[1:],
        np.empty(slots, dtype),
    )


@inlined
def pack(side: Side, chosen: Indices, panel: Panel) -> None:
    """Transpose the chosen rows into the panel. Spare lanes hold the origin."""
    rows, stride, zero = side.rows, panel.values.shape[1], splat(panel.tile, 0)
    store(panel.squares, 0, zero)
    store(panel.values, 0, zero)
    for slot in range(1, panel.counts[1] + 1):
        panel.slots[panel.owners[slot]] = 0
    used = 0
    for feature in range(rows.width if rows.dense else 0):
        used += 1
        panel.slots[feature], panel.owners[used] = used, feature
        store(panel.values, used * stride, zero)
    for lane in range(len(chosen)):
        start, end = rows.starts[chosen[lane]], rows.starts[chosen[lane] + 1]
        panel.squares[lane] = side.squares[chosen[lane]]
        if rows.dense:
            for feature in range(rows.width):
                panel.values[np.uintp(feature + 1), lane] = rows.values[np.uintp(start + feature)]
            continue
        for entry in range(start, end):
            name, value = np.uint32(rows.features[np.uintp(entry)]), rows.values[np.uintp(entry)]
            if panel.slots[name] == 0:
                used += 1
                panel.slots[name], panel.owners[used] = used, name
                store(panel.values, used * stride, zero)
            panel.values[np.uint32(panel.slots[name]), lane] = value
    panel.counts[0], panel.counts[1] = len(chosen), used
