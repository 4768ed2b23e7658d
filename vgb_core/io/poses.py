"""Camera poses as other programs' files hold them, and those that we write into such files."""

from typing import NamedTuple

import numpy as np

from vgb_core.arrays import Array
from vgb_core.errors import InputError
from vgb_core.geometry.se3 import invert_poses
from vgb_core.geometry.so3 import normalize_quats
from vgb_core.graph import ViewGraph


class NamedPoses(NamedTuple):
    q_wc: Array  # (k, 4); NaN for a camera without a pose
    centers: Array  # (k, 3)
    ids: Array | None = None
    names: Array | None = None

    def placed(self, rows: Array, count: int) -> "NamedPoses":
        """`count` poses: these in the given rows, and NaN in the others. A row of -1 drops a pose."""
        q_wc, centers = np.full((count + 1, 4), np.nan), np.full((count + 1, 3), np.nan)
        q_wc[rows], centers[rows] = self.q_wc, self.centers
        return NamedPoses(q_wc[:-1], centers[:-1])


def world_to_camera(q_wc: Array, t_wc: Array) -> NamedPoses:
    """A zero quaternion gives NaN: no pose."""
    with np.errstate(all="ignore"):
        q_wc = normalize_quats(q_wc)
        return NamedPoses(q_wc, invert_poses(q_wc, t_wc)[1])


def estimated_poses(graph: ViewGraph) -> NamedPoses:
    """The graph's estimate of every camera, with zeros for the centres of a graph of rotations."""
    if "node_q_est" not in graph or np.isnan(graph["node_q_est"]).any():
        raise InputError("a trajectory or a COLMAP model needs every camera's pose; use `vgb solve`, or .npz or .g2o")
    centers = graph.arrays.get("node_center_est", np.zeros((graph.n_nodes, 3)))
    return NamedPoses(graph["node_q_est"], centers, graph.ids, graph.get("node_name"))
