"""PoseLib's P3P in LO-RANSAC, and its Levenberg-Marquardt (Larsson et al. 2020)."""

import numpy as np

from baselines.pnp.problem import CONFIDENCE, PUBLISHED_ITERATIONS, NoPoseError, Problem
from vgb_core import Resection
from vgb_core.arrays import Array
from vgb_core.extras import import_extra
from vgb_core.geometry.lenses import KANNALA_BRANDT

poselib = import_extra("poselib", "pnp")


def lo_ransac(problem: Problem, rows: Array | slice = slice(None), **options: int) -> Resection:
    """On the undistorted pixels, with the library's defaults but for the budget."""
    camera = poselib.Camera("SIMPLE_PINHOLE", [problem.focal, 0, 0], 0, 0)
    settings = {"max_reproj_error": problem.threshold, "success_prob": CONFIDENCE}
    settings |= {"max_iterations": PUBLISHED_ITERATIONS} | options
    pose, report = poselib.estimate_absolute_pose(problem.ideal[rows], problem.points[rows], camera, settings)
    if not report["num_inliers"]:
        raise NoPoseError("PoseLib found no pose")
    return Resection(pose.R, pose.t)


def refine(problem: Problem, start: Resection, rows: Array | slice = slice(None)) -> Resection:
    """The least reprojection error of those rows through the real lens, under a Cauchy loss."""
    (fx, skew, cx), (_, fy, cy), _ = problem.camera.K
    model, further = ("OPENCV_FISHEYE", []) if problem.camera.model == KANNALA_BRANDT else ("FULL_OPENCV", [0] * 8)
    coefficients = [*problem.camera.dist_coeffs, *further][:8]
    u, v = problem.observed[rows].T
    pixels = np.column_stack([u - skew * (v - cy) / fy, v])  # its cameras have no skew
    pose = poselib.CameraPose()
    pose.R, pose.t = start.R, start.t
    camera = poselib.Camera(model, [fx, fy, cx, cy, *coefficients], 0, 0)
    pose, _ = poselib.refine_absolute_pose(
        pixels, problem.points[rows], pose, camera, {"loss_scale": problem.threshold}
    )
    return Resection(pose.R, pose.t)
