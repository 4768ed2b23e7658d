"""OpenCV's solvers, on undistorted pixels. Only `ransac` and `magsac` expect outliers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from baselines.pnp.problem import CONFIDENCE, PUBLISHED_ITERATIONS, NoPoseError, Problem
from vgb_core import Resection
from vgb_core.arrays import Array
from vgb_core.errors import NotApplicableError
from vgb_core.extras import import_extra
from vgb_core.pnp import dimension

cv2 = import_extra("cv2", "pnp")


def epnp(problem: Problem) -> Resection:
    """Lepetit, Moreno-Noguer and Fua 2009."""
    return _solve(problem, cv2.SOLVEPNP_EPNP)


def sqpnp(problem: Problem) -> Resection:
    """Terzakis and Lourakis 2020."""
    return _solve(problem, cv2.SOLVEPNP_SQPNP)


def iterative(problem: Problem) -> Resection:
    """Levenberg-Marquardt from a homography or a DLT."""
    if dimension(problem.points) == 3:
        problem.require_depth("iterative")
    return _solve(problem, cv2.SOLVEPNP_ITERATIVE)


def ippe(problem: Problem) -> Resection:
    """Collins and Bartoli 2014."""
    if dimension(problem.points) > 2:
        raise NotApplicableError("ippe needs points in one plane")
    return _solve(problem, cv2.SOLVEPNP_IPPE)


def p3p(problem: Problem) -> Resection:
    """From three points, and a fourth that chooses among their poses."""
    return _solve(problem, cv2.SOLVEPNP_P3P, _four_far_apart(problem.points))


def ap3p(problem: Problem) -> Resection:
    """The same by Ke and Roumeliotis 2017."""
    return _solve(problem, cv2.SOLVEPNP_AP3P, _four_far_apart(problem.points))


def ransac(problem: Problem) -> Resection:
    """With the library's default solvers: EPnP on five points, and `iterative` on the inliers."""
    return _sample(problem, cv2.SOLVEPNP_ITERATIVE)


def magsac(problem: Problem) -> Resection:
    """MAGSAC++ (Barath et al. 2020)."""
    return _sample(problem, cv2.USAC_MAGSAC)


def checked_call(function: Callable[..., Any], *arguments: object, **options: object) -> Any:
    try:
        return function(*arguments, **options)
    except cv2.error as error:
        raise NoPoseError(f"OpenCV gave up: {' '.join(error.err.split())}") from error


def to_pose(rvec: Array, tvec: Array) -> Resection:
    return Resection(cv2.Rodrigues(np.asarray(rvec, np.float64))[0], np.asarray(tvec, np.float64).ravel())


def _solve(problem: Problem, flags: int, rows: list[int] | slice = slice(None)) -> Resection:
    return _found(*checked_call(cv2.solvePnP, problem.points[rows], problem.ideal[rows], problem.K, None, flags=flags))


def _sample(problem: Problem, flags: int) -> Resection:
    options = {
        "iterationsCount": PUBLISHED_ITERATIONS,
        "reprojectionError": problem.threshold,
        "confidence": CONFIDENCE,
    }
    inputs = problem.points, problem.ideal, problem.K, None
    return _found(*checked_call(cv2.solvePnPRansac, *inputs, flags=flags, **options)[:3])


def _found(success: bool, rvec: Array, tvec: Array) -> Resection:
    if not success:
        raise NoPoseError("OpenCV found no pose")
    return to_pose(rvec, tvec)


def _four_far_apart(points: Array) -> list[int]:
    """A long side, the largest triangle on it, and the point that is farthest from its corners."""
    first = int(np.square(points).sum(axis=1).argmax())
    offsets = points - points[first]
    second = int(np.square(offsets).sum(axis=1).argmax())
    corners = [first, second, int(np.square(np.cross(offsets, offsets[second])).sum(axis=1).argmax())]
    return [*corners, int(np.square(points[:, None] - points[corners]).sum(axis=2).min(axis=1).argmax())]
