"""PoseLib's P3P in LO-RANSAC, and its Levenberg-Marquardt (Larsson et al. 2020)."""

import numpy as np

from baselines.pnp.problem import CONFIDENCE, PUBLISHED_ITERATIONS, NoPoseError, Problem
from vgb_core import Resection
from vgb_core.arrays import Array
from vgb_core.extras import import_extra
from vgb_core.geometry.lenses import KANNALA_BRANDT

poselib = import_extra("poselib", "pnp")


def lo_ransac(problem: Problem) -> Resection:
    """With the library's defaults but for the budget."""
    pose, n_inliers = search(
        problem, slice(None), max_reproj_error=problem.threshold, max_iterations=PUBLISHED_ITERATIONS
    )
    if not n_inliers:
        raise NoPoseError("PoseLib found no pose")
    return pose


def search(problem: Problem, rows: Array | slice, **options: float) -> tuple[Resection, int]:
    """Among those rows of the undistorted pixels. Gives the number of inliers too."""
    camera = poselib.Camera("SIMPLE_PINHOLE", [problem.focal, 0, 0], 0, 0)
    options = {"success_prob": CONFIDENCE} | options
    pose, report = poselib.estimate_absolute_pose(problem.ideal[rows], problem.points[rows], camera, options)
    return Resection(pose.R, pose.t), report["num_inliers"]


def refine(problem: Problem, start: Resection, rows: Array | slice = slice(None), widening: float = 1) -> Resection:
    """The least reprojection error of those rows through the real lens, under a Cauchy loss at the threshold."""
    (fx, skew, cx), (_, fy, cy), _ = problem.camera.K
    model, further = ("OPENCV_FISHEYE", []) if problem.camera.model == KANNALA_BRANDT else ("FULL_OPENCV", [0] * 8)
    coefficients = [*problem.camera.dist_coeffs, *further][:8]
    u, v = problem.observed[rows].T
    pixels = np.column_stack([u - skew * (v - cy) / fy, v])  # its cameras have no skew
    pose = poselib.CameraPose()
    pose.R, pose.t = start.R, start.t
    camera = poselib.Camera(model, [fx, fy, cx, cy, *coefficients], 0, 0)
    pose, _ = poselib.refine_absolute_pose(
        pixels, problem.points[rows], pose, camera, {"loss_scale": widening * problem.threshold}
    )
    return Resection(pose.R, pose.t)
