"""The checked, connected piece of a graph that a solver gets, and the loop that joins the pieces' results."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from baselines.solving.blocks import Pattern
from baselines.solving.minimize import median
from vgb_core import EdgeScores, InputError, Measurements, Poses
from vgb_core.arrays import Array
from vgb_core.geometry.connectivity import components
from vgb_core.geometry.rows import row_norms, unit_rows
from vgb_core.geometry.so3 import matrix_to_quat, normalize_quats, quat_to_matrix
from vgb_core.geometry.triangles import Triangles, edge_triangles
from vgb_core.results import LABELS

_INFO_AXES = {"edge_sigma_trans": slice(0, 3), "edge_sigma_rot": slice(3, 6)}
_USUAL_SIGMA = 0.01
_TRIANGLES = 8  # on each edge


class Estimate(NamedTuple):
    """What a solver returns for one subgraph."""

    q_wc: Array  # (n, 4)
    centers: Array | None = None
    determined: Array | None = None
    iterations: int | None = None


@dataclass(frozen=True, eq=False)
class Subgraph(Pattern):
    """Some cameras, numbered afresh in their old order, and edges among them. `graph["edge_..."]` gives its rows."""

    measurements: Measurements
    cameras: Array  # (n,) rows of the whole graph's `node_*` arrays
    rows: Array  # (m,) rows of its `edge_*` arrays
    scores: EdgeScores | None = None  # the caller's prior, for the whole graph

    def __contains__(self, name: str) -> bool:
        return name in self.measurements

    def __getitem__(self, name: str) -> Array:
        values = self.measurements[name].take(self.rows, axis=0).astype(float, copy=False)
        wrong = np.isnan(values) if "sigma" in name else ~np.isfinite(values)  # an infinite sigma has a meaning
        if wrong.any():
            raise InputError(f"{name} is NaN or infinite at edge {self.rows[np.argwhere(wrong)[0, 0]]}")
        return values

    @property
    def m(self) -> int:
        return len(self.rows)

    @cached_property
    def q_ij(self) -> Array:
        q_ij = self["edge_q_meas"]
        if not (lengths := row_norms(q_ij)).all():
            raise InputError(f"edge_q_meas is zero, and so no rotation, at edge {self.rows[lengths.argmin()]}")
        return normalize_quats(q_ij)

    @cached_property
    def tdir(self) -> Array:
        """Unit directions in frame j; zero for an edge without a baseline."""
        metric_only = "edge_tdir_meas" not in self and "edge_t_meas" in self
        return unit_rows(self["edge_t_meas" if metric_only else "edge_tdir_meas"])

    @cached_property
    def matches(self) -> Array:
        """Match counts of at least 1; all 1 where the graph has none."""
        return np.maximum(self["edge_n_matches"], 1.0) if "edge_n_matches" in self else np.ones(self.m)

    @cached_property
    def features(self) -> Array:
        """The geometric mean of the two images' feature counts; all 1 where the graph has none."""
        if "node_n_visible" not in self:
            return np.ones(self.m)
        roots = np.sqrt(np.maximum(self.measurements["node_n_visible"][self.cameras], 1.0))
        return roots[self.i] * roots[self.j]

    @cached_property
    def turn(self) -> Array:
        """The squared sine of half the measured angle between the optical axes."""
        return self.q_ij[:, 0] ** 2 + self.q_ij[:, 1] ** 2

    @cached_property
    def triangles(self) -> Triangles:
        return edge_triangles(self.n, self.i, self.j, self.q_ij, _TRIANGLES)

    def sigmas(self, name: str) -> Array:
        """Reported sigmas, kept within a factor of 1,000 of their median. Those of 0 say nothing, and become it."""
        return _tamed(self[name])

    def likely_sigmas(self, name: str) -> Array:
        """Sigmas up to a common factor: from `edge_info`, or as reported, or else from the match counts."""
        if "edge_info" in self and name in _INFO_AXES:
            information = np.einsum("ekk->ek", self["edge_info"])[:, _INFO_AXES[name]].mean(axis=1)
            return _tamed(np.maximum(information, 1e-200) ** -0.5)
        return self.sigmas(name) if name in self else _USUAL_SIGMA * np.sqrt(median(self.matches) / self.matches)

    def plausibility(self, field: str) -> Array:
        """1, less the caller's prior score that the edge is wrong in this respect."""
        return np.ones(self.m) if self.scores is None else 1.0 - getattr(self.scores, field)[self.rows]

    def unflagged(self, field: str) -> Array | None:
        """The edges to fit the noise to, if the caller's prior leaves enough: wrong ones may be the great majority."""
        right = self.plausibility(field) > 0.5
        return right if self.scores is not None and right.sum() >= self.n else None

    def part(self, cameras: Array, edges: Array) -> "Subgraph":
        """The given cameras, in rising order, with the given edges among them."""
        i, j = (np.searchsorted(cameras, end[edges]).astype(np.int32) for end in (self.i, self.j))
        return Subgraph(len(cameras), i, j, self.measurements, self.cameras[cameras], self.rows[edges], self.scores)


def solve_poses(
    measurements: Measurements,
    solver: Callable[..., Estimate],
    *,
    with_centers: bool,
    rotations: Poses | Array | None = None,
    scores: EdgeScores | None = None,
    start: Poses | None = None,
) -> Poses:
    """`solver(graph[, q_wc][, start=...])` on each component. A camera without an edge stays at the origin or start."""
    whole = whole_graph(measurements, scores)
    q_wc, centers = np.tile([0.0, 0.0, 0.0, 1.0], (whole.n, 1)), np.zeros((whole.n, 3))
    if start is not None:
        q_wc = _checked_rotations(start, whole.n, "start")
        centers = _checked(start.centers, (whole.n, 3), "start.centers") if with_centers else centers
    if rotations is not None:
        q_wc = _checked_rotations(rotations, whole.n, "rotations")
    component = components(whole.n, whole.i, whole.j)
    determined, results = np.zeros(whole.n, bool), []
    for graph in _split(whole, component):
        arguments = [] if rotations is None else [q_wc[graph.cameras]]
        options = {} if start is None else {"start": Estimate(q_wc[graph.cameras], centers[graph.cameras])}
        results.append(result := solver(graph, *arguments, **options))
        for joined, part in zip((q_wc, centers, determined), result[:3], strict=True):
            if part is not None:
                joined[graph.cameras] = part
    return Poses(
        quat_to_matrix(q_wc),
        centers if with_centers else None,
        component if start is None else start.component,
        determined=None if results[0].determined is None else determined,
        iterations=None if results[0].iterations is None else max(result.iterations or 0 for result in results),
    )


def score_edges(
    measurements: Measurements,
    detector: Callable[..., EdgeScores],
    scores: EdgeScores | None = None,
    start: Poses | None = None,
) -> EdgeScores:
    """`detector(graph[, start=...])` on each component. An edge from a camera to itself is never flagged."""
    whole = whole_graph(measurements, scores)
    if start is not None:
        q_wc = _checked_rotations(start, whole.n, "start")
        centers = None if start.centers is None else _checked(start.centers, (whole.n, 3), "start.centers")
    joined = EdgeScores(*np.zeros((3, measurements.n_edges)))
    for graph in _split(whole, components(whole.n, whole.i, whole.j)):
        if start is None:
            part = detector(graph)
        else:
            part = detector(
                graph, start=Estimate(q_wc[graph.cameras], None if centers is None else centers[graph.cameras])
            )
        for field in LABELS:
            getattr(joined, field)[graph.rows] = getattr(part, field)
    return joined


def _tamed(sigmas: Array) -> Array:
    usable = (sigmas > 0) & (sigmas < 1e50)
    usual = median(sigmas[usable]) if usable.any() else _USUAL_SIGMA
    return np.clip(np.where(sigmas > 0, sigmas, usual), usual / 1e3, usual * 1e3)


def whole_graph(measurements: Measurements, scores: EdgeScores | None = None) -> Subgraph:
    if not isinstance(measurements, Measurements):
        raise InputError(f"solvers take graph.measurements(), not a {type(measurements).__name__}")
    i, j, n = measurements["edge_i"], measurements["edge_j"], measurements.n_nodes
    rows = np.flatnonzero(i != j)
    if not len(rows):
        raise InputError("the graph is empty: no edge joins two cameras")
    if scores is not None:
        if not isinstance(scores, EdgeScores):
            raise InputError(f"scores must be EdgeScores, not a {type(scores).__name__}")
        columns = [_checked(getattr(scores, field), i.shape, f"scores.{field}") for field in LABELS]
        if np.min(columns) < 0 or np.max(columns) > 1:
            raise InputError("scores must lie between 0 and 1")
        scores = EdgeScores(*columns)
    return Subgraph(n, i[rows], j[rows], measurements, np.arange(n), rows, scores)


def _split(whole: Subgraph, component: Array) -> Iterator[Subgraph]:
    """The components that have edges, which are the first ones."""
    if not component.any():
        yield whole
        return
    cameras, edges = (
        np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
        for labels in (component, component[whole.i])
    )
    yield from map(whole.part, cameras, edges)


def _checked(values: Array | None, shape: tuple[int, ...], name: str) -> Array:
    if values is None or np.shape(values) != shape:
        raise InputError(f"{name} must have shape {shape}, not {None if values is None else np.shape(values)}")
    array = np.asarray(values).astype(float)
    if not np.isfinite(array).all():
        raise InputError(f"{name} is NaN or infinite in row {np.argwhere(~np.isfinite(array))[0, 0]}")
    return array


def _checked_rotations(rotations: Poses | Array, n: int, name: str) -> Array:
    R_wc = _checked(rotations.R_wc if isinstance(rotations, Poses) else rotations, (n, 3, 3), name)
    q_wc = matrix_to_quat(R_wc)
    distance = np.abs(quat_to_matrix(q_wc) - R_wc).max(axis=(1, 2))
    if distance.max() > 1e-2:
        raise InputError(f"{name} holds a matrix that is not a rotation, for camera {distance.argmax()}")
    return q_wc
