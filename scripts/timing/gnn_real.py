"""The GNN filter beside `robust` on the real graphs with reference poses in `$VGB_REAL_DATA/graphs`.

F1 is of the wrong rotations. `Others` pools the graphs but Ellis Island, without the edges that are 3 to 8 degrees off,
where the reference's own error decides the label. Errors are median / mean, in degrees and in percent of the diagonal.
"""

import os
from pathlib import Path

import numpy as np

import baselines
from baselines.evaluation.metrics import outlier_metrics
from baselines.evaluation.truth import edge_errors_deg
from timing.harness import print_header, print_row
from timing.real import _errors
from vgb_core import read_graph
from vgb_core.arrays import Array
from vgb_core.graph import ROTATION_OUTLIER_DEG
from vgb_torch import load_filter


def run() -> None:
    if "VGB_REAL_DATA" not in os.environ:
        print("Skipped: VGB_REAL_DATA does not name a folder of real data.")
        return
    gnn, pooled = load_filter(), []
    print_header("graph", "F1: gnn", "robust", "rotation: robust+gnn", "robust", "position: robust+gnn", "robust")
    for path in sorted(Path(os.environ["VGB_REAL_DATA"]).glob("graphs/*.npz")):
        graph = read_graph(path)
        m = graph.measurements()
        scores, degrees = gnn(m), edge_errors_deg(graph)[:, 0]
        edges = np.array([degrees, scores.rotation, baselines.detect_outliers(m).rotation])
        if path.stem != "ellis":
            pooled.append(edges[:, (degrees < 3) | (degrees > 8)])
        rotations, positions = [], []
        for prior in (scores, None):
            poses = baselines.average_rotations(m, scores=prior)
            rotations.append(_errors(graph, "rotation", poses))
            if "edge_tdir_meas" in m:
                positions.append(_errors(graph, "translation", baselines.average_translations(m, poses, scores=prior)))
        print_row(path.stem, *_f1(edges[:, ~np.isnan(degrees)]), *rotations, *(positions or ["", ""]))
    print_row("others", *_f1(np.hstack(pooled)), *[""] * 4)


def _f1(edges: Array) -> list[float]:
    return [outlier_metrics(scores, edges[0] > ROTATION_OUTLIER_DEG)["f1"] for scores in edges[1:]]
