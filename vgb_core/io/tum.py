"""TUM trajectories: lines of `timestamp x y z qx qy qz qw`, camera to world. A camera's id is its timestamp."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from vgb_core.errors import InputError
from vgb_core.geometry.so3 import invert_quats, normalize_quats
from vgb_core.graph import ViewGraph
from vgb_core.io.atomic import write_bytes
from vgb_core.io.poses import NamedPoses, estimated_poses
from vgb_core.io.text import join_lines, number_text, read_lines

TUM_WORDS = 8


def ids_are_timestamps(graph: ViewGraph) -> bool:
    """Readers take a timestamp as a float, in which larger ids would run together."""
    return bool(np.abs(graph.ids).max() <= 2**53)


def write_tum(graph: ViewGraph, path: Path) -> None:
    q_wc, centers, *_ = estimated_poses(graph)
    order = np.argsort(graph.ids, kind="stable")
    stamps = graph.ids[order] if ids_are_timestamps(graph) else np.arange(graph.n_nodes)
    columns = np.column_stack([centers, invert_quats(q_wc)])[order].T
    write_bytes(path, join_lines(pa.array(stamps), *map(number_text, columns)))


def read_tum(path: Path) -> NamedPoses:
    blocks = []
    for lines in read_lines(path):
        lines.check_counts("a pose of a TUM trajectory", TUM_WORDS)
        blocks.append(lines.floats())
        lines.refuse(np.abs(blocks[-1][:, 4:]).max(axis=1) < 1e-6, "the quaternion is zero, and so no rotation")
    if not blocks:
        raise InputError("it has no poses")
    rows = np.concatenate(blocks)
    stamps = rows[:, 0]
    ids = stamps.astype(np.int64) if np.all((stamps == np.rint(stamps)) & (np.abs(stamps) <= 2**53)) else None
    return NamedPoses(normalize_quats(invert_quats(rows[:, 4:])), rows[:, 1:4], ids)
