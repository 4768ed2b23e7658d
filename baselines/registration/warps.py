"""What a method may return. Points are (n, 2) rows of x and y, with (0, 0) at the centre of the first pixel."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.ndimage import map_coordinates

from vgb_core.arrays import Array
from vgb_core.errors import InputError

Warp = Callable[[Array], Array]  # from the fixed image to the moving one


def identity(fixed: Array, moving: Array) -> Array:
    """No registration."""
    return np.eye(3)


def as_warp(result: object, fixed_size: tuple[int, int]) -> Warp:
    """From a 3 x 3 or 2 x 3 matrix, a displacement for each pixel of the fixed image, or a function of points."""
    if callable(result):
        return partial(_checked_call, result)
    array, (width, height) = np.asarray(result if not isinstance(result, tuple) else None), fixed_size
    if array.dtype.kind in "fiu":
        if array.shape in ((3, 3), (2, 3)):
            return partial(transform, np.vstack([array, [0, 0, 1]])[:3])
        if array.shape == (height, width, 2):
            return partial(displace, array.astype(np.float32, copy=False))
    found = f"an array of shape {array.shape}" if array.ndim else type(result).__name__
    raise InputError(
        f"the method returned {found}; it should return a 3 x 3 or 2 x 3 matrix, "
        f"a flow of shape ({height}, {width}, 2), or a function of (n, 2) points"
    )


def transform(matrix: Array, xy: Array) -> Array:
    """Apply a homography to (..., 2) points."""
    with np.errstate(divide="ignore", invalid="ignore"):  # a point on the horizon
        mapped = xy @ matrix[:, :2].T + matrix[:, 2]
        return mapped[..., :2] / mapped[..., 2:]


def displace(flow: Array, xy: Array) -> Array:
    """Add the flow, interpolated linearly, to (n, 2) points."""
    return xy + np.column_stack([map_coordinates(flow[..., k], xy.T[::-1], order=1, mode="nearest") for k in (0, 1)])


def pixel_grid(width: int, height: int) -> Array:
    """(height, width, 2): each pixel's own x and y."""
    return np.dstack(np.meshgrid(np.arange(width, dtype=float), np.arange(height, dtype=float)))


def _checked_call(function: Warp, xy: Array) -> Array:
    mapped = np.asarray(function(xy.copy()), float)
    if mapped.shape != xy.shape:
        raise InputError(f"the method's function returned shape {mapped.shape} for points of shape {xy.shape}")
    return mapped
