"""Where to draw the cameras of a graph that has no truth."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order

from baselines.solution import solve
from vgb_core import Measurements, ViewGraph
from vgb_core.arrays import ARRAYS, Array
from vgb_core.geometry.connectivity import components

KEPT, REJECTED = "kept", "rejected"

_WHOLE_CAMERAS, _WHOLE_EDGES = 20_000, 1_000_000  # of a larger graph, which takes minutes, only a part is solved
_PART_CAMERAS, _PART_EDGES = 3000, 60_000


@dataclass(frozen=True, eq=False)
class Placement:
    """Its arrays are over the whole graph, with NaN outside the part that was solved."""

    centers: Array
    R_wc: Array
    classes: dict[str, Array]
    residuals_deg: Array
    note: str


def solved_part(graph: ViewGraph, whole: bool) -> Placement:
    """The largest connected component: each other one has a gauge of its own, and so no place beside it."""
    inside = components(graph.n_nodes, graph["edge_i"], graph["edge_j"]) == 0
    note = "placed by our solver" + "; the largest connected component" * (not inside.all())
    if not whole and (inside.sum() > _WHOLE_CAMERAS or inside[graph["edge_i"]].sum() > _WHOLE_EDGES):
        inside, note = _neighbourhood(graph, inside), "placed by our solver; one neighbourhood: --solve places all"
    edges = np.flatnonzero(inside[graph.edges].all(axis=1))
    solution = solve(_restricted(graph, inside, edges))
    centers, R_wc = np.full((graph.n_nodes, 3), np.nan), np.full((graph.n_nodes, 3, 3), np.nan)
    R_wc[inside] = solution.poses.R_wc
    if solution.poses.centers is None:
        centers, note = -R_wc[:, 2], f"{note}; rotations only: the cameras face a sphere's centre"
    else:
        centers[inside] = solution.poses.centers
    residuals = np.full((graph.n_edges, 2), np.nan)
    residuals[edges] = np.column_stack([solution.rotation_deg, solution.direction_deg])
    flagged = solution.rejected
    classes = {name: of for name, of in {KEPT: edges[~flagged], REJECTED: edges[flagged]}.items() if len(of)}
    return Placement(centers, R_wc, classes, residuals, note)


def levelling(centers: Array, camera_up: Array) -> Array:
    """The rotation that lays cameras flat, with their longest extent along x, and their tops not downwards."""
    offsets = centers - np.median(centers, axis=0)
    distances = np.linalg.norm(offsets, axis=1)
    near = offsets[distances <= np.percentile(distances, 90)]
    up, _, along = np.linalg.eigh(near.T @ near).eigenvectors.T
    up = up if up @ camera_up >= 0 else -up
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
