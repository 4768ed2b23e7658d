"""Writing `VERTEX_SE3:QUAT` and `EDGE_SE3:QUAT` records. There is no comment line: SE-Sync refuses one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vgb_core.arrays import Array
from vgb_core.errors import InputError, unknown_name
from vgb_core.geometry.connectivity import spanning_forest
from vgb_core.geometry.se3 import chain_poses, invert_poses
from vgb_core.geometry.so3 import normalize_quats
from vgb_core.graph import ViewGraph
from vgb_core.io.atomic import atomic_path

Dialect = Literal["gtsam", "g2o"]

# GTSAM and SE-Sync weigh the angle of a rotation error. g2o itself weighs half of it.
_ANGLE_FACTOR = {"gtsam": 1.0, "g2o": 2.0}
_DIGITS = 9
_POWERS_OF_TEN = np.array([float(10**k) for k in range(23)])  # those that a float holds exactly
_BLOCK = 50_000  # records turned into text at a time


def write_g2o(graph: ViewGraph, path: Path, dialect: Dialect = "gtsam") -> None:
    with atomic_path(path) as partial, partial.open("wb") as stream:
        stream.writelines(g2o_text(graph, dialect))


def g2o_text(graph: ViewGraph, dialect: Dialect = "gtsam") -> Iterator[pa.Buffer]:
    """The file, in blocks. Its vertices are chained along the tree with most matches, and never the truth.

    Without metric translations the unit directions stand in for them, and without those zeros.
    """
    if dialect not in _ANGLE_FACTOR:
        raise InputError(unknown_name("g2o dialect", dialect, _ANGLE_FACTOR))
    i, j, q_ij = graph["edge_i"], graph["edge_j"], normalize_quats(graph["edge_q_meas"])
    t_ij = graph.arrays.get("edge_t_meas", graph.arrays.get("edge_tdir_meas", np.zeros((graph.n_edges, 3))))
    ids = graph.arrays.get("node_id", np.arange(graph.n_nodes))
    forest = spanning_forest(graph.n_nodes, i, j, graph.get("edge_n_matches"))
    yield _records("VERTEX_SE3:QUAT", pa.array(ids), *_inverse_pose(*chain_poses(forest, i, j, q_ij, t_ij)))
    for start in range(0, graph.n_edges, _BLOCK):
        rows = slice(start, start + _BLOCK)
        ends = pa.array(ids[i[rows]]), pa.array(ids[j[rows]])
        information = _information(graph, rows, _ANGLE_FACTOR[dialect])
        yield _records("EDGE_SE3:QUAT", *ends, *_inverse_pose(q_ij[rows], t_ij[rows]), *information)


def _inverse_pose(q_xyzw: Array, t: Array) -> list[pa.Array]:
    q_inverse, t_inverse = invert_poses(q_xyzw, t)
    return [_text(column) for column in (*t_inverse.T, *q_inverse.T)]


def _information(graph: ViewGraph, rows: slice, angle_factor: float) -> list[pa.Array | str]:
    """The upper triangle of the 6 x 6 matrix, translation first."""
    if "edge_info" in graph:
        factor = np.repeat([1.0, angle_factor], 3)
        information = graph["edge_info"][rows] * np.outer(factor, factor)
        return [_text(information[:, row, column]) for row, column in zip(*np.triu_indices(6), strict=True)]
    trans, rot = (
        _text((factor / np.maximum(graph[name][rows], 1e-12, dtype=float)) ** 2) if name in graph else f"{factor**2:g}"
        for name, factor in (("edge_sigma_trans", 1.0), ("edge_sigma_rot", angle_factor))
    )
    return [trans, "0 0 0 0 0", trans, "0 0 0 0", trans, "0 0 0", rot, "0 0", rot, "0", rot]


def _text(values: Array) -> pa.Array:
    """Arrow prints the shortest text that reads back the same, so rounding first gives nine digits."""
    whole_digits = np.floor(np.log10(np.abs(values), where=np.abs(values) > 0, out=np.zeros(len(values)))) + 1
    power = _POWERS_OF_TEN[np.clip(_DIGITS - whole_digits, 0, len(_POWERS_OF_TEN) - 1).astype(int)]
    return pa.array(np.rint(values * power) / power + 0.0).cast(pa.string())


def _records(tag: str, *fields: pa.Array | str) -> pa.Buffer:
    words = [field if isinstance(field, str) else field.cast(pa.string()) for field in fields]
    lines = pc.binary_join_element_wise(pc.binary_join_element_wise(tag, *words, " "), "\n", "")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()
