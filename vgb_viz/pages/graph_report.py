"""The figures and the page of one graph file."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from baselines.solution import solve as solve_graph
from vgb_core import read_graph
from vgb_core.errors import naming
from vgb_core.geometry.connectivity import degrees
from vgb_core.geometry.so3 import matrix_to_quat
from vgb_core.io.g2o.dialect import Dialect
from vgb_core.progress import working
from vgb_viz.pages.output import Output, open_output
from vgb_viz.pages.render import render_page
from vgb_viz.pages.views import SETTINGS, Packer, Views
from vgb_viz.scenes.comparison import compare, comparison_figure
from vgb_viz.scenes.scene import SOUND, Scene, scene_of
from vgb_viz.scenes.sheets import sheet

_SUSPECTS = 15


def visualize_graph(
    file: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    reference: str | PathLike[str] | None = None,
    dialect: Dialect = "gtsam",
    solve: bool = False,
    pdf: bool = False,
) -> Output:
    """Do what `vgb visualize FILE` does. The arguments are its options."""
    file = Path(file).absolute()
    graph = read_graph(file, reference=reference, dialect=dialect)
    compared = solve and "node_q_wc" in graph
    names = ["sheet", "solver_result"] if compared else ["sheet"]
    with naming(file), working(f"placing {graph.n_nodes:,} cameras"):
        scene = scene_of(graph, whole=solve)
        solution = solve_graph(graph.measurements(metric=True)) if compared else None
    output = open_output(Path(out) if out else None, Path(f"{file.stem}-figures"), names, pdf)
    output.add("sheet", sheet(scene, file.name))
    views, packer, result = Views(), Packer(scene, 12_000, 6000), None
    if solution:
        poses = solution.poses
        comparison = compare(scene, matrix_to_quat(poses.R_wc), poses.centers, free_scale=solution.kind != "poses")
        output.add("solver_result", comparison_figure(scene, comparison, f"Our solver on {file.name}"))
        result = views.pack(packer.poses(comparison))
    views.add("", views.pack(packer.graph()), result)
    page = render_page(
        "graph.html.jinja",
        title=file.name,
        images=output.images,
        wrong="wrong" if scene.has_truth else "rejected",
        notes=graph.meta.get("notes", ()),
        suspects=_suspects(scene),
        viewer={"settings": SETTINGS, "packs": views.packs, "views": views.views},
    )
    output.write_page(page)
    return output


def _suspects(scene: Scene) -> list[dict[str, Any]]:
    """The cameras with the most edges that are wrong."""
    graph = scene.graph
    unsound = np.concatenate([np.empty(0, int), *(edges for name, edges in scene.classes.items() if name not in SOUND)])
    wrong, every = (degrees(graph.n_nodes, *edges.T) for edges in (graph.edges[unsound], graph.edges))
    cameras = np.argsort(-wrong, kind="stable")[:_SUSPECTS]
    cameras = cameras[wrong[cameras] > 0]
    names = scene.camera_names(cameras)
    return [{"name": name, "edges": every[k], "wrong": wrong[k]} for name, k in zip(names, cameras, strict=True)]
