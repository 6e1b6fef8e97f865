"""The few dense factorisations that the methods need."""

from contextlib import suppress

import numpy as np
from scipy import linalg
from scipy.linalg.blas import dtrsv
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from margrave.runtime.arrays import Floats
from margrave.runtime.job import time_left

_LANCZOS_ORDER = 120  # above this, iterating beats a dense solver
_DEPENDENT = 1e-12  # a column with less than this share of its square left over is redundant


def cholesky(gram: Floats, ridge: float) -> Floats:
    """The lower triangular R with R Rᵀ = gram + ridge · I.

    A ridge too small to outweigh the rounding errors in `gram` is raised until it does.
    """
    time_left()
    shifted, diagonal = gram.copy(), np.abs(gram.diagonal())
    for share in [0, *np.logspace(-15, 0, 16)]:
        np.fill_diagonal(shifted, diagonal * (1 + share) + ridge)
        try:
            return np.linalg.cholesky(shifted)
        except np.linalg.LinAlgError:
            continue
    return np.diag(np.sqrt(diagonal + ridge))


def solve(R: Floats, rows: Floats) -> Floats:
    """(R Rᵀ)⁻¹ applied to a vector, or to each row of a matrix."""
    return linalg.cho_solve((R.T, False), rows.T, check_finite=False).T


def inverse(R: Floats) -> Floats:
    """R⁻¹"""
    return linalg.lapack.dtrtri(R.T)[0].T


def least_eigenpair(matrix: Floats) -> tuple[float, Floats]:
    """The algebraically least eigenvalue of a symmetric matrix, and its unit eigenvector."""
    time_left()
    values, vectors = linalg.eigh(matrix, subset_by_index=(0, 0), check_finite=False)
    return values[0], vectors[:, 0]


def greatest_eigenvector(H: Floats, R: Floats) -> Floats:
    """The z with the greatest μ in H z = μ R Rᵀ z, for a semidefinite H."""
    if len(H) > _LANCZOS_ORDER:

        def times(v: Floats) -> Floats:
            time_left()
            return dtrsv(R.T, H @ dtrsv(R.T, v), trans=1)

        start = np.random.default_rng(0).normal(size=len(H))
        with suppress(ArpackError):  # it gives up where the greatest eigenvalues crowd together
            operator = LinearOperator(H.shape, times, dtype=float)
            found = eigsh(operator, 1, which="LA", v0=start, ncv=12, maxiter=30, tol=1e-11)
            return dtrsv(R.T, found[1][:, 0])
    T = inverse(R)
    return least_eigenpair(-T @ H @ T.T)[1] @ T


def span(gram: Floats) -> Floats:
    """Orthonormal columns that span the rows behind `gram`, whatever the features' scales."""
    scale = np.sqrt(gram.diagonal().clip(0))
    scale[scale == 0] = 1
    factor, pivots, rank, _ = linalg.lapack.dpstrf(gram / np.outer(scale, scale), _DEPENDENT)
    if rank == len(gram):
        return np.eye(rank)
    columns = np.triu(factor[:rank]).T[np.argsort(pivots)]
    return np.linalg.qr(columns * scale[:, None])[0]


def per_unit_normal(planes: Floats, lengths: Floats | None = None) -> Floats:
    """The planes scaled so that |f(x)| is a distance. One with no normal lies far from all."""
    if lengths is None:
        lengths = np.linalg.norm(planes[:, :-1], axis=1)
    floor = 1e-100 * np.abs(planes[:, -1]) + np.finfo(float).tiny
    return planes / np.maximum(lengths, floor)[:, None]
