"""A graph's `.g2o` file against its arrays."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyarrow import csv

from vgb_core.arrays import Array
from vgb_core.geometry.connectivity import components
from vgb_core.geometry.quaternions import conjugate, multiply, vector_part
from vgb_core.geometry.se3 import invert, relative_pose
from vgb_core.geometry.vectors import norm, sub
from vgb_core.graph import ViewGraph
from vgb_gen.dataset.validate.arrays import columns, differs, where

_VERTEX, _EDGE = "VERTEX_SE3:QUAT", "EDGE_SE3:QUAT"
_DIAGONAL = (0, 6, 11, 15, 18, 20)  # among the 21 entries of the upper triangle
_TOLERANCE = 1e-7  # nine digits are written
_INFORMATION_TOLERANCE = 1e-5  # the sigmas have 32 bits


def g2o_problems(graph: ViewGraph, content: bytes) -> Iterator[str]:
    first = content.find(b"\n") + 1 if content.startswith(b"#") else 0  # `vgf` writes one comment line
    middle = start if (start := content.find(_EDGE.encode(), first)) >= 0 else len(content)
    try:
        vertices = _numbers(memoryview(content)[first:middle], _VERTEX, 8)
        edges = _numbers(memoryview(content)[middle:], _EDGE, 30)
    except ValueError as error:
        yield f"is not {_VERTEX} lines followed by {_EDGE} lines ({str(error)[:100]})"
        return
    if (len(vertices[0]), len(edges[0])) != (graph.n_nodes, graph.n_edges):
        yield f"has {len(vertices[0])} vertices and {len(edges[0])} edges, not {graph.n_nodes} and {graph.n_edges}"
        return
    yield from where("the vertex number", vertices[0] != np.arange(graph.n_nodes), "is out of order")
    yield from differs("the edge's ends", np.stack(edges[:2], axis=1), graph.edges.T, 0, "edge_i and edge_j")
    q_ji, t_ji = invert(columns(graph["edge_q_meas"]), columns(graph["edge_t_meas"]))
    yield from where(
        "the translation", ~(norm(sub(edges[2:5], t_ji)) <= _TOLERANCE * (1 + norm(t_ji))), "differs from edge_t_meas"
    )
    yield from where("the rotation", ~_same_rotation(edges[5:9], q_ji), "differs from edge_q_meas")
    yield from _information_problems(graph, edges[9:])
    yield from _vertex_problems(graph, np.stack(vertices[1:], axis=1))


def _numbers(text: memoryview, tag: str, count: int) -> list[Array]:
    """The columns after the tag."""
    names = list(map(str, range(count + 1)))
    table = csv.read_csv(
        pa.py_buffer(text),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=2**26),
        csv.ParseOptions(delimiter=" ", quote_char=False),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.float64()) | {"0": pa.string()}, null_values=[]),
    ).combine_chunks()
    if table["0"].unique().to_pylist() != [tag]:
        raise ValueError(f"another record is among those of {tag}")
    return [np.from_dlpack(table[name].chunk(0)) for name in names[1:]]


def _same_rotation(stored: list[Array] | Array, expected: tuple[Array, ...]) -> Array:
    turn = multiply(stored, conjugate(expected))
    return (norm(vector_part(turn)) <= _TOLERANCE) & (np.abs(np.abs(turn[3]) - 1) <= _TOLERANCE)


def _information_problems(graph: ViewGraph, entries: list[Array]) -> Iterator[str]:
    for name, places in (("edge_sigma_trans", _DIAGONAL[:3]), ("edge_sigma_rot", _DIAGONAL[3:])):
        ratio = np.array([entries[k] for k in places]) * graph[name].astype(float) ** 2
        yield from differs("the information", ratio.T, 1, _INFORMATION_TOLERANCE, name)
    off_diagonal = np.any([entry != 0 for k, entry in enumerate(entries) if k not in _DIAGONAL], axis=0)
    yield from where("the information", off_diagonal, "is not 0 off its diagonal")


def _vertex_problems(graph: ViewGraph, poses: Array) -> Iterator[str]:
    """The edges that the vertices satisfy exactly must span the graph. Which tree they are is left to the writer."""
    i, j = graph["edge_i"], graph["edge_j"]
    a, b = columns(poses, i), columns(poses, j)
    q_ij, t_ij = relative_pose(conjugate(a[3:]), a[:3], conjugate(b[3:]), b[:3])
    slack = _TOLERANCE * (1 + norm(a[:3]) + norm(b[:3]))
    exact = _same_rotation(columns(graph["edge_q_meas"]), q_ij) & (norm(sub(t_ij, graph["edge_t_meas"].T)) <= slack)
    loose = components(graph.n_nodes, i[exact], j[exact]) > 0
    yield from where("the vertex pose", loose, "is not chained from the measurements")
