"""Wrong edges from triangles alone."""

import numpy as np

from baselines.outliers.residuals import score_angles
from baselines.solving.subgraph import Subgraph
from vgb_core import EdgeScores
from vgb_core.geometry.triangles import edge_triangles
from vgb_core.graph import ROTATION_OUTLIER_DEG


def cycle_consistency(graph: Subgraph) -> EdgeScores:
    """Flags an edge if none of its triangles (30 at most) closes within 5 degrees, and keeps those without one.

    Zach et al. 2010. Wrong edges that agree with each other pass.
    """
    triangles = edge_triangles(graph.n, graph.i, graph.j, graph.q_ij, limit=30)
    scores = score_angles(np.nan_to_num(np.fmin.reduce(triangles.closure, axis=1)), ROTATION_OUTLIER_DEG)
    return EdgeScores(scores, scores, scores)
