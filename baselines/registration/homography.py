"""One plane for the whole scene."""

from collections.abc import Iterator

import numpy as np

from vgb_core.arrays import Array
from vgb_core.errors import InputError
from vgb_core.io.images import cv2, shrink

WORKING_SIDE = 1600  # pixels; the lengths below are at that size

_MAX_FEATURES = 8000
_CONTRAST = 0.01  # a quarter of OpenCV's default, which finds little on walls indoors
_SIFT_OFFSET_PX = 0.25  # from doubling the image; `enable_precise_upscale` has none, but finds fewer matches
_RATIO = 0.8
_INLIER_PX = 4
_MIN_INLIERS = 12


def homography(fixed: Array, moving: Array) -> Array:
    """The homography that most SIFT matches agree with (Lowe 2004), by MAGSAC++ (Barath et al. 2020)."""
    (fixed, to_fixed), (moving, to_moving) = working_image(fixed), working_image(moving)
    return np.linalg.inv(to_moving) @ next(planes(fixed, moving))[0] @ to_fixed


def working_image(image: Array) -> tuple[Array, Array]:
    """Small and grey, with the matrix that takes a pixel there."""
    small, matrix = shrink(image, WORKING_SIDE)
    return cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), matrix


def planes(fixed: Array, moving: Array) -> Iterator[tuple[Array, Array]]:
    """Homographies, each from the matches that those before it left, with its matches' places in the fixed image."""
    matches = _sift_matches(fixed, moving)
    total = len(matches)
    while len(matches) >= _MIN_INLIERS:
        matrix, mask = cv2.findHomography(matches[:, 0], matches[:, 1], cv2.USAC_MAGSAC, _INLIER_PX, maxIters=10_000)
        if matrix is None or (agree := mask.ravel() > 0).sum() < _MIN_INLIERS:
            break
        yield matrix, matches[agree, 0]
        matches = matches[~agree]
    if len(matches) == total:
        raise InputError(f"no homography: fewer than {_MIN_INLIERS} of {total} SIFT matches agree")


def _sift_matches(fixed: Array, moving: Array) -> Array:
    """(n, 2, 2): a point in each image. No point of either is used twice."""
    (points, descriptors), (others, other_descriptors) = _root_sift(fixed), _root_sift(moving)
    if min(len(points), len(others)) < 2:
        return np.empty((0, 2, 2))
    candidates = sorted(cv2.BFMatcher().knnMatch(descriptors, other_descriptors, 2), key=lambda two: two[0].distance)
    distinct = (best for best, second in candidates if best.distance < _RATIO * second.distance)
    matches = np.array([(points[m.queryIdx], others[m.trainIdx]) for m in distinct]).reshape(-1, 2, 2)
    for side in (0, 1):
        matches = matches[np.sort(np.unique(matches[:, side], axis=0, return_index=True)[1])]
    return matches


def _root_sift(image: Array) -> tuple[Array, Array]:
    """Points and descriptors (Arandjelovic and Zisserman 2012)."""
    keypoints, descriptors = cv2.SIFT_create(_MAX_FEATURES, contrastThreshold=_CONTRAST).detectAndCompute(image, None)
    if not keypoints:
        return np.empty((0, 2)), np.empty((0, 128))
    points = np.array([keypoint.pt for keypoint in keypoints]) - _SIFT_OFFSET_PX
    return points, np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True).clip(1))
