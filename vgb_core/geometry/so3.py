"""Whole arrays of rotations: (m, 4) quaternions and (m, 3, 3) matrices."""

import numpy as np

from vgb_core.arrays import Array
from vgb_core.geometry.quaternions import canonical, conjugate, matrix_rows, multiply, rotation_angle


def normalize_quats(q_xyzw: Array) -> Array:
    """Unit length and w >= 0."""
    return np.stack(canonical(q_xyzw.T), axis=-1)


def invert_quats(q_xyzw: Array) -> Array:
    return q_xyzw * [-1, -1, -1, 1]


def quat_to_matrix(q_xyzw: Array) -> Array:
    """The quaternions need not have unit length: files often hold few digits."""
    entries = [entry for row in matrix_rows(canonical(q_xyzw.T)) for entry in row]
    return np.stack(entries, axis=-1).reshape(*q_xyzw.shape[:-1], 3, 3)


def matrix_to_quat(R: Array) -> Array:
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = R.transpose(1, 2, 0)
    # This is 4 q q^T. Every row is a multiple of q, and the one with the largest diagonal entry loses no digits.
    outer = np.array(
        [
            [1 + xx - yy - zz, xy + yx, xz + zx, zy - yz],
            [xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx],
            [xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy],
            [zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz],
        ]
    )
    return normalize_quats(outer[outer.diagonal().argmax(axis=1), :, np.arange(len(R))])


def rotation_error_deg(a_xyzw: Array, b_xyzw: Array) -> Array:
    """The angle of the rotation between each a and b."""
    return np.degrees(rotation_angle(multiply(a_xyzw.T, conjugate(b_xyzw.T))))
