"""The few triangles along which a model passes messages to each edge."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from vgb_core.arrays import Array
from vgb_core.compiled import kernel, map_blocks
from vgb_core.geometry.connectivity import Adjacency, adjacency
from vgb_core.geometry.quaternions import conjugate, multiply, quat_at, rotate, vector_part
from vgb_core.geometry.triangles import inverse_if
from vgb_core.geometry.vectors import cross, dot, scale, vec_at
from vgb_torch.consistency import LOOSE, ROUNDING, Edges, log_angle, squared_direction_error, within

TRIANGLE_FEATURES = {
    "present": "1 if the row has this triangle; if not, its features are zero and its legs are the row itself",
    "rot_error": "log of the rotation's angle once round",
    "rot_closes": "1 if that is well below 5 degrees, falling to 0",
    "rot_sigmas": "log of that angle in sigmas",
    "dir_error": "log of the angle from the edge's direction to the nearest that the legs allow",
    "dir_closes": "1 if that is well below 5 degrees, falling to 0",
    "dir_sigmas": "log of that angle in sigmas",
    "length": "log of the edge's length over that of the first leg, by the law of sines",
}

_PER_ROW = 3
_NEIGHBOURS = 16  # of each camera, the strongest, which are tried as third cameras


class StrongTriangles(NamedTuple):
    """For the m edges as stored, and then for the same reversed."""

    legs: Array  # (2m, 3, 2) the row from the source to the third camera, and the row from there to the target
    features: Array  # (2m, 3, T)
    shared: Array  # (2m,) the share of the source's strongest neighbours that are the target's too


def strongest_triangles(n_nodes: int, edges: Edges, support: Array) -> StrongTriangles:
    """Each row's triangles through its source's neighbours of most `support`.

    Such a neighbour stands close to the source, so its edge to the target is a second opinion on the same pose.
    """
    rows = 2 * len(edges.i)
    order = np.argsort(edges.q[:, 3] / 64 + np.round(np.log(support) * 16) / 16)[::-1]  # ties go to the lesser angle
    lists = adjacency(n_nodes, edges.i, edges.j, order[edges.i[order] != edges.j[order]])
    legs = np.arange(rows, dtype=np.int32).repeat(2 * _PER_ROW).reshape(rows, _PER_ROW, 2)
    features, shared = np.zeros((rows, _PER_ROW, len(TRIANGLE_FEATURES)), np.float32), np.zeros(rows, np.float32)
    map_blocks(lambda lo, hi: _choose(lo, hi, lists, edges.i, legs, shared), n_nodes, 4096)
    map_blocks(lambda lo, hi: _describe(lo, hi, edges, legs, features), rows, 100_000)
    return StrongTriangles(legs, features, shared)


@kernel
def _choose(lo: int, hi: int, lists: Adjacency, edge_i: Array, legs: Array, shared: Array) -> None:
    start, neighbour, edge = lists
    m, slot_of = len(edge_i), np.full(len(start), -1)  # where a camera first stands in the target's list
    for target in range(lo, hi):
        begin, end = start[target], start[target + 1]
        for slot in range(end - 1, begin - 1, -1):
            slot_of[neighbour[slot]] = slot
        for slot in range(begin, end):
            source, found, tried = neighbour[slot], 0, 0
            row = edge[slot] + m * (edge_i[edge[slot]] != source)
            for k in range(start[source], min(start[source] + _NEIGHBOURS, start[source + 1])):
                third = neighbour[k]
                common = (third != target) & (slot_of[third] >= begin)
                if found < _PER_ROW and common:
                    near, far = edge[k], edge[slot_of[third]]
                    legs[row, found, 0] = near + m * (edge_i[near] != source)
                    legs[row, found, 1] = far + m * (edge_i[far] != third)
                found, tried = found + common, tried + (third != target)
            shared[row] = found / max(tried, 1)


@partial(kernel, fastmath=True)
def _describe(lo: int, hi: int, edges: Edges, legs: Array, features: Array) -> None:
    _, _, q, tdir, sigma_rot, sigma_dir, _ = edges
    m = len(q)
    for row in range(lo, hi):
        e = row - m * (row >= m)
        q_ij = inverse_if(quat_at(q, e), row >= m)
        from_i, from_j = vec_at(tdir, e + m * (row < m)), scale(vec_at(tdir, row), -1.0)
        for t in range(_PER_ROW):
            near, far = legs[row, t, 0], legs[row, t, 1]
            if near == row:
                break
            a, b = near - m * (near >= m), far - m * (far >= m)
            q_ik, q_jk = inverse_if(quat_at(q, a), near >= m), inverse_if(quat_at(q, b), far < m)
            loop = vector_part(multiply(conjugate(q_ik), multiply(q_jk, q_ij)))
            error, variance = 4.0 * dot(loop, loop), sigma_rot[e] ** 2 + sigma_rot[a] ** 2 + sigma_rot[b] ** 2
            features[row, t, 0], features[row, t, 2] = 1.0, within(error, LOOSE)
            features[row, t, 1] = log_angle(math.sqrt(error))
            if variance > 0:
                features[row, t, 3] = math.log((error + ROUNDING) / (variance + ROUNDING) + 0.25) / 4

            k_to_i, k_to_j = vec_at(tdir, near), vec_at(tdir, b + m * (far < m))
            if min(dot(from_j, from_j), dot(k_to_i, k_to_i), dot(k_to_j, k_to_j)) > 0:
                by_j = rotate(q_jk, from_j)
                error = squared_direction_error(rotate(q_ik, from_i), by_j, k_to_i, k_to_j)
                variance += sigma_dir[e] ** 2 + sigma_dir[a] ** 2 + sigma_dir[b] ** 2
                features[row, t, 4], features[row, t, 5] = log_angle(math.sqrt(error)), within(error, LOOSE)
                if variance > 0:
                    features[row, t, 6] = math.log((error + ROUNDING) / (variance + ROUNDING) + 0.25) / 4
                at_k, at_j = cross(k_to_i, k_to_j), cross(by_j, k_to_j)
                features[row, t, 7] = math.log((dot(at_k, at_k) + 1e-3) / (dot(at_j, at_j) + 1e-3)) / 4
