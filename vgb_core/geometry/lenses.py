"""Cameras with OpenCV's lens models, and their exact inverses.

Both models bend a point (a, b) by the same polynomial in its radius. For `brown_conrady` that radius is the tangent of
the angle from the axis, and for `kannala_brandt` the angle itself. Pixel (0, 0) is the centre of the first pixel.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from vgb_core.arrays import Array
from vgb_core.compiled import inline, kernel
from vgb_core.errors import InputError, unknown_name

PINHOLE, BROWN_CONRADY, KANNALA_BRANDT = "pinhole", "brown_conrady", "kannala_brandt"
COEFFICIENTS = {PINHOLE: (), BROWN_CONRADY: ("k1", "k2", "p1", "p2", "k3"), KANNALA_BRANDT: ("k1", "k2", "k3", "k4")}

_TERMS = ("k1", "k2", "k3", "k4", "p1", "p2")
_MAX_STEPS = 100


@dataclass(frozen=True, eq=False)
class Camera:
    """`K` may have skew. `dist_coeffs` are in OpenCV's order, and those that are left off at the end are 0."""

    K: Array
    model: str = PINHOLE
    dist_coeffs: Any = ()

    def __post_init__(self) -> None:
        if self.model not in COEFFICIENTS:
            raise InputError(unknown_name("camera model", self.model, COEFFICIENTS))
        K, given = finite_array(self.K, "K"), finite_array(self.dist_coeffs, "dist_coeffs").ravel()
        if K.shape != (3, 3) or K[1, 0] or K[2].tolist() != [0, 0, 1] or min(K[0, 0], K[1, 1]) <= 0:
            raise InputError("K must be [[fx, skew, cx], [0, fy, cy], [0, 0, 1]], with fx and fy above 0")
        count = len(COEFFICIENTS[self.model])
        if given[count:].any():
            raise InputError(f"a {self.model} camera has {count} distortion coefficients, not {len(given)}")
        object.__setattr__(self, "K", K)
        object.__setattr__(self, "dist_coeffs", np.concatenate([given, np.zeros(count)])[:count])

    @cached_property
    def terms(self) -> dict[str, float]:
        """k1 to k4, p1 and p2, with 0 for those that the model lacks."""
        return dict.fromkeys(_TERMS, 0.0) | dict(zip(COEFFICIENTS[self.model], self.dist_coeffs.tolist(), strict=True))

    def project(self, points: Array) -> Array:
        """(n, 2) pixels of (n, 3) points in the camera's frame. NaN behind a camera that is no fisheye."""
        x, y, z = _columns(points, 3)
        with np.errstate(all="ignore"):
            if self.model == KANNALA_BRANDT:
                off_axis = np.hypot(x, y)
                scale = np.arctan2(off_axis, z) / np.where(off_axis > 0, off_axis, 1.0)
            else:
                scale = 1 / np.where(z > 0, z, np.nan)
            a, b = _bend(x * scale, y * scale, tuple(self.terms.values()))
            (fx, skew, cx), (_, fy, cy), _ = self.K
            return np.column_stack([fx * a + skew * b + cx, fy * b + cy])

    def rays(self, pixels: Array) -> Array:
        """(n, 3) unit vectors, which `project` maps back to the pixels. NaN where the lens brings no ray."""
        (fx, skew, cx), (_, fy, cy), _ = self.K
        u, v = _columns(pixels, 2)
        b = (v - cy) / fy
        a = (u - cx - skew * b) / fx
        if self.dist_coeffs.any():
            _straighten(a, b, tuple(self.terms.values()), self._fold_radius)
        radius = np.hypot(a, b)
        if self.model == KANNALA_BRANDT:
            radius[radius > np.pi] = np.nan
            scale = np.sinc(radius / np.pi)
            return np.column_stack([a * scale, b * scale, np.cos(radius)])
        return np.column_stack([a, b, np.ones_like(a)]) / np.hypot(radius, 1.0)[:, None]

    def undistort(self, pixels: Array) -> Array:
        """(n, 2) points (x / z, y / z), as from `cv2.undistortPoints`. NaN without a ray that points forwards."""
        rays = self.rays(pixels)
        return rays[:, :2] / np.where(rays[:, 2:] > 0, rays[:, 2:], np.nan)

    def angle_of_slope(self, slope: float) -> float:
        """The angle from the axis at which the radial polynomial first flattens to `slope`. At 0 it folds back."""
        radius = self._radius_of_slope(slope)
        return min(radius, np.pi) if self.model == KANNALA_BRANDT else math.atan(radius)

    @cached_property
    def _fold_radius(self) -> float:
        return self._radius_of_slope(0.0)

    def _radius_of_slope(self, slope: float) -> float:
        k1, k2, k3, k4, _, _ = self.terms.values()
        squares = np.roots([9 * k4, 7 * k3, 5 * k2, 3 * k1, 1 - slope])
        return math.sqrt(min(squares.real[(squares.imag == 0) & (squares.real > 0)], default=math.inf))


def finite_array(values: Any, name: str) -> Array:
    """A float64 copy."""
    try:
        array = np.array(values, np.float64, order="C")
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is not an array of numbers ({error})") from error
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise InputError(f"{name}{place} is not finite")
    return array


def _columns(rows: Any, width: int) -> Array:
    """One point alone will do, and so will OpenCV's shape (n, 1, width)."""
    if np.shape(rows)[-1:] != (width,):
        raise InputError(f"the points must have shape (n, {width}), not {np.shape(rows)}")
    return np.asarray(rows, np.float64).reshape(-1, width).T


@inline
def _gain(square: Any, terms: tuple[float, ...]) -> Any:
    return 1 + square * (terms[0] + square * (terms[1] + square * (terms[2] + square * terms[3])))


@inline
def _gain_slope(square: float, terms: tuple[float, ...]) -> float:
    """By the square of the radius."""
    return terms[0] + square * (2 * terms[1] + square * (3 * terms[2] + square * 4 * terms[3]))


@inline
def _bend(a: Any, b: Any, terms: tuple[float, ...]) -> tuple[Any, Any]:
    square, p1, p2 = a * a + b * b, terms[4], terms[5]
    gain = _gain(square, terms) + 2 * (p1 * b + p2 * a)
    return a * gain + p2 * square, b * gain + p1 * square


@inline
def _radius_before(bent: float, terms: tuple[float, ...], fold: float) -> float:
    """Newton's method on the radial part, kept inside a bracket: alone it can leap past the fold."""
    low, high, radius = 0.0, fold, min(bent, 0.5 * fold)
    for _ in range(_MAX_STEPS):
        square = radius * radius
        excess = radius * _gain(square, terms) - bent
        if abs(excess) <= 1e-9 * bent:
            break
        low, high = (low, radius) if excess > 0 else (radius, high)
        radius -= excess / (_gain(square, terms) + 2 * square * _gain_slope(square, terms))
        if not low < radius < high:
            radius = 0.5 * (low + high)
    return radius


@kernel
def _straighten(a: Array, b: Array, terms: tuple[float, ...], fold: float) -> None:
    """The inverse of `_bend` inside the fold, in place: the radial part first, then Newton's method on the whole."""
    p1, p2 = terms[4], terms[5]
    for k in range(len(a)):
        bent = math.hypot(a[k], b[k])
        shrink = min(_radius_before(bent, terms, fold), 0.99 * fold) / bent if bent > 0 else 1.0
        x, y, found = a[k] * shrink, b[k] * shrink, False
        for _ in range(_MAX_STEPS // 5):
            u, v = _bend(x, y, terms)
            du, dv, square = u - a[k], v - b[k], x * x + y * y
            gain, slope = _gain(square, terms), 2 * _gain_slope(square, terms)
            xx = gain + slope * x * x + 2 * p1 * y + 6 * p2 * x
            yy = gain + slope * y * y + 6 * p1 * y + 2 * p2 * x
            xy = slope * x * y + 2 * p1 * x + 2 * p2 * y
            determinant = xx * yy - xy * xy
            x, y = x - (yy * du - xy * dv) / determinant, y - (xx * dv - xy * du) / determinant
            if abs(du) + abs(dv) <= 1e-12 * bent:  # and the step just taken has squared that
                found = determinant > 0 and square < fold * fold
                break
        a[k], b[k] = (x, y) if found else (np.nan, np.nan)
