"""An estimate beside the truth, in the gauge in which the benchmark scores it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from baselines.evaluation.alignment import rigidly_aligned, similarly_aligned, world_turn
from baselines.evaluation.predictions import checked_centers, checked_rotations
from baselines.evaluation.truth import scored_groups
from vgb_core import MissingArrayError, Poses, ViewGraph
from vgb_core.arrays import Array
from vgb_core.geometry.so3 import matrix_to_quat, quat_to_matrix
from vgb_viz.drawing import add_legend, draw_scene, marker_size, open_view, scene_dots
from vgb_viz.galleries import graph_name
from vgb_viz.scene import Scene, sample_of, scene_of
from vgb_viz.style import count_of, log_axis, new_figure, styled

ERROR_SCALE = ScalarMappable(
    LogNorm(0.1, 100, clip=True), ListedColormap(colormaps["plasma"](np.linspace(0, 0.82, 24)))
)

TRUE_PLACE = "#b4b4b4"


@dataclass(frozen=True, eq=False)
class Comparison:
    """In the frame of the scene. A camera that is missing or cannot be scored has NaN."""

    centers: Array | None  # None after rotation averaging
    forward: Array | None  # None after translation averaging
    errors: Array

    @property
    def quantity(self) -> str:
        return "rotation error, degrees" if self.centers is None else "position error, % of the diagonal"


def compare(scene: Scene, q_wc: Array | None, centers: Array | None, *, free_scale: bool) -> Comparison:
    """The errors are those of the centres, if there are any."""
    graph, forward, errors = scene.graph, None, np.full(scene.graph.n_nodes, np.nan)
    if q_wc is not None:
        forward = np.full((graph.n_nodes, 3), np.nan)
        for group in _posed_groups(graph, "node_q_wc", q_wc, 2):
            turn, errors[group] = world_turn(q_wc[group], graph["node_q_wc"][group])
            aligned = quat_to_matrix(q_wc[group]) @ quat_to_matrix(turn[None])
            in_true_camera = np.einsum("nij,nj->ni", graph.R_wc[group], aligned[:, 2])
            forward[group] = np.einsum("nij,ni->nj", scene.R_wc[group], in_true_camera)
    if centers is None:
        return Comparison(None, forward, errors)
    align: Callable[[Array, Array], Array] = similarly_aligned if free_scale else rigidly_aligned
    moved = np.full((graph.n_nodes, 3), np.nan)
    for group in _posed_groups(graph, "node_center", centers, 2 + free_scale):
        moved[group] = align(centers[group], scene.centers[group])
    diagonal = np.linalg.norm(np.nanmax(graph.centers, axis=0) - np.nanmin(graph.centers, axis=0))
    return Comparison(moved, forward, 100 * np.linalg.norm(moved - scene.centers, axis=1) / diagonal)


def solver_result(graph: ViewGraph, poses: Poses, title: str | None = None, *, free_scale: bool = True) -> Figure:
    """The truth, the estimate and each camera's error. For a pose graph's metric result, pass `free_scale=False`."""
    if "node_q_wc" not in graph or (poses.centers is not None and "node_center" not in graph):
        raise MissingArrayError(f"true poses are needed to compare a result with, and {graph!r} has none")
    scene = scene_of(graph)
    with np.errstate(invalid="ignore"):
        q_wc = matrix_to_quat(checked_rotations(poses, graph.n_nodes))
    centers = None if poses.centers is None else checked_centers(poses, graph.n_nodes)
    return comparison_figure(scene, compare(scene, q_wc, centers, free_scale=free_scale), title or graph_name(graph))


@styled
def comparison_figure(scene: Scene, comparison: Comparison, title: str) -> Figure:
    figure = new_figure(12, 4.9, title)
    left, middle, right = figure.subplots(1, 3, width_ratios=[1, 1, 0.55])
    sample, rim = sample_of(scene, 3000, 3000, 3000), 0.12 if comparison.centers is None else 0.05
    draw_scene(open_view(left, scene, perspective=True, shape=0.8, notes=sample.notes, rim=rim), scene, sample)
    left.set_title("The truth")

    shown = sample.cameras[np.isfinite(comparison.errors[sample.cameras])]
    errors = np.clip(comparison.errors[shown], 1e-6, 1e6)
    colours, size = ERROR_SCALE.to_rgba(errors), marker_size(len(sample.cameras)) + 0.8
    missing = len(sample.cameras) - len(shown)
    notes = [f"{count_of(missing, 'camera')} without an estimate"] * bool(missing)
    view = open_view(middle, scene, perspective=True, shape=0.8, notes=notes, rim=rim)
    view.dots(scene.centers[sample.cameras], TRUE_PLACE, size, layer=2.5)
    centers = (scene.centers if comparison.centers is None else comparison.centers)[shown]
    if comparison.centers is None and comparison.forward is not None:
        view.lines(view.whiskers(centers, scene.forward[shown], 0.16), TRUE_PLACE, 0.7)
        view.lines(view.whiskers(centers, comparison.forward[shown], 0.16), colours, 1.1)
        middle.set_title("Estimated viewing directions, at the true centres")
    else:
        view.lines(np.stack([scene.centers[shown], centers], axis=1), colours, 0.6, 0.45)
        middle.set_title("The estimate, each camera tied to its true place")
    middle.scatter(*view.project(centers).T, size**2, colours, linewidths=0, zorder=4)

    right.scatter(shown, errors, size**2, colours, linewidths=0)
    log_axis(right.yaxis, errors.min(initial=0.1) / 1.5, errors.max(initial=10) * 1.5)
    right.set(title="Errors, and their colours", xlabel="camera", ylabel=comparison.quantity)
    right.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    add_legend(figure, sample.classes, scene_dots([scene]) | {"true poses": TRUE_PLACE})
    return figure


def _posed_groups(graph: ViewGraph, reference: str, estimate: Array, fewest: int) -> list[Array]:
    posed = (group[np.isfinite(estimate[group]).all(axis=1)] for group in scored_groups(graph, reference, fewest))
    return [group for group in posed if len(group) >= fewest]
