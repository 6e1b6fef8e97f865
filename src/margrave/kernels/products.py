"""Dot products and distances between a panel's rows and a tile's columns, into `panel.tile`."""

import numpy as np

from margrave.kernels.panel import Panel
from margrave.kernels.rows import Rows
from margrave.runtime.arrays import Indices
from margrave.runtime.jit import inlined
from margrave.runtime.simd import lane_count, load, load_part, multiply_add, splat, store

STRIP = 48  # features whose vectors stay in the first-level cache


@inlined
def dot_products(panel: Panel, rows: Rows, columns: Indices) -> None:
    if not rows.dense:
        _sparse_products(panel, rows, columns)
    elif panel.counts[0] == 1:
        _lone_products(panel, rows, columns)
    else:
        _dense_products(panel, rows, columns)


@inlined
def _dense_products(panel: Panel, rows: Rows, columns: Indices) -> None:
    """Each strip is summed from zero, which leaves far less rounding error than one long sum."""
    lanes, last, zero = lane_count(panel.tile), len(columns) - 1, splat(load_part(panel.tile, 0), 0)
    for first in range(0, rows.width, STRIP):
        for j in range(0, len(columns), 2):  # two columns share each load from the panel
            a = rows.starts[np.uintp(columns[np.uintp(j)])]
            b = rows.starts[np.uintp(columns[np.uintp(min(j + 1, last))])]
            for lane in range(0, lanes, lane_count(zero)):
                with_a = with_b = zero
                for k in range(first, min(first + STRIP, rows.width)):
                    vector = load_part(panel.values, (k + 1) * panel.values.shape[1] + lane)
                    with_a += vector * rows.values[np.uintp(a + k)]
                    with_b += vector * rows.values[np.uintp(b + k)]
                if first:
                    with_a += load_part(panel.tile, j * lanes + lane)
                    with_b += load_part(panel.tile, (j + 1) * lanes + lane)
                store(panel.tile, j * lanes + lane, with_a)
                store(panel.tile, (j + 1) * lanes + lane, with_b)


@inlined
def _lone_products(panel: Panel, rows: Rows, columns: Indices) -> None:
    """`_dense_products` for a panel of one row: the very same sums, without the empty lanes."""
    last, zero = len(columns) - 1, panel.values[0, 0]
    for j in range(0, len(columns), 4):
        a = rows.values[rows.starts[columns[j]] :]
        b = rows.values[rows.starts[columns[min(j + 1, last)]] :]
        c = rows.values[rows.starts[columns[min(j + 2, last)]] :]
        d = rows.values[rows.starts[columns[min(j + 3, last)]] :]
        sums = zero, zero, zero, zero
        for first in range(0, rows.width, STRIP):
            with_a = with_b = with_c = with_d = zero
            for k in range(np.uintp(first), np.uintp(min(first + STRIP, rows.width))):
                x = panel.values[1:][k, 0]
                with_a, with_b = multiply_add(x, a[k], with_a), multiply_add(x, b[k], with_b)
                with_c, with_d = multiply_add(x, c[k], with_c), multiply_add(x, d[k], with_d)
            sums = sums[0] + with_a, sums[1] + with_b, sums[2] + with_c, sums[3] + with_d
        for place, product in enumerate(sums):
            store(panel.tile, (j + place) * lane_count(panel.tile), splat(panel.tile, product))


@inlined
def _sparse_products(panel: Panel, rows: Rows, columns: Indices) -> None:
    lanes, stride = lane_count(panel.tile), panel.values.shape[1]
    for j in range(len(columns)):
        product = splat(panel.tile, 0)
        for entry in range(rows.starts[columns[j]], rows.starts[columns[j] + 1]):
            slot = panel.slots[np.uint32(rows.features[np.uintp(entry)])]
            product += load(panel.values, slot * stride) * rows.values[np.uintp(entry)]
        store(panel.tile, j * lanes, product)


@inlined
def squared_distances(panel: Panel, rows: Rows, columns: Indices) -> None:
    lanes, used = lane_count(panel.tile), panel.counts[1]
    for j in range(len(columns)):
        for slot in range(1, used + 1):
            panel.column[slot] = 0
        start, unshared = rows.starts[columns[j]], 0.0
        for entry in range(start, rows.starts[columns[j] + 1]):
            place = panel.slots[entry - start if rows.dense else rows.features[entry]]
            panel.column[place] = rows.values[entry]
            unshared += rows.values[entry] ** 2 if place == 0 else 0.0
        distance = splat(panel.tile, unshared)
        for slot in range(1, used + 1):
            difference = load(panel.values, slot * panel.values.shape[1]) - panel.column[slot]
            distance += difference * difference
        store(panel.tile, j * lanes, distance)
