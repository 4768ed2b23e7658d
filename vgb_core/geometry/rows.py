"""Whole arrays of vectors, one in each row."""

import numpy as np

from vgb_core.arrays import Array


def row_norms(rows: Array) -> Array:
    return np.sqrt(np.einsum("ek,ek->e", rows, rows))


def unit_rows(rows: Array) -> Array:
    """Zero stays zero: a pure rotation has no direction."""
    return rows / np.maximum(row_norms(rows), 1e-150)[:, None]
