"""The standard robust rotation averaging."""

import numpy as np

from baselines.rotation.fit import rotation_fit
from baselines.rotation.spanning_tree import spanning_tree
from baselines.solving.kernels import cauchy, huber
from baselines.solving.minimize import minimize
from baselines.solving.subgraph import Estimate, Subgraph
from vgb_core.arrays import Array

CAUCHY_WIDTH = np.radians(5.0)
MAX_STEPS = 30

_L1_WIDTH = 1e-3  # radians


def l1_irls(graph: Subgraph, weights: Array | float = 1.0) -> Estimate:
    """From `spanning_tree`, the least sum of residual angles, and then a Cauchy kernel of 5 degrees.

    Chatterjee and Govindu 2013. The first stage is convex, so it folds scenes whose wrong edges agree.
    """
    fit = rotation_fit(graph, spanning_tree(graph).q_wc)
    l1, redescending = huber(_L1_WIDTH), cauchy(CAUCHY_WIDTH)
    fit, _ = minimize(fit, lambda angles: weights * l1(angles), MAX_STEPS, tolerance=1e-4)
    fit, _ = minimize(fit, lambda angles: weights * redescending(angles), MAX_STEPS)
    return Estimate(fit.state)


def l1_irls_info(graph: Subgraph) -> Estimate:
    """`l1_irls` with each edge also weighed by `1 / sigma_rot^2`, or without sigmas by its matches."""
    return l1_irls(graph, graph.likely_sigmas("edge_sigma_rot") ** -2.0)
