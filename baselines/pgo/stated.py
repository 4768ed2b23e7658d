"""Refining a pose graph under the noise that it states, so that it ends at the least squares of its right edges."""

from collections.abc import Callable

import numpy as np

from baselines.pgo.fit import pose_fit
from baselines.pgo.levenberg_marquardt import stated_noise, translation_fit, world_translations
from baselines.pgo.search import PLAUSIBLE_ANGLE
from baselines.rotation.fit import rotation_fit
from baselines.solving.kernels import cauchy, fit_noise, within
from baselines.solving.minimize import Fit, median, minimize
from baselines.solving.subgraph import Estimate, Subgraph
from vgb_core.arrays import Array

_MAX_STEPS = 30
_STATED_REACH = 4.5  # sigmas, which one Gaussian error of six dimensions in 400 exceeds
_LEAST_LIMIT, _LARGEST_LIMIT = 10.0, 30.0  # medians
_CLOSING_WIDTH = 3.0  # medians
_ROUNDING = 1e-6  # radians


def refine_stated(graph: Subgraph, start: Estimate, *, settled: bool) -> tuple[Estimate, Array]:
    """The poses and which edges fit. Within its stated noise an edge has full weight, and then less and less."""
    excess = excess_over_limit(graph)

    def weigh(errors: Array) -> Array:
        knee = max(_STATED_REACH, 2.0 * _typical(graph, errors[0]))
        return (excess(errors) <= 1.0) * (knee / np.maximum(errors, knee)) ** 2

    fit, steps = pose_fit(graph, stated_noise(graph), start), 0
    if not settled and (excess(fit.errors) > 1.0).any():
        fit, steps = _close_loops(graph, fit)
    fit, more = minimize(fit, weigh, _MAX_STEPS, 1e-4)
    return fit.state._replace(iterations=steps + more), excess(fit.errors) <= 1.0


def excess_over_limit(graph: Subgraph) -> Callable[[Array], Array]:
    """Errors over the limit for a right edge. That is the stated one only where the graph's own errors bear it out."""
    rounding = _ROUNDING / median(graph.likely_sigmas("edge_sigma_rot"))

    def excess(errors: Array) -> Array:
        typical = max(_typical(graph, errors[0]), rounding)
        return errors[0] / np.clip(_STATED_REACH, _LEAST_LIMIT * typical, _LARGEST_LIMIT * typical)

    return excess


def _close_loops(graph: Subgraph, fit: Fit[Estimate]) -> tuple[Fit[Estimate], int]:
    """The search knew only each edge's mean precision, so a right edge that is near may be far off in sigmas."""
    q_wc, centers, *_ = fit.state
    assert centers is not None
    angles, gaps = (
        rotation_fit(graph, q_wc).errors,
        translation_fit(graph, world_translations(graph, q_wc), centers).errors,
    )
    near = (angles < _LARGEST_LIMIT * _typical(graph, angles)) & (gaps < _LEAST_LIMIT * _typical(graph, gaps))
    near &= angles < PLAUSIBLE_ANGLE
    plausible, kernel = within(angles, PLAUSIBLE_ANGLE), cauchy(_CLOSING_WIDTH * _typical(graph, fit.errors[0]))
    return minimize(fit, lambda errors: np.maximum(near, plausible * kernel(errors)), 10, 1e-2)


def _typical(graph: Subgraph, errors: Array) -> float:
    return float(fit_noise(errors, np.ones(1), 6, graph.n - 1, graph.unflagged("outlier")).typical[0])
