"""Wrong edges from their residuals after a classical solver."""

import numpy as np

from baselines.rotation.fit import rotation_fit
from baselines.rotation.l1_irls import l1_irls
from baselines.solving.subgraph import Subgraph
from baselines.translation.directions import baselines_of, world_directions
from baselines.translation.lud import lud
from vgb_core import EdgeScores
from vgb_core.arrays import Array
from vgb_core.geometry.vectors import angle_between
from vgb_core.graph import DIRECTION_OUTLIER_DEG, ROTATION_OUTLIER_DEG


def rotation_residual(graph: Subgraph) -> EdgeScores:
    """Flags the rotations that are more than 5 degrees from those of `l1_irls`."""
    scores = score_angles(rotation_fit(graph, l1_irls(graph).q_wc).errors, ROTATION_OUTLIER_DEG)
    return EdgeScores(scores, scores, scores)


def direction_residual(graph: Subgraph) -> EdgeScores:
    """Flags the directions that are more than 10 degrees from those of `lud`, on the rotations of `l1_irls`."""
    q_wc, centers, *_ = lud(graph, l1_irls(graph).q_wc)
    assert centers is not None
    angles = angle_between(world_directions(graph, q_wc).T, baselines_of(graph, centers).T)
    scores = score_angles(angles, DIRECTION_OUTLIER_DEG)
    return EdgeScores(scores, scores, scores)


def score_angles(angles: Array, threshold_deg: Array | float) -> Array:
    """Scores that rise with the angles, given in radians, and pass 0.5 at the threshold."""
    return angles / (angles + np.radians(threshold_deg))
