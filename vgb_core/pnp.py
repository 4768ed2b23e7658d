"""The records of the PnP track: what a solver sees, what it gives, and a sample with its truth."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from vgb_core.arrays import Array
from vgb_core.errors import InputError, unknown_name
from vgb_core.geometry.lenses import COEFFICIENTS, Camera, finite_array

MIN_POINTS = 4  # three allow up to four poses

_FLAT = 1e-5  # of the points' largest spread: leaves room for float32, and for text with six digits
_MAX_COORDINATE = 1e15


@dataclass(frozen=True, eq=False)
class Correspondences:
    """Pixels as they were observed, lens and all, and their points in the world. Some pairs may be wrong."""

    points_2d: Array  # (n, 2)
    points_3d: Array  # (n, 3)
    camera: Camera
    threshold: float = 4.0  # pixels: the largest reprojection error of an inlier

    def __post_init__(self) -> None:
        if not isinstance(self.camera, Camera):
            raise InputError("camera must be a Camera, such as Camera(K) or Camera(K, 'brown_conrady', dist_coeffs)")
        if not 0 < self.threshold < math.inf:
            raise InputError(f"threshold: should be above 0 pixels, not {self.threshold}")
        pixels, points = _checked_pairs(self.points_2d, self.points_3d)
        object.__setattr__(self, "points_2d", pixels)
        object.__setattr__(self, "points_3d", points)

    def __len__(self) -> int:
        return len(self.points_2d)

    @property
    def arrays(self) -> dict[str, Array]:
        """As a program's input file holds them."""
        camera = {"K": self.camera.K, "dist_coeffs": self.camera.dist_coeffs, "model": _model_number(self.camera.model)}
        points = {"points_2d": self.points_2d, "points_3d": self.points_3d, "rays": self.camera.rays(self.points_2d)}
        return points | camera | {"threshold": np.array(self.threshold)}


@dataclass(frozen=True, eq=False)
class Views:
    """For calibration: correspondences in one or more images from a camera of which only the model is known."""

    points_2d: list[Array]
    points_3d: list[Array]
    model: str
    image_size: tuple[int, int]  # width, height

    def __post_init__(self) -> None:
        if self.model not in COEFFICIENTS:
            raise InputError(unknown_name("camera model", self.model, COEFFICIENTS))
        if not 0 < len(self.points_2d) == len(self.points_3d):
            raise InputError("points_2d and points_3d must be lists with one array for each view")
        pixels, points = zip(*map(_checked_pairs, self.points_2d, self.points_3d), strict=True)
        object.__setattr__(self, "points_2d", list(pixels))
        object.__setattr__(self, "points_3d", list(points))

    @property
    def arrays(self) -> dict[str, Array]:
        return {
            "points_2d": np.concatenate(self.points_2d),
            "points_3d": np.concatenate(self.points_3d),
            "view": np.repeat(np.arange(len(self.points_2d)), list(map(len, self.points_2d))),
            "model": _model_number(self.model),
            "image_size": np.array(self.image_size),
        }


class Resection(NamedTuple):
    """World to camera: x = R X + t."""

    R: Array
    t: Array
    inliers: Array | None = None  # (n,) bool

    @property
    def center(self) -> Array:
        return -self.R.T @ self.t

    def errors(self, camera: Camera, points_2d: Array, points_3d: Array) -> Array:
        """Of reprojection, in pixels. Infinite for a point that has no image."""
        offsets = camera.project(points_3d @ self.R.T + self.t) - points_2d
        return np.fmin(np.hypot(*offsets.T), np.inf)


@dataclass(frozen=True, eq=False)
class PnPSample:
    """One view under one condition. Row k of each array but the pose belongs to correspondence k."""

    points_2d: Array
    points_3d: Array
    outlier_mask: Array
    points_2d_clean: Array
    point_indices: Array  # among the scene's points
    point_labels: Array  # the plane, or -1
    depths: Array
    pose_Rt: Array  # (4, 4), world to camera
    camera_center: Array
    camera: Camera
    attrs: dict[str, Any]  # the factors of its scene, view and condition

    @property
    def K(self) -> Array:
        return self.camera.K

    @property
    def dist_coeffs(self) -> Array:
        return self.camera.dist_coeffs

    @property
    def pose(self) -> Resection:
        return Resection(self.pose_Rt[:3, :3], self.pose_Rt[:3, 3], ~self.outlier_mask)

    @property
    def image_size(self) -> tuple[int, int]:
        return self.attrs["image_width"], self.attrs["image_height"]

    @property
    def threshold(self) -> float:
        """The benchmark's, in pixels."""
        return max(2.0, 3 * self.attrs["noise_sigma"]) + 0.5 * bool(self.attrs["quantize"])

    def measurements(self) -> Correspondences:
        """Copies of what a solver may see."""
        camera = Camera(self.K, self.camera.model, self.dist_coeffs)
        return Correspondences(self.points_2d, self.points_3d, camera, self.threshold)


def dimension(points: Array) -> int:
    """0 for points at one place, 1 on a line, 2 in a plane, and otherwise 3. Far points count no more than others."""
    offsets = points - points[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()]
    lengths = np.linalg.norm(offsets, axis=1)
    if not lengths.any():
        return 0
    spreads = np.linalg.svd(offsets / np.maximum(lengths, np.median(lengths[lengths > 0]))[:, None], compute_uv=False)
    return int((spreads > _FLAT * spreads[0]).sum())


def _checked_pairs(points_2d: Any, points_3d: Any) -> tuple[Array, Array]:
    pixels, points = _points(points_2d, "points_2d", 2), _points(points_3d, "points_3d", 3)
    if len(pixels) != len(points):
        raise InputError(f"there are {len(pixels)} points_2d, but {len(points)} points_3d")
    if len(points) < MIN_POINTS:
        raise InputError(f"too few points: a pose needs {MIN_POINTS} correspondences, and there are {len(points)}")
    if dimension(points) < 2:
        raise InputError("the 3D points are collinear, which leaves the camera free to turn about their line")
    return pixels, points


def _points(values: Any, name: str, width: int) -> Array:
    points = finite_array(values, name)
    if points.size and points.shape[1:] not in ((width,), (1, width)):  # OpenCV gives the second
        raise InputError(f"{name} must have shape (n, {width}), not {points.shape}")
    if np.abs(points).max(initial=0) > _MAX_COORDINATE:
        raise InputError(f"{name} has a coordinate beyond {_MAX_COORDINATE:g}")
    return points.reshape(-1, width)


def _model_number(model: str) -> Array:
    return np.array(list(COEFFICIENTS).index(model))
