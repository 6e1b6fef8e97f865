"""A kernel of low rank, rewritten as the dot product of explicit features."""

import numpy as np
from scipy import linalg

from margrave.kernels.operator import Operator
from margrave.kernels.points import Frame, Points
from margrave.kernels.rows import origin_at
from margrave.runtime.arrays import Indices
from margrave.runtime.blas import serial_blas

_SAMPLE = 2000


def low_rank_points(kernel: Operator, rows: Indices, memory: float) -> Points | None:
    """Points whose dot products are K[rows][:, rows], by a pivoted Cholesky factor of a sample.

    None if the sample shows no low rank, if K is indefinite, or if the points would not fit.
    """
    sample = rows[np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLE)).astype(np.intp)]
    if kernel.is_local and len(rows) > _SAMPLE and _decays_slowly(kernel, sample[::10]):
        return None
    block = kernel.block(sample, sample)
    with serial_blas():
        factor, pivots, rank, _ = linalg.lapack.dpstrf(
            block, tol=1e-13 * block.diagonal().max(), lower=1
        )
        order, lower = pivots - 1, np.tril(factor[:, :rank])
        missed = np.abs(block.diagonal()[order] - np.square(lower).sum(axis=1)).max()
        is_whole = len(sample) == len(rows) or 2 * rank < len(sample)
        if not (is_whole and missed < 1e-11 * block.max() and 0 < 16 * len(rows) * rank <= memory):
            return None
        columns = kernel.block(rows, sample[order[:rank]])
        features = linalg.solve_triangular(lower[:rank], columns.T, lower=True).T
    return Points(np.ascontiguousarray(features), Frame(origin_at(np.zeros(rank)), dense=True))


def _decays_slowly(kernel: Operator, few: Indices) -> bool:
    """Whether a small block's eigenvalues show that the sample's cannot reach zero in time."""
    with serial_blas():
        return bool(linalg.eigvalsh(kernel.block(few, few))[0] > 0.01)
