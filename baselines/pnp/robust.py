"""The default solver: PoseLib's LO-RANSAC, refined through the real lens, with both poses of a plane compared.

Among many outliers a clean triple is rare, but one that is roughly right is not. So some searches count as inliers all
that lies within a good part of the image, and their poses are refined while that bound is halved down to the threshold.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from baselines.pnp.poselib import refine, search
from baselines.pnp.problem import CONFIDENCE, PUBLISHED_ITERATIONS, NoPoseError, Problem
from vgb_core import Resection
from vgb_core.arrays import Array
from vgb_core.pnp import MIN_POINTS, dimension

MAX_ITERATIONS = 200_000  # among 95 % outliers, one triple in 8,000 is clean

# The iterations of each search, and its bound as a share of the pixels' extent; 0 stands for the threshold.
_SEARCHES = ((200, 0.0), *[(450, 0.12)] * 4, (MAX_ITERATIONS, 0.0))
_MIN_ITERATIONS = 30
_MAX_SEARCHED = 4000  # correspondences; the refinement takes all
_MAX_ROUNDS = 5
_THIN = 0.2  # the points' least spread over their middle one


class _Candidate(NamedTuple):
    cost: float  # the squared errors, each cut off at the threshold
    pose: Resection
    inliers: Array


def robust(problem: Problem, max_iterations: int = MAX_ITERATIONS) -> Resection:
    """It stops once a better pose is unlikely, and refuses one that no more points support than chance would give."""
    rows = np.random.default_rng(0).permutation(len(problem.points))[:_MAX_SEARCHED]
    area = 4 * np.prod(np.ptp(np.percentile(problem.observed, [25, 75], axis=0), axis=0) + problem.threshold)
    candidates, spent, budget = [], 0, max_iterations
    for seed, (iterations, share) in enumerate(_SEARCHES):
        iterations, bound = min(iterations, budget - spent), max(problem.threshold, share * math.sqrt(area))
        options = {"min_iterations": _MIN_ITERATIONS, "max_iterations": iterations, "dyn_num_trials_mult": 1.0}
        start, _ = search(problem, rows, max_reproj_error=bound, seed=seed, **options)
        candidates.append(_polished(problem, _tightened(problem, start, bound / problem.threshold)))
        best = min(candidates, key=lambda candidate: candidate.cost)
        spent, budget = spent + iterations, min(max_iterations, _iterations_needed(best.inliers.mean()))
        if spent >= budget:
            break
    if twin := _twin(best.pose, problem.points[best.inliers]):
        best = min(best, _polished(problem, refine(problem, twin, best.inliers)), key=lambda candidate: candidate.cost)
    _require_support(problem, best.inliers, area)
    return best.pose


def robust_2000(problem: Problem) -> Resection:
    """With the published budget for all its searches together."""
    return robust(problem, PUBLISHED_ITERATIONS)


def _iterations_needed(inlier_share: float) -> int:
    return math.ceil(math.log1p(-CONFIDENCE) / math.log1p(-np.clip(inlier_share**3, 1e-9, CONFIDENCE)))


def _tightened(problem: Problem, pose: Resection, widening: float) -> Resection:
    while widening > 1:
        rows, widening = problem.errors(pose) < 2 * widening * problem.threshold, max(widening / 2, 1)
        pose = refine(problem, pose, rows, widening)
    return pose


def _polished(problem: Problem, pose: Resection) -> _Candidate:
    """Refined on its inliers until they stay the same. Undistortion magnifies noise, so the search has missed some."""
    errors = problem.errors(pose)
    for _ in range(_MAX_ROUNDS):
        inliers = errors <= problem.threshold
        pose = refine(problem, pose, inliers)
        errors = problem.errors(pose)
        if (inliers == (errors <= problem.threshold)).all():
            break
    return _Candidate(np.square(np.minimum(errors, problem.threshold)).sum(), pose, errors <= problem.threshold)


def _twin(pose: Resection, points: Array) -> Resection | None:
    """From afar, a plane looks the same with its normal mirrored in the line of sight (Schweighofer and Pinz 2006)."""
    if len(points) < MIN_POINTS:
        return None
    middle = points.mean(axis=0)
    _, spreads, (_, _, normal) = np.linalg.svd(points - middle, full_matrices=False)
    if spreads[2] > _THIN * spreads[1]:
        return None
    seen_at = pose.R @ middle + pose.t
    R = _mirror(seen_at) @ pose.R @ _mirror(normal)
    return Resection(R, seen_at - R @ middle)


def _mirror(normal: Array) -> Array:
    return np.eye(3) - 2 * np.outer(normal, normal) / (normal @ normal)


def _require_support(problem: Problem, inliers: Array, area: float) -> None:
    """Of all poses through three of the pairs, under one may fit so many random pixels (Moisan and Stival 2004)."""
    n, found = len(inliers), len(np.unique(problem.observed[inliers] @ [1, 1j]))  # a repeated pixel is no evidence
    chance = min(math.pi * problem.threshold**2 / area, 1.0)
    if found < MIN_POINTS or 4 * math.comb(n, 3) * bdtrc(found - 4, n - 3, chance) >= 1:
        fit = f"{found} of {n} correspondences within {problem.threshold:g} pixels"
        raise NoPoseError(f"no pose: the best fits {fit}, as chance would")
    if dimension(problem.points[inliers]) < 2:
        raise NoPoseError("no pose: the correspondences that agree are collinear")
