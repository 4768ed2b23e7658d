"""Where to draw the cameras of a graph that has no truth."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order

from baselines.solution import solve
from vgb_core import Measurements, ViewGraph
from vgb_core.arrays import ARRAYS, Array
from vgb_core.geometry.connectivity import components
from vgb_core.geometry.so3 import quat_to_matrix

KEPT, REJECTED, UNSOLVED = "kept", "rejected", "unsolved"

_WHOLE_CAMERAS, _WHOLE_EDGES = 20_000, 1_000_000  # of a larger graph, which takes minutes, only a part is solved
_PART_CAMERAS, _PART_EDGES = 3000, 60_000


@dataclass(frozen=True, eq=False)
class Placement:
    """Its arrays are over the whole graph, with NaN outside the part that was solved."""

    centers: Array
    R_wc: Array
    classes: dict[str, Array]
    residuals_deg: Array
    unit: str
    notes: tuple[str, ...]


def solved_part(graph: ViewGraph, whole: bool) -> Placement:
    """The largest connected component: each other one has a gauge of its own, and so no place beside it."""
    inside = components(graph.n_nodes, graph["edge_i"], graph["edge_j"]) == 0
    notes = [] if inside.all() else ["the largest connected component"]
    if not whole and (inside.sum() > _WHOLE_CAMERAS or inside[graph["edge_i"]].sum() > _WHOLE_EDGES):
        inside, notes = _neighbourhood(graph, inside), ["thinned to one neighbourhood; --solve places all"]
    solved = inside[graph.edges].all(axis=1)
    edges = np.flatnonzero(solved)
    solution = solve(_restricted(graph, inside, edges))
    centers, R_wc = np.full((graph.n_nodes, 3), np.nan), np.full((graph.n_nodes, 3, 3), np.nan)
    R_wc[inside] = solution.poses.R_wc
    if solution.poses.centers is None:
        centers = -R_wc[:, 2]
        notes.append("rotations only: all face a sphere's centre")
    else:
        centers[inside] = solution.poses.centers
    residuals = np.full((graph.n_edges, 2), np.nan)
    residuals[edges] = np.column_stack([solution.rotation_deg, solution.direction_deg])
    classes = {KEPT: edges[~solution.rejected], REJECTED: edges[solution.rejected], UNSOLVED: np.flatnonzero(~solved)}
    unit = "file units" if solution.kind == "poses" else "arbitrary units"
    present = {name: members for name, members in classes.items() if len(members)}
    return Placement(centers, R_wc, present, residuals, unit, ("placed by our solver", *notes))


def levelling(graph: ViewGraph, centers: Array, R_wc: Array) -> Array:
    """The rotation that lays cameras flat, with their longest extent along x.

    Up is on the side of +z of the poses that the file came with or, without any, of the images' tops.
    """
    tops = quat_to_matrix(graph["node_q_est"])[:, :, 2] if "node_q_est" in graph else np.array([0, -1, -0.3])
    upwards = np.nansum(R_wc * tops[..., None], axis=(0, 1))
    offsets = centers[np.isfinite(centers).all(axis=1)] - np.nanmedian(centers, axis=0)
    distances = np.linalg.norm(offsets, axis=1)
    near = offsets[distances <= np.percentile(distances, 90)]
    up, _, along = np.linalg.eigh(near.T @ near).eigenvectors.T
    up = up if up @ upwards >= 0 else -up
    return np.array([along, np.cross(up, along), up])


def _neighbourhood(graph: ViewGraph, inside: Array) -> Array:
    """The cameras that the fewest edges part from the first of `inside`, and so connected."""
    rank = np.full(graph.n_nodes, graph.n_nodes)
    links = coo_array((np.ones(graph.n_edges), tuple(graph.edges.T)), (graph.n_nodes, graph.n_nodes))
    order = breadth_first_order(links, inside.argmax(), directed=False, return_predecessors=False)[:_PART_CAMERAS]
    rank[order] = np.arange(len(order))
    n_edges = np.bincount(rank[graph.edges].max(axis=1), minlength=len(order))[: len(order)].cumsum()
    return rank < max(int(np.searchsorted(n_edges, _PART_EDGES)), 2)


def _restricted(graph: ViewGraph, inside: Array, edges: Array) -> Measurements:
    rows = {"n": inside, "m": edges}
    seen = graph.measurements(metric=True)
    arrays = {name: values[rows[ARRAYS[name].rows]] for name, values in seen.arrays.items()}
    number = np.cumsum(inside) - 1
    return Measurements(arrays | {end: number[arrays[end]] for end in ("edge_i", "edge_j")}, int(inside.sum()))
