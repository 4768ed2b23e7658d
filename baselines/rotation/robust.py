"""The default rotation averaging."""

import numpy as np

from baselines.rotation.fit import rotation_fit
from baselines.rotation.reseat import reseat
from baselines.rotation.spanning_tree import chain_rotations
from baselines.solving.evidence import rotation_evidence
from baselines.solving.kernels import Noise, fit_noise
from baselines.solving.minimize import minimize
from baselines.solving.subgraph import Estimate, Subgraph
from vgb_core.arrays import Array

TOLERATED_ANGLE = 0.05  # radians; a smaller error is never rejected outright

_CLOSING_STEPS = 3
_MAX_STEPS = 30


def robust(graph: Subgraph, start: Estimate | None = None) -> Estimate:
    """Chain along the strongest edges that close triangles, then maximise a Student-t likelihood fitted to the errors.

    No stage is convex, because a convex cost follows the majority, and in a symmetric scene that is wrong.
    """
    sigma = graph.likely_sigmas("edge_sigma_rot")

    def weigh(errors: Array) -> Array:
        noise = fit_noise(errors, sigma, 3, graph.n - 1)
        return noise.weights(errors) * noise.agreement(errors, TOLERATED_ANGLE)

    q_wc = _search(graph, sigma) if start is None else start.q_wc
    return Estimate(minimize(rotation_fit(graph, q_wc), weigh, _MAX_STEPS, 2e-4)[0].state)


def rotation_noise(graph: Subgraph, q_wc: Array) -> tuple[Array, Noise]:
    """Each edge's error under the given rotations, and what those errors say about the noise."""
    errors = rotation_fit(graph, q_wc).errors
    return errors, fit_noise(errors, graph.likely_sigmas("edge_sigma_rot"), 3, graph.n - 1)


def _search(graph: Subgraph, sigma: Array) -> Array:
    def weigh(errors: Array) -> Array:
        """Nothing is rejected yet: the edges that close a long loop are far off, by the drift of the tree."""
        return fit_noise(errors, sigma, 3, graph.n - 1).gentle_weights(errors)

    evidence = rotation_evidence(graph, sigma, graph.plausibility("rotation"))
    fit, _ = minimize(rotation_fit(graph, chain_rotations(graph, evidence.strength)), weigh, _CLOSING_STEPS, 1e-2)
    noise = fit_noise(fit.errors, sigma, 3, graph.n - 1)
    votes = np.exp(2.0 * (evidence.surplus - evidence.surplus.max()))  # one good edge outvotes a few look-alike ones
    rejected = 1.0 - noise.agreement(fit.errors, TOLERATED_ANGLE)
    return reseat(graph, fit.state, votes, rejected, noise.width * noise.typical)
