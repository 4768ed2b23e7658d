"""Rigid motions x -> R x + t as (quaternion, translation) pairs, in kernels and on (4, m) and (3, m) arrays."""

import numpy as np

from vgb_core.arrays import Array
from vgb_core.compiled import inline, kernel
from vgb_core.geometry.connectivity import Forest
from vgb_core.geometry.quaternions import Quat, canonical, conjugate, multiply, put_quat, quat_at, rotate
from vgb_core.geometry.vectors import Vec, add, put_vec, scale, sub, vec_at


@inline
def compose(q_a: Quat, t_a: Vec, q_b: Quat, t_b: Vec) -> tuple[Quat, Vec]:
    """The motion b, then a."""
    return multiply(q_a, q_b), add(rotate(q_a, t_b), t_a)


@inline
def invert(q: Quat, t: Vec) -> tuple[Quat, Vec]:
    """For a world-to-camera pose, the translation of the inverse is the camera's centre."""
    return conjugate(q), scale(rotate(conjugate(q), t), -1.0)


@inline
def relative_pose(q_i: Quat, center_i: Vec, q_j: Quat, center_j: Vec) -> tuple[Quat, Vec]:
    """The motion from camera i to camera j. From centres, since far from the origin translations lose digits."""
    return canonical(multiply(q_j, conjugate(q_i))), rotate(q_j, sub(center_i, center_j))


def invert_poses(q_xyzw: Array, t: Array) -> tuple[Array, Array]:
    """The inverses of (m, 4) rotations and (m, 3) translations."""
    q_inverse, t_inverse = invert(q_xyzw.T, t.T)
    return np.stack(q_inverse, axis=-1), np.stack(t_inverse, axis=-1)


def chain_poses(forest: Forest, edge_i: Array, edge_j: Array, q_ij: Array, t_ij: Array) -> tuple[Array, Array]:
    """World-to-camera (q, t) from multiplying relative poses along a forest, each root at the identity."""
    q_wc, t_wc = np.tile([0.0, 0.0, 0.0, 1.0], (len(forest.order), 1)), np.zeros((len(forest.order), 3))
    _chain(forest.order, forest.parent_edge, edge_i, edge_j, q_ij, t_ij, q_wc, t_wc)
    return q_wc, t_wc


@kernel
def _chain(
    order: Array, parent_edge: Array, edge_i: Array, edge_j: Array, q_ij: Array, t_ij: Array, q_wc: Array, t_wc: Array
) -> None:
    for camera in order:
        edge = parent_edge[camera]
        if edge < 0:
            continue
        parent, q, t = edge_i[edge], canonical(quat_at(q_ij, edge)), vec_at(t_ij, edge)
        if parent == camera:
            parent = edge_j[edge]
            q, t = invert(q, t)
        q, t = compose(q, t, quat_at(q_wc, parent), vec_at(t_wc, parent))
        put_quat(q_wc, camera, canonical(q))
        put_vec(t_wc, camera, t)
