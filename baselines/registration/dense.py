"""A match for every pixel, which follows parallax."""

from itertools import islice

import numpy as np

from baselines.registration.homography import planes, working_image
from baselines.registration.warps import Warp, displace, pixel_grid, transform
from vgb_core.arrays import Array
from vgb_core.io.images import cv2

_MAX_PLANES = 6
_WINDOW = (15, 15)
_FLAT = 4.0  # a variance of grey levels, below which a window is noise
_CHANCE = 0.2  # a correlation that says nothing; at twice this, the flow counts in full


def dense(fixed: Array, moving: Array) -> Warp:
    """DIS optical flow (Kroeger et al. 2016) after each of the scene's main homographies.

    Each pixel takes the flow under which its surroundings agree best. Where none agrees, as on a blank wall, it stays
    on the plane whose SIFT matches are nearest.
    """
    (fixed, to_fixed), (moving, to_moving) = working_image(fixed), working_image(moving)
    grid = pixel_grid(*fixed.shape[::-1])
    best, best_score = grid.copy(), np.full(fixed.shape, -np.inf)
    for matrix, matches in islice(planes(fixed, moving), _MAX_PLANES):
        flow = _flow(fixed, moving, matrix)
        agreement = np.maximum(_agreement(fixed, moving, transform(matrix, grid + flow)), _CHANCE)
        trust = np.minimum(agreement / _CHANCE - 1, 1)[..., None]
        score = agreement - _distance(fixed.shape, matches)
        np.copyto(best, transform(matrix, grid + trust * flow), where=(score > best_score)[..., None])
        best_score = np.maximum(score, best_score)
    flow, from_moving = best - grid, np.linalg.inv(to_moving)
    return lambda xy: transform(from_moving, displace(flow, transform(to_fixed, xy)))


def _flow(fixed: Array, moving: Array, matrix: Array) -> Array:
    """What the homography leaves. Where it leads out of the moving image, the fixed one stands in, at rest."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpPerspective(moving, matrix, fixed.shape[::-1], fixed.copy(), flags, cv2.BORDER_TRANSPARENT)
    return cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(fixed, warped, None)


def _agreement(fixed: Array, moving: Array, places: Array) -> Array:
    """The correlation of the two images around each pixel: 0 where they are blank, or outside the moving one."""
    a = fixed.astype(np.float32)
    b = cv2.remap(moving, places.astype(np.float32), None, cv2.INTER_LINEAR).astype(np.float32)
    mean_a, mean_b, aa, bb, ab = (cv2.blur(values, _WINDOW) for values in (a, b, a * a, b * b, a * b))
    correlation = (ab - mean_a * mean_b) / np.sqrt((aa - mean_a**2 + _FLAT) * (bb - mean_b**2 + _FLAT))
    return cv2.blur(correlation, _WINDOW)


def _distance(shape: tuple[int, ...], points: Array) -> Array:
    """From each pixel to the nearest of the points, as a share of the image's longer side."""
    empty = np.ones(shape, np.uint8)
    empty[tuple(points.astype(int).T[::-1])] = 0
    return cv2.distanceTransform(empty, cv2.DIST_L2, 5) / max(shape)
