"""One view graph as PyTorch Geometric `Data`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from baselines.evaluation.truth import edge_labels
from vgb_core import EdgeScores, InputError, Measurements, ViewGraph
from vgb_core.arrays import ARRAYS, Array, Role, names_with_role
from vgb_core.errors import unknown_name
from vgb_core.geometry.se3 import invert_poses
from vgb_core.geometry.so3 import normalize_quats
from vgb_core.io.arrow import row_to_graph
from vgb_torch.features import SOLUTION_COLUMNS, checked_edges, compute_features
from vgb_torch.residuals import solution_features

_LABEL_ARRAYS = ("edge_err_rot_deg", "edge_err_dir_deg", "edge_is_outlier")
_CONJUGATE = np.array([-1, -1, -1, 1], np.int8)
_ROTATION_OF = {"edge_t_meas": "edge_q_meas", "edge_t_true": "edge_q_true", "edge_tdir_true": "edge_q_true"}
_OTHER_END = {"edge_overlap_i": "edge_overlap_j", "edge_overlap_j": "edge_overlap_i"}
_NOT_EXTRAS = ("edge_i", "edge_j", "edge_q_meas", "edge_tdir_meas", "edge_info", "node_name")

EXTRAS = ("graph_id", *(name for name, spec in ARRAYS.items() if spec.rows in "nm" and name not in _NOT_EXTRAS))


class ViewGraphData(Data):
    """`Data` that survives batching: PyG would offset `node_seq_index`, for its name, and not `triangle_legs`."""

    def __inc__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if key == "triangle_legs":
            return self.num_edges
        return 0 if key in ARRAYS else super().__inc__(key, value, *args, **kwargs)


def to_data(graph: Any, *, extras: str | Sequence[str] = (), solve: bool = False) -> ViewGraphData:
    """A `ViewGraph`, `Measurements` or `datasets` row of any format, with n cameras and m edges, as `Data`.

    Each edge is there twice: m rows as stored, which `edge_stored` marks, and then the same m reversed.

    - `x` (n, F) and `edge_attr` (2m, G): `NODE_FEATURES` and `EDGE_FEATURES`, from the measurements alone.
    - `edge_index` (2, 2m): source and target.
    - `triangle_legs` (2m, 3, 2) and `triangle_attr` (2m, 3, T): each row's triangles through its source's strongest
      neighbours. The legs are the rows from the source to the third camera, and from there to the target.
    - `edge_q_meas` (2m, 4) and `edge_tdir_meas` (2m, 3): the pose from source to target; zero for no direction.
    - `y` (2m, 3): the `LABELS` of the stored edge, in both its rows; NaN where the graph has no such truth.

    `extras` adds `graph_id`, or other arrays of cameras or edges, by name. Most of those are truth.
    `solve` runs the robust solvers to fill the `SOLUTION_COLUMNS` of `edge_attr`, which are zero otherwise.
    """
    extras = checked_extras(extras)
    if isinstance(graph, Measurements):
        graph = ViewGraph(graph.arrays, n_nodes=graph.n_nodes)
    elif not isinstance(graph, ViewGraph):
        graph = row_to_graph(graph, needed_arrays(extras))
    measurements = graph.measurements()
    edges = checked_edges(measurements)
    arrays = {
        **compute_features(measurements, edges),
        "edge_index": np.array([[edges.i, edges.j], [edges.j, edges.i]], np.int64).reshape(2, -1),
        "edge_stored": np.repeat([True, False], graph.n_edges),
        "edge_q_meas": np.concatenate([edges.q, edges.q * _CONJUGATE], dtype=np.float32),
        "edge_tdir_meas": edges.tdir.astype(np.float32),
        "y": np.tile(edge_labels(graph), (2, 1)),
    } | {name: _extra(graph, name) for name in extras if name in ARRAYS}
    data = ViewGraphData(**{name: torch.from_numpy(array) for name, array in arrays.items()})
    if "graph_id" in extras:
        data.graph_id = graph.meta.get("graph_id", "")
    if solve:
        add_solution(data, measurements)
    return data


def add_solution(data: Data, measurements: Measurements, scores: EdgeScores | None = None) -> None:
    """Fill the `SOLUTION_COLUMNS` of one graph's `Data`, from the robust solvers with these scores as their prior."""
    columns = torch.from_numpy(solution_features(measurements, checked_edges(measurements), scores))
    data.edge_attr.unflatten(0, (2, -1))[..., SOLUTION_COLUMNS] = columns


def checked_extras(extras: str | Sequence[str]) -> tuple[str, ...]:
    names = (extras,) if isinstance(extras, str) else tuple(extras)
    for name in names:
        if name not in EXTRAS:
            raise InputError(unknown_name("extra", name, EXTRAS))
    return names


def needed_arrays(extras: Sequence[str]) -> set[str]:
    """What `to_data` reads of a graph. Every array of cameras is there, as any may be the one that counts them."""
    partners = ((_ROTATION_OF | _OTHER_END).get(name, name) for name in extras)
    cameras = (name for name, spec in ARRAYS.items() if spec.rows == "n")
    return {*names_with_role(Role.IN), *_LABEL_ARRAYS, *cameras, *extras, *partners}


def _extra(graph: ViewGraph, name: str) -> Array:
    values = graph[name]
    if ARRAYS[name].rows == "n":
        return values.copy()
    if name in _ROTATION_OF:
        reverse = invert_poses(normalize_quats(graph[_ROTATION_OF[name]]), values)[1]
    elif name == "edge_q_true":
        reverse = values * _CONJUGATE
    else:
        reverse = graph[_OTHER_END.get(name, name)]
    return np.concatenate([values, reverse])
