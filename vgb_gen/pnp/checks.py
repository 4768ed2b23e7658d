"""What must hold in every view and condition. A build checks what it makes, and `validate` what is in the files."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from vgb_core.arrays import Array
from vgb_core.extras import import_extra
from vgb_core.geometry.lenses import KANNALA_BRANDT, Camera
from vgb_core.io.hdf5 import Group
from vgb_core.pnp import MIN_POINTS, PnPSample

# Each measured deviation, with its bound and the problem that is reported above it.
BOUNDS = {
    "opencv_px": (1e-9, "the projection differs from OpenCV's by {:.3g} pixels"),
    "round_trip_px": (1e-6, "undistorting and projecting again moves a pixel by {:.3g}"),
    "ray_rad": (1e-6, "a pixel's ray misses its point by {:.3g} radians: the lens is not one-to-one there"),
    "reprojection_px": (1e-6, "points_2d_clean is {:.3g} pixels from the projection of points_3d"),
    "pose": (1e-9, "pose_Rt is no rigid motion: it is off by {:.3g}"),
    "center": (1e-9, "camera_center differs from that of pose_Rt by {:.3g} of the mean depth"),
    "depths": (1e-9, "depths differs from that of pose_Rt by {:.3g} of the mean depth"),
}

_SIGMAS = 9  # no sample of any dataset strays this far by chance


@dataclass
class Findings:
    deviations: dict[str, float] = field(default_factory=lambda: dict.fromkeys(BOUNDS, 0.0))  # the largest of each
    problems: list[str] = field(default_factory=list)

    def check_view(self, where: str, sample: PnPSample, conditions: Iterable[tuple[str, Group]]) -> None:
        """`sample` is the view under any of its conditions."""
        if len(sample.depths) < MIN_POINTS or sample.depths.min() <= 0:
            self.problems.append(f"{where}: has too few points, or one behind the camera")
            return
        for name, offsets in _deviations(sample).items():
            largest = float(np.fmin(np.abs(offsets).max(), np.inf))
            self.deviations[name] = max(self.deviations[name], largest)
            if largest > BOUNDS[name][0]:
                self.problems.append(f"{where}: {BOUNDS[name][1].format(largest)}")
        clean = sample.points_2d_clean
        if clean.min() < -0.5 or (clean > sample.image_size).any():
            self.problems.append(f"{where}: points_2d_clean leaves the image")
        for name, condition in conditions:
            self.problems += [f"{where}/{name}: {problem}" for problem in _condition_problems(clean, condition)]


def _deviations(sample: PnPSample) -> dict[str, Array]:
    (R, t, _), camera, clean = sample.pose, sample.camera, sample.points_2d_clean
    local = sample.points_3d @ R.T + t
    pixels, rays, scale = camera.project(local), camera.rays(clean), sample.depths.mean()
    return {
        "opencv_px": pixels - _opencv_projection(camera, local),
        "round_trip_px": camera.project(rays) - clean,
        "ray_rad": rays - local / np.linalg.norm(local, axis=1, keepdims=True),
        "reprojection_px": pixels - clean,
        "pose": np.r_[(R @ R.T - np.eye(3)).ravel(), np.linalg.det(R) - 1, sample.pose_Rt[3] - [0, 0, 0, 1]],
        "center": (sample.pose.center - sample.camera_center) / scale,
        "depths": (local[:, 2] - sample.depths) / scale,
    }


def _opencv_projection(camera: Camera, local: Array) -> Array:
    """`cv2.projectPoints` ignores the skew of K, so that is added afterwards."""
    cv2, still = import_extra("cv2", "pnp"), np.zeros(3)
    (fx, skew, _), (_, fy, cy), _ = camera.K
    if camera.model == KANNALA_BRANDT:
        return cv2.fisheye.projectPoints(local[None], still, still, camera.K, camera.dist_coeffs, alpha=skew / fx)[0][0]
    pixels = cv2.projectPoints(local, still, still, camera.K, camera.dist_coeffs)[0][:, 0]
    pixels[:, 0] += skew * (pixels[:, 1] - cy) / fy
    return pixels


def _condition_problems(clean: Array, condition: Group) -> Iterator[str]:
    pixels, mask, attrs = condition.arrays["points_2d"], condition.arrays["outlier_mask"], condition.attrs
    if pixels.shape != clean.shape or mask.shape != clean.shape[:1] or not np.isfinite(pixels).all():
        yield f"points_2d must hold {len(clean)} finite pixels, and outlier_mask as many values"
        return
    count = np.count_nonzero(mask)
    if count != attrs["num_outliers"] or abs(count - attrs["outlier_ratio"] * len(mask)) > 1.5:
        yield f"outlier_mask marks {count} of {len(mask)}, against its num_outliers or outlier_ratio"
    if attrs["quantize"] and (np.rint(pixels) != pixels).any():
        yield "points_2d is not quantised"
    noise, sigma = (pixels - clean).compress(mask == 0, axis=0).ravel(), attrs["noise_sigma"]
    slack = 0.5 * attrs["quantize"] + BOUNDS["reprojection_px"][0]
    if len(noise) and (farthest := np.abs(noise).max()) > _SIGMAS * sigma + slack:
        yield f"an inlier is {farthest:.3g} pixels from its clean place, too far for a noise_sigma of {sigma:g}"
    elif len(noise):
        spread = math.sqrt(noise @ noise / len(noise))
        if abs(spread - sigma) > _SIGMAS * sigma / math.sqrt(2 * len(noise)) + slack:
            yield f"the inliers' noise is {spread:.3g} pixels, not the noise_sigma of {sigma:g}"
