"""Landmarks: pixels of the fixed image whose depth and pose say where the moving image shows them."""

from collections.abc import Sequence
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd

from vgb_core.arrays import Array
from vgb_core.errors import InputError
from vgb_core.pairs import Pair
from vgb_gen.pairs.scenes import check_depth_folder
from vgb_gen.pairs.views import View, choose_pair, read_views

GRID = 16
SEARCH_RADIUS_PX = 3
DEPTH_TOLERANCE = 0.05

CREDIT = "a program (vgb pairs), from depth maps and poses; no person has checked them"

_RAY_TOLERANCE = 1e-4


def make_pair(scene: Path) -> Pair:
    """The scene's pair by the benchmark's rule, with its landmarks."""
    check_depth_folder(scene)
    fixed, moving = choose_pair(read_views(scene))
    fixed.check_image()
    moving.check_image()
    fixed_xy, moving_xy = find_landmarks(fixed, moving)
    if not len(fixed_xy):
        raise InputError(
            f"there is no landmark: no depth of {fixed.name} agrees with that of {moving.name}; "
            "are the depth maps, the poses and the images of one scene?"
        )
    return Pair(scene.name, fixed.image_path, moving.image_path, fixed.size, moving.size, fixed_xy, moving_xy)


def find_landmarks(fixed: View, moving: View) -> tuple[Array, Array]:
    """(n, 2) pixels in each view: at most one from each cell of the grid, and none that `moving` does not see."""
    fixed_depth, moving_depth = fixed.read_depth(), moving.read_depth()
    xy = _cell_pixels(fixed_depth)
    points = (moving.pose * fixed.pose.inverse()) * (fixed.rays(xy) * fixed_depth[xy[:, 1], xy[:, 0], None])
    moving_xy = moving.pixels(points)
    kept = np.flatnonzero(((moving_xy >= -0.5) & (moving_xy <= np.subtract(moving.size, 0.5))).all(axis=1))
    z = points[kept, 2]
    # A lens polynomial can fold a point from outside the field of view into the image.
    unfolded = np.isclose(moving.rays(moving_xy[kept]), points[kept] / z[:, None], _RAY_TOLERANCE, _RAY_TOLERANCE)
    seen_z = np.array([_depth_near(moving_depth, place) for place in moving_xy[kept]])
    kept = kept[unfolded.all(axis=1) & (np.abs(seen_z - z) < DEPTH_TOLERANCE * z)]
    return xy[kept].astype(float), moving_xy[kept]


def landmark_table(pairs: Sequence[Pair]) -> pd.DataFrame:
    rows = [
        (pair.scene, pair.fixed.name, pair.moving.name, *places, CREDIT)
        for pair in pairs
        for places in np.column_stack([pair.fixed_xy, pair.moving_xy])
    ]
    columns = ["scene", "fixed_image", "moving_image", "fixed_x", "fixed_y", "moving_x", "moving_y", "made_by"]
    return pd.DataFrame(rows, columns=columns)


def _cell_pixels(depth: Array) -> Array:
    """From each cell that has any, the pixel of known depth nearest to its centre."""
    rows, columns = (np.arange(GRID + 1) * size // GRID for size in depth.shape)
    pixels = []
    for (top, bottom), (left, right) in product(pairwise(rows), pairwise(columns)):
        centre = (left + right - 1) / 2, (top + bottom - 1) / 2
        if pixel := _nearest_known(depth, centre, range(left, right), range(top, bottom)):
            pixels.append(pixel)
    return np.array(pixels, int).reshape(-1, 2)


def _depth_near(depth: Array, xy: Array) -> float:
    """The nearest known depth decides: any other within the radius may be of the background beside an occluder."""
    low = np.maximum(np.ceil(xy - SEARCH_RADIUS_PX), 0).astype(int)
    high = np.minimum(np.floor(xy + SEARCH_RADIUS_PX) + 1, depth.shape[::-1]).astype(int)
    pixel = _nearest_known(depth, (xy[0], xy[1]), range(low[0], high[0]), range(low[1], high[1]))
    return float(depth[pixel[::-1]]) if pixel and np.hypot(*(xy - pixel)) <= SEARCH_RADIUS_PX else np.nan


def _nearest_known(depth: Array, xy: tuple[float, float], columns: range, rows: range) -> tuple[int, int] | None:
    window = depth[rows.start : rows.stop, columns.start : columns.stop]
    known = (window > 0) & (window < np.inf)
    if not known.any():
        return None
    distances = np.add.outer((np.asarray(rows) - xy[1]) ** 2, (np.asarray(columns) - xy[0]) ** 2)
    row, column = divmod(int(np.where(known, distances, np.inf).argmin()), len(columns))
    return columns[column], rows[row]
