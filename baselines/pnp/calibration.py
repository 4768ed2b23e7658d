"""Calibration through OpenCV, from one view or several. It expects no outliers, and estimates no skew."""

from typing import NamedTuple

import numpy as np

from baselines.pnp.dlt import camera_matrix
from baselines.pnp.opencv import checked_call, cv2, to_pose
from vgb_core import Camera, Resection
from vgb_core.arrays import Array
from vgb_core.errors import NotApplicableError
from vgb_core.geometry.lenses import KANNALA_BRANDT, PINHOLE
from vgb_core.pnp import Views, dimension

_NO_DISTORTION = cv2.CALIB_FIX_K1 | cv2.CALIB_FIX_K2 | cv2.CALIB_FIX_K3 | cv2.CALIB_ZERO_TANGENT_DIST
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-9)


class Calibration(NamedTuple):
    camera: Camera
    pose: Resection  # of the first view


def calibrate(views: Views) -> Calibration:
    """`calibrateCamera` or `fisheye.calibrate`. A plane starts from its homographies, other points from a DLT."""
    everything = np.concatenate(views.points_3d)
    is_flat, middle = dimension(everything) < 3, everything.mean(axis=0)
    if is_flat and len(views.points_3d) == 1:
        raise NotApplicableError("one view of a plane does not determine a camera")
    axes = np.linalg.svd(everything - middle, full_matrices=False)[2]
    axes *= np.linalg.det(axes)
    points = [((each - middle) @ axes.T * [1, 1, not is_flat]).astype(np.float32) for each in views.points_3d]
    pixels = [each.astype(np.float32) for each in views.points_2d]
    K, coefficients, rvecs, tvecs = (_fisheye if views.model == KANNALA_BRANDT else _rectilinear)(views, points, pixels)
    R, t, _ = to_pose(rvecs[0], tvecs[0])
    return Calibration(Camera(K, views.model, coefficients), Resection(R @ axes, t - R @ axes @ middle))


def _rectilinear(views: Views, points: list[Array], pixels: list[Array]) -> tuple[Array, ...]:
    flags, start = _NO_DISTORTION if views.model == PINHOLE else 0, None
    if any(each[:, 2].any() for each in points):
        flags, start = flags | cv2.CALIB_USE_INTRINSIC_GUESS, _first_guess(views)
    inputs = points, pixels, views.image_size, start, np.zeros(5)
    return checked_call(cv2.calibrateCamera, *inputs, flags=flags, criteria=_STOP)[1:]


def _fisheye(views: Views, points: list[Array], pixels: list[Array]) -> tuple[Array, ...]:
    flags = cv2.fisheye.CALIB_RECOMPUTE_EXTRINSIC | cv2.fisheye.CALIB_FIX_SKEW
    inputs = [each[None] for each in points], [each[None] for each in pixels], views.image_size, None, None
    return checked_call(cv2.fisheye.calibrate, *inputs, flags=flags, criteria=_STOP)[1:]


def _first_guess(views: Views) -> Array:
    """The median focal length of the views' camera matrices, and the image's centre."""
    matrices = map(camera_matrix, views.points_2d, views.points_3d)
    focal = np.median([np.abs(K.diagonal()[:2] / K[2, 2]) for K, *_ in map(cv2.decomposeProjectionMatrix, matrices)])
    width, height = views.image_size
    return np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
