"""Correspondences as the libraries want them: in an ideal pinhole camera, and with the points near the origin."""

import numpy as np

from vgb_core import Correspondences, InputError, Resection
from vgb_core.arrays import Array
from vgb_core.errors import NotApplicableError
from vgb_core.pnp import MIN_POINTS, dimension

PUBLISHED_ITERATIONS = 2000  # the budget of the published benchmark's RANSAC
CONFIDENCE = 0.9999

_LARGEST_TANGENT = 1000  # of a ray's angle from the axis


class NoPoseError(InputError):
    """The solver found no pose in these correspondences."""


class Problem:
    """It leaves out the pixels that have no ray into the half-space before the camera: a pinhole cannot hold them."""

    def __init__(self, given: Correspondences) -> None:
        if not isinstance(given, Correspondences):
            raise InputError("give Correspondences(points_2d, points_3d, camera), or a sample's measurements()")
        self._given, self.camera, self.threshold = given, given.camera, given.threshold
        self.focal = float(given.camera.K[0, 0] + given.camera.K[1, 1]) / 2
        self.K = np.diag([self.focal, self.focal, 1])
        plane = given.camera.undistort(given.points_2d)
        usable = np.hypot(*plane.T) < _LARGEST_TANGENT
        if usable.sum() < MIN_POINTS:
            raise InputError(
                f"only {usable.sum()} of the pixels can come through this lens; are K and dist_coeffs right?"
            )
        self.observed, self.ideal = given.points_2d[usable], self.focal * plane[usable]
        self._origin = np.median(given.points_3d, axis=0)  # a few wrong points may be very far away
        distances = np.linalg.norm(given.points_3d - self._origin, axis=1)
        self._scale = np.median(distances[distances > 0])
        self.points = (given.points_3d[usable] - self._origin) / self._scale

    def errors(self, pose: Resection) -> Array:
        return pose.errors(self.camera, self.observed, self.points)

    def require_depth(self, method: str) -> None:
        """What a linear solver for the 11 unknowns of a camera matrix needs."""
        if dimension(self.points) < 3:
            raise NotApplicableError(f"{method} needs points that are not all in one plane")
        if len(self.points) < 6:
            raise NotApplicableError(f"too few points: {method} needs 6, and there are {len(self.points)}")

    def from_world(self, pose: Resection) -> Resection:
        return Resection(pose.R, (pose.t + pose.R @ self._origin) / self._scale)

    def in_world(self, pose: Resection) -> Resection:
        if not (np.isfinite(pose.R).all() and np.isfinite(pose.t).all()):
            raise NoPoseError("the solver's pose is not finite")
        given, moved = self._given, Resection(pose.R, self._scale * pose.t - pose.R @ self._origin)
        return moved._replace(inliers=moved.errors(given.camera, given.points_2d, given.points_3d) <= given.threshold)
