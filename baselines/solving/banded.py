"""Cholesky factorisation of a block matrix whose reordered band is narrow."""

from functools import cache

import numpy as np
from scipy.linalg.lapack import dpbtrf, dpbtrs
from threadpoolctl import ThreadpoolController

from baselines.solving.blocks import BlockMatrix
from vgb_core.arrays import Array
from vgb_core.compiled import kernel

_thread_pools = cache(ThreadpoolController)


class BandedCholesky:
    """The matrix must be positive semidefinite. Where rounding says otherwise, its diagonal is raised a little."""

    def __init__(self, matrix: BlockMatrix) -> None:
        pattern = matrix.pattern
        self.rank = pattern.rank
        for raised in (0.0, 1e-10, 1e-7, 1e-4, 1.0):
            band = _lower_band(self.rank, pattern.i, pattern.j, matrix.diagonal, matrix.coupling, pattern.bandwidth)
            band[:, 0] *= 1.0 + raised
            with _thread_pools().limit(limits=1, user_api="blas"):  # its panels are too small to share out
                self.factor, failed = dpbtrf(band.T, lower=True, overwrite_ab=True)
            if not failed:
                return
        raise np.linalg.LinAlgError("the normal equations are not positive semidefinite")

    def __call__(self, rhs: Array) -> Array:
        """The solution for (n, b, columns)."""
        ordered = np.empty_like(rhs)
        ordered[self.rank] = rhs
        solution, _ = dpbtrs(self.factor, ordered.reshape(-1, rhs.shape[2]), lower=True)
        return np.ascontiguousarray(solution).reshape(rhs.shape)[self.rank]


@kernel
def _lower_band(rank: Array, i: Array, j: Array, diagonal: Array, coupling: Array, bandwidth: int) -> Array:
    """Entry (row, column) goes to `band[column, row - column]`."""
    n, b, _ = diagonal.shape
    band = np.zeros((n * b, bandwidth * b))
    for c in range(n):
        for column in range(b):
            for row in range(column, b):
                band[rank[c] * b + column, row - column] = diagonal[c, row, column]
    for e in range(len(i)):
        first, second = rank[i[e]] * b, rank[j[e]] * b
        for p in range(b):
            for q in range(b):
                band[min(first + p, second + q), abs(first + p - second - q)] -= coupling[e, p, q]
    return band
