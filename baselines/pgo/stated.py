"""Refining a pose graph under the noise that it states, so that it ends at the least squares of its right edges."""

from collections.abc import Callable

import numpy as np

from baselines.pgo.fit import pose_fit
from baselines.pgo.levenberg_marquardt import averaged_start, stated_noise, translation_fit, world_translations
from baselines.pgo.search import PLAUSIBLE_ANGLE
from baselines.rotation.chordal import chordal_l2
from baselines.rotation.fit import rotation_fit
from baselines.solving.kernels import cauchy, fit_noise, squared, within
from baselines.solving.minimize import Fit, median, minimize
from baselines.solving.subgraph import Estimate, Subgraph
from vgb_core.arrays import Array

_MAX_STEPS = 30
_TOLERANCE = 1e-4
_STATED_REACH = 4.5  # sigmas, which one Gaussian error of six dimensions in 400 exceeds
_LEAST_LIMIT, _LARGEST_LIMIT = 10.0, 30.0  # medians
_CLOSING_WIDTH = 3.0  # medians
_HOPELESS = 10.0  # limits
_FEW = 10  # rejected edges, which may all be right
_ROUNDING = 1e-6  # radians


def refine_stated(graph: Subgraph, start: Estimate, *, settled: bool) -> tuple[Estimate, Array]:
    """The poses, and which edges fit them. Unless the start is `settled`, edges that are far off may still close."""
    limit, model = error_limit(graph), stated_noise(graph)
    fit, steps = pose_fit(graph, model, start), 0
    if not settled and fit.errors.max() > limit(fit.errors):
        fit, steps = _close_loops(graph, fit)
    near = np.flatnonzero(fit.errors[0] <= _HOPELESS * limit(fit.errors))
    if len(near) == graph.m:
        fit, more = _refine(graph, fit)
    else:  # false closures join far parts of the graph, and would slow the linear solver even without any weight
        part = graph.part(np.arange(graph.n), near)
        fit, more = _refine(part, pose_fit(part, stated_noise(part), fit.state))
        fit = pose_fit(graph, model, fit.state)
    if not settled and 0 < np.sum(fit.errors > limit(fit.errors)) <= _FEW:
        # A long loop can drift too far to close from where it is, so trusting every edge gets a try of its own.
        trusting = pose_fit(graph, model, averaged_start(graph, chordal_l2(graph).q_wc))
        trusting, tried = minimize(trusting, squared, _MAX_STEPS, _TOLERANCE)
        if np.sum(trusting.errors**2) < np.sum(np.minimum(fit.errors, limit(fit.errors)) ** 2):
            fit, more = trusting, more + tried
    return fit.state._replace(iterations=steps + more), fit.errors[0] <= limit(fit.errors)


def error_limit(graph: Subgraph) -> Callable[[Array], float]:
    """From all errors, the largest that is right. It is the stated one only where the errors bear that out."""
    rounding = _ROUNDING / median(graph.likely_sigmas("edge_sigma_rot"))

    def limit(errors: Array) -> float:
        typical = max(_typical(graph, errors[0]), rounding)
        return min(max(_STATED_REACH, _LEAST_LIMIT * typical), _LARGEST_LIMIT * typical)

    return limit


def _close_loops(graph: Subgraph, fit: Fit[Estimate]) -> tuple[Fit[Estimate], int]:
    """The search knew only each edge's mean precision, so a right edge that is near may be far off in sigmas."""
    q_wc, centers, *_ = fit.state
    assert centers is not None
    angles = rotation_fit(graph, q_wc).errors
    gaps = translation_fit(graph, world_translations(graph, q_wc), centers).errors
    near = angles < min(_LARGEST_LIMIT * _typical(graph, angles), PLAUSIBLE_ANGLE)
    near &= gaps < _LEAST_LIMIT * _typical(graph, gaps)
    plausible, kernel = within(angles, PLAUSIBLE_ANGLE), cauchy(_CLOSING_WIDTH * _typical(graph, fit.errors[0]))
    return minimize(fit, lambda errors: np.maximum(near, plausible * kernel(errors)), 10, 1e-2)


def _refine(graph: Subgraph, fit: Fit[Estimate]) -> tuple[Fit[Estimate], int]:
    """Within its stated noise an edge has full weight, beyond it less and less, and past the limit none."""
    limit = error_limit(graph)

    def weigh(errors: Array) -> Array:
        knee = max(_STATED_REACH, 2.0 * _typical(graph, errors[0]))
        return (errors <= limit(errors)) * (knee / np.maximum(errors, knee)) ** 2

    return minimize(fit, weigh, _MAX_STEPS, _TOLERANCE)


def _typical(graph: Subgraph, errors: Array) -> float:
    return float(fit_noise(errors, np.ones(1), 6, graph.n - 1, graph.unflagged("outlier")).typical[0])
