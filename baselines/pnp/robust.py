"""The default solver: PoseLib's LO-RANSAC, refined through the real lens, with both poses of a plane compared."""

import math

import numpy as np
from scipy.special import bdtrc

from baselines.pnp.poselib import lo_ransac, refine
from baselines.pnp.problem import PUBLISHED_ITERATIONS, NoPoseError, Problem
from vgb_core import Resection
from vgb_core.arrays import Array
from vgb_core.pnp import MIN_POINTS, dimension

MAX_ITERATIONS = 200_000  # among 95 % outliers, one sample in 8,000 is clean

_MIN_ITERATIONS = 50
_MAX_SEARCHED = 4000  # correspondences; the refinement takes all
_MAX_ROUNDS = 5
_THIN = 0.2  # the points' least spread over their middle one


def robust(problem: Problem, max_iterations: int = MAX_ITERATIONS) -> Resection:
    """It stops early once it is confident, and refuses a pose that no more points support than chance would give."""
    rows = np.random.default_rng(0).permutation(len(problem.points))[:_MAX_SEARCHED]
    pose = _polished(problem, lo_ransac(problem, rows, min_iterations=_MIN_ITERATIONS, max_iterations=max_iterations))
    support = problem.points[pose.inliers]
    if len(support) >= MIN_POINTS and (twin := _twin(pose, support)):
        rival = _polished(problem, refine(problem, twin, np.asarray(pose.inliers)))
        pose = min(pose, rival, key=lambda each: np.square(np.minimum(problem.errors(each), problem.threshold)).sum())
    _require_support(problem, np.asarray(pose.inliers))
    return pose


def robust_2000(problem: Problem) -> Resection:
    return robust(problem, PUBLISHED_ITERATIONS)


def _polished(problem: Problem, pose: Resection) -> Resection:
    """Refined on its inliers until they stay the same. Undistortion magnifies noise, so the search has missed some."""
    inliers = problem.errors(pose) <= problem.threshold
    for _ in range(_MAX_ROUNDS):
        pose, before = refine(problem, pose, inliers), inliers
        inliers = problem.errors(pose) <= problem.threshold
        if (inliers == before).all():
            break
    return pose._replace(inliers=inliers)


def _twin(pose: Resection, points: Array) -> Resection | None:
    """From afar, a plane looks the same with its normal mirrored in the line of sight (Schweighofer and Pinz 2006)."""
    middle = points.mean(axis=0)
    _, spreads, (_, _, normal) = np.linalg.svd(points - middle, full_matrices=False)
    if spreads[2] > _THIN * spreads[1]:
        return None
    seen_at = pose.R @ middle + pose.t
    R = _mirror(seen_at) @ pose.R @ _mirror(normal)
    return Resection(R, seen_at - R @ middle)


def _mirror(normal: Array) -> Array:
    return np.eye(3) - 2 * np.outer(normal, normal) / (normal @ normal)


def _require_support(problem: Problem, inliers: Array) -> None:
    """Of all poses through three of the pairs, under one may fit so many random pixels (Moisan and Stival 2004)."""
    n, found = len(inliers), len(np.unique(problem.observed[inliers] @ [1, 1j]))  # a repeated pixel is no evidence
    area = 4 * np.prod(np.ptp(np.percentile(problem.observed, [25, 75], axis=0), axis=0) + problem.threshold)
    chance = min(math.pi * problem.threshold**2 / area, 1.0)
    if found < MIN_POINTS or 4 * math.comb(n, 3) * bdtrc(found - 4, n - 3, chance) >= 1:
        raise NoPoseError(
            f"no pose: the best fits {found} of {n} correspondences within {problem.threshold:g} pixels, as chance would"
        )
    if dimension(problem.points[inliers]) < 2:
        raise NoPoseError("no pose: the correspondences that agree are collinear")
