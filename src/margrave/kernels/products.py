"""Dot products and distances between a panel's rows and a tile's columns, into `panel.tile`."""

from __future__ import annotations

import numpy as np

from margrave.kernels.panel import Panel
from margrave.kernels.rows import Rows
from margrave.runtime.arrays import Indices
from margrave.runtime.jit import inlined
from margrave.runtime.simd import lane_count, load, multiply_add, splat, store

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
    lanes, last, zero = lane_count(panel.tile), len(columns) - 1, splat(panel.tile, 0)
    for first in range(0, rows.width, STRIP):
        for j in range(0, len(columns), 2):  # two columns share each load from the panel
            a = rows.values[rows.starts[columns[j]] + first :]
            b = rows.values[rows.starts[columns[min(j + 1, last)]] + first :]
            with_a = with_b = zero
            for k in range(min(STRIP, rows.width - first)):
                vector = load(panel.values, (first + k + 1) * panel.values.shape[1])
                with_a += vector * a[k]
                with_b += vector * b[k]
            if first:
                with_a += load(panel.tile, j * lanes)
                with_b += load(panel.tile, (j + 1) * lanes)
            store(panel.tile, j * lanes, with_a)
            store(panel.tile, (j + 1) * lanes, with_b)


@inlined
def _lone_products(panel: Panel, rows: Rows, columns: Indices) -> None:
    """`_dense_products` for a panel of one row: the very same sums, without the empty lanes."""
    zero, strips = panel.values[0, 0], (rows.width - 1) // STRIP + 1
    for j in range(len(columns)):
        column, total = rows.values[rows.starts[columns[j]] :], zero
        for strip in range(strips):  # these do not wait for each other
            partial = zero
            for k in range(strip * STRIP, min((strip + 1) * STRIP, rows.width)):
                partial = multiply_add(
                    panel.values[np.uintp(k + 1), 0], column[np.uintp(k)], partial
                )
            total += partial
        store(panel.tile, j * lane_count(panel.tile), splat(panel.tile, total))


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
