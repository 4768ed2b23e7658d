"""The triangles on each edge, and how far the measured rotations round each are from closing."""

import math
from typing import NamedTuple

import numpy as np

from vgb_core.arrays import Array
from vgb_core.compiled import inline, kernel, map_blocks
from vgb_core.geometry.connectivity import adjacency
from vgb_core.geometry.quaternions import Quat, conjugate, multiply, quat_at, vector_part
from vgb_core.geometry.so3 import normalize_quats
from vgb_core.geometry.vectors import norm


class Triangles(NamedTuple):
    """Edge e lies on the first `count[e]` triangles of its row."""

    count: Array  # (m,)
    legs: Array  # (m, limit, 2) the other two edges: the one at camera i, then the one at camera j; else -1
    closure: Array  # (m, limit) the angle, in radians, of the rotation once round; else NaN


def edge_triangles(n_nodes: int, edge_i: Array, edge_j: Array, q_xyzw: Array, limit: int = 30) -> Triangles:
    """Up to `limit` triangles on each edge.

    Where an edge has more, the choice follows an order of the cameras that comes from the measured angles, so it
    does not depend on gauge, numbering, edge order or which way an edge is stored.
    """
    q_xyzw, m = normalize_quats(q_xyzw), len(edge_i)
    nearness = q_xyzw[:, 3]
    strength = np.bincount(edge_i, nearness, n_nodes) + np.bincount(edge_j, nearness, n_nodes)
    start, neighbour, edge = adjacency(n_nodes, edge_i, edge_j, np.argsort(-nearness))
    neighbour, edge = _sort_lists(start, neighbour, edge, np.argsort(-strength))
    found = Triangles(np.zeros(m, np.int32), np.full((m, limit, 2), -1, np.int32), np.full((m, limit), np.nan, "f4"))
    map_blocks(lambda lo, hi: _close(lo, hi, start, neighbour, edge, edge_i, q_xyzw, *found), n_nodes, 4096)
    return found


@kernel
def _sort_lists(start: Array, neighbour: Array, edge: Array, cameras: Array) -> tuple[Array, Array]:
    """The same adjacency, with the neighbours in each list in the order of `cameras`."""
    cursor, sorted_neighbour, sorted_edge = start.copy(), neighbour.copy(), edge.copy()
    for camera in cameras:
        for k in range(start[camera], start[camera + 1]):
            slot = cursor[neighbour[k]]
            sorted_neighbour[slot], sorted_edge[slot] = camera, edge[k]
            cursor[neighbour[k]] += 1
    return sorted_neighbour, sorted_edge


@inline
def _leaving(q_xyzw: Array, edge_i: Array, edge: int, camera: int) -> Quat:
    """The edge's rotation, taken from `camera` to its other end."""
    x, y, z, w = quat_at(q_xyzw, edge)
    return x, y, z, w if edge_i[edge] == camera else -w


@kernel
def _close(
    lo: int,
    hi: int,
    start: Array,
    neighbour: Array,
    edge: Array,
    edge_i: Array,
    q_xyzw: Array,
    count: Array,
    legs: Array,
    closure: Array,
) -> None:
    """Each edge is handled at its end `a` with more neighbours, by a walk along the list of its other end `b`."""
    slot_of = np.full(len(start), -1, np.int32)  # where a camera first stands in the list of a
    for a in range(lo, hi):
        begin, end = start[a], start[a + 1]
        for k in range(end - 1, begin - 1, -1):
            slot_of[neighbour[k]] = k
        slot_of[a] = -1
        for k in range(begin, end):
            b, ab = neighbour[k], edge[k]
            if (start[b + 1] - start[b], b) >= (end - begin, a):
                continue
            q_ab, side, found = _leaving(q_xyzw, edge_i, ab, a), int(edge_i[ab] != a), 0
            for step in range(start[b], start[b + 1]):
                c, bc = neighbour[step], edge[step]
                slot = slot_of[c]
                while begin <= slot < end and neighbour[slot] == c != b and found < closure.shape[1]:
                    q_ac = multiply(_leaving(q_xyzw, edge_i, bc, b), q_ab)
                    loop = multiply(conjugate(_leaving(q_xyzw, edge_i, edge[slot], a)), q_ac)
                    closure[ab, found] = 2.0 * math.asin(min(1.0, norm(vector_part(loop))))
                    legs[ab, found, side], legs[ab, found, 1 - side] = edge[slot], bc
                    found, slot = found + 1, slot + 1
                if found == closure.shape[1]:
                    break
            count[ab] = found
