"""The default outlier detection."""

import numpy as np

from baselines.outliers.residuals import score_angles
from baselines.rotation.robust import robust as robust_rotations
from baselines.rotation.robust import rotation_noise
from baselines.solving.kernels import Noise
from baselines.solving.subgraph import Subgraph
from baselines.translation.robust import fit_directions
from vgb_core import EdgeScores
from vgb_core.arrays import Array
from vgb_core.graph import DIRECTION_OUTLIER_DEG, ROTATION_OUTLIER_DEG

_LEAST_REACH = 5.0  # medians; an estimate has errors of its own, on top of the noise
_LEAST_OUTLIER = 1e-4  # radians


def robust(graph: Subgraph) -> EdgeScores:
    """From the residuals under the robust rotations and centres. Without directions, `direction` is 0.

    `outlier` also flags a residual that is small in degrees but far beyond the edge's noise, as in a periodic corridor.
    """
    q_wc = robust_rotations(graph).q_wc
    angles, noise = rotation_noise(graph, q_wc)
    rotation, outlier = score_angles(angles, ROTATION_OUTLIER_DEG), _score_noise(angles, noise, ROTATION_OUTLIER_DEG)
    if "edge_tdir_meas" not in graph and "edge_t_meas" not in graph:
        return EdgeScores(rotation, np.zeros(graph.m), outlier)
    known, fit = fit_directions(graph, q_wc)
    angles = 2.0 * np.arcsin(np.minimum(fit.errors[0] / 2.0, 1.0)) * known.directions.any(axis=1)
    outlier = np.maximum(outlier, _score_noise(angles, known.noise(fit.errors), DIRECTION_OUTLIER_DEG))
    return EdgeScores(rotation, score_angles(angles, DIRECTION_OUTLIER_DEG), outlier)


def _score_noise(angles: Array, noise: Noise, threshold_deg: float) -> Array:
    """Passes 0.5 where the noise no longer explains the angle, or at twice the threshold whatever the noise."""
    reach = np.degrees(np.maximum(max(noise.reach, _LEAST_REACH) * noise.typical, _LEAST_OUTLIER))
    return score_angles(angles, np.minimum(reach, 2.0 * threshold_deg))
