"""A textured room with boards standing in it, photographed through a fisheye lens and saved in ETH3D's layout.

The tests and the timings take their truth from here. The lens and the ray casting use nothing of the project or of
COLMAP. Pixel coordinates are those of the landmarks, with (0, 0) at the first pixel's centre.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np
from scipy.interpolate import RectBivariateSpline
from scipy.spatial.transform import Rotation

from vgb_core.arrays import Array

# fx fy cx cy k1 k2 p1 p2 k3 k4 sx1 sy1: made up, and about as strong as the lenses of ETH3D
_OWN_LENS = (3400, 3410, 3050, 2000, 0.2, 0.2, 1e-4, -2e-4, -0.15, 0.4, 1e-3, -5e-4)


@dataclass(frozen=True)
class Lens:
    """COLMAP's THIN_PRISM_FISHEYE."""

    width: int = 6048
    height: int = 4032
    params: tuple[float, ...] = _OWN_LENS

    @classmethod
    def read(cls, cameras_txt: Path) -> Self:
        _, _, width, height, *params = cameras_txt.read_text("utf-8").splitlines()[-1].split()
        return cls(int(width), int(height), tuple(map(float, params)))

    def shrunk(self, by: int) -> "Lens":
        return Lens(self.width // by, self.height // by, (*(value / by for value in self.params[:4]), *self.params[4:]))

    def project(self, points: Array) -> Array:
        radius = np.hypot(points[:, 0], points[:, 1]) + 1e-300
        angles = points[:, :2] * (np.arctan2(radius, points[:, 2]) / radius)[:, None]
        return self._distort(angles) * self.params[:2] + self.params[2:4] - 0.5

    def rays(self, xy: Array) -> Array:
        """At z = 1."""
        target = (xy + 0.5 - self.params[2:4]) / self.params[:2]
        angles = 0.7 * target
        for _ in range(150):
            angles += 0.3 * (target - self._distort(angles))
        theta = np.linalg.norm(angles, axis=1, keepdims=True) + 1e-300
        return np.column_stack([angles * np.tan(theta) / theta, np.ones(len(xy))])

    def all_rays(self) -> Array:
        """(height, width, 3), by a spline through exact ones."""
        y, x = np.linspace(0, self.height - 1, 65), np.linspace(0, self.width - 1, 97)
        knots = self.rays(np.stack(np.meshgrid(x, y), -1).reshape(-1, 2)).T.reshape(3, len(y), len(x))
        splines = (RectBivariateSpline(y, x, values) for values in knots)
        return np.dstack([s(np.arange(self.height), np.arange(self.width)).astype(np.float32) for s in splines])

    def _distort(self, angles: Array) -> Array:
        k1, k2, p1, p2, k3, k4, sx1, sy1 = self.params[4:]
        u, v = angles.T
        r2 = u * u + v * v
        radial = 1 + r2 * (k1 + r2 * (k2 + r2 * (k3 + r2 * k4)))
        x = u * radial + 2 * p1 * u * v + p2 * (r2 + 2 * u * u) + sx1 * r2
        y = v * radial + 2 * p2 * u * v + p1 * (r2 + 2 * v * v) + sy1 * r2
        return np.column_stack([x, y])


class Board(NamedTuple):
    corner: Array
    across: Array
    down: Array  # at a right angle to `across`


class Room:
    """Cameras in a row, `step` metres apart, that look along z at boards 3 to 6 m away and at a wall behind them."""

    def __init__(self, lens: Lens, n_views: int = 3, step: float = 0.5, seed: int = 0) -> None:
        self.lens, self._rng = lens, np.random.default_rng(seed)
        self.boards = [
            Board(*np.array([[-15.0, -9, 9], [30, 0, 0], [0, 11, 0]])),
            Board(*np.array([[-15.0, 1.8, 9], [30, 0, 0], [0, 0, -9]])),
        ]
        for x, z in zip((-3.2, -0.7, 1.8), self._rng.permutation([3.2, 4.4, 5.6]), strict=True):
            turn, top = self._rng.uniform(-0.5, 0.5), self._rng.uniform(-1.8, -0.6)
            across = self._rng.uniform(1.2, 1.8) * np.array([np.cos(turn), 0, np.sin(turn)])
            self.boards.append(Board(np.array([x, top, z]), across, np.array([0, 1.8 - top, 0])))
        row = np.outer(np.arange(n_views) - n_views // 2, [step, 0, 0])
        self.centers = row + self._rng.normal(0, 0.2 * step, (n_views, 3))
        self.R_wc = Rotation.from_rotvec(self._rng.normal(0, [0.04, 0.08, 0.04], (n_views, 3))).as_matrix()

    def cast(self, view: int, rays: Array) -> tuple[Array, Array, Array]:
        """For rays at z = 1: the depth of what each hits, the board's number, and the place on it from 0 to 1."""
        depth, number = np.full(rays.shape[:-1], np.inf, rays.dtype), np.zeros(rays.shape[:-1], np.uint8)
        place = np.zeros((*rays.shape[:-1], 2), rays.dtype)
        for k, (corner, across, down) in enumerate(self.boards):
            axes = np.array([across / (across @ across), down / (down @ down), np.cross(across, down)])
            u0, v0, height = (axes @ (self.centers[view] - corner)).astype(rays.dtype)
            du, dv, descent = (rays @ axis for axis in (axes @ self.R_wc[view].T).astype(rays.dtype))
            with np.errstate(divide="ignore", invalid="ignore"):  # a ray along the board
                z = -height / descent
                u, v = u0 + z * du, v0 + z * dv
            hit = (z > 0) & (z < depth) & (u >= 0) & (u <= 1) & (v >= 0) & (v <= 1)
            depth[hit], number[hit], place[hit, 0], place[hit, 1] = z[hit], k, u[hit], v[hit]
        return depth, number, place

    def points(self, view: int, xy: Array) -> Array:
        rays = self.lens.rays(xy)
        return (rays * self.cast(view, rays)[0][:, None]) @ self.R_wc[view] + self.centers[view]

    def observe(self, view: int, points: Array) -> tuple[Array, Array, Array]:
        """The exact pixels of points, which of them are in the image, and which are hidden behind something."""
        local = (points - self.centers[view]) @ self.R_wc[view].T
        xy = self.lens.project(local)
        inside = ((xy > -0.5) & (xy < np.array([self.lens.width, self.lens.height]) - 0.5)).all(axis=1)
        return xy, inside, self.cast(view, local / local[:, 2:])[0] < local[:, 2] * (1 - 1e-6)

    def write(self, scene: Path, known_share: float = 0.3) -> Path:
        """Depth is known at that share of the pixels, as a laser scan is sparse."""
        for part in ("images/dslr_images", "ground_truth_depth/dslr_images", "dslr_calibration_jpg"):
            (scene / part).mkdir(parents=True)
        rays, textures = self.lens.all_rays(), [self._texture(board) for board in self.boards]
        for view in range(len(self.centers)):
            depth, number, place = self.cast(view, rays)
            image = np.zeros(rays.shape, np.uint8)
            for k, texture in enumerate(textures):
                drawn = cv2.remap(texture, place * np.array(texture.shape[1::-1], "f4") - 0.5, None, cv2.INTER_LINEAR)
                np.copyto(image, drawn, where=(number == k)[..., None])
            cv2.imencode(".jpg", cv2.GaussianBlur(image, (3, 3), 0.6))[1].tofile(scene / "images" / name_of(view))
            depth[self._rng.random(depth.shape, np.float32) >= known_share] = np.inf
            depth.astype("<f4").tofile(scene / "ground_truth_depth" / name_of(view))
        self._write_model(scene / "dslr_calibration_jpg")
        return scene

    def _texture(self, board: Board) -> Array:
        """Blots of every size, down to about two pixels of the photographs."""
        per_metre = min(self.lens.params[0] / (board.corner[2] + 1), 200)
        size = np.array([np.linalg.norm(board.across), np.linalg.norm(board.down)]) * per_metre
        total = np.zeros((int(size[1]), int(size[0]), 3), np.float32)
        for grain in (2.5, 5, 10, 20, 40, 80):
            noise = self._rng.normal(size=(int(size[1] / grain) + 2, int(size[0] / grain) + 2, 3)).astype(np.float32)
            total += cv2.resize(noise * 0.4 + noise[..., :1], total.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        return np.clip(self._rng.uniform(90, 160, 3) + 20 * total, 0, 255).astype(np.uint8)

    def _write_model(self, folder: Path) -> None:
        lens, views = self.lens, range(len(self.centers))
        (folder / "cameras.txt").write_text(_line(0, "THIN_PRISM_FISHEYE", lens.width, lens.height, *lens.params))
        spots = self._rng.uniform(0, (lens.width - 1, lens.height - 1), (len(views), 60, 2))
        points = np.concatenate([self.points(view, spots[view]) for view in views])
        lines, tracks = [], [[] for _ in points]  # type: list[str], list[list[int]]
        for view in views:
            xy, inside, hidden = self.observe(view, points)
            seen = np.flatnonzero(inside & ~hidden)
            q_wxyz = Rotation.from_matrix(self.R_wc[view]).as_quat(scalar_first=True)
            image_id = len(views) - view  # ETH3D's ids need not follow the names
            lines.append(_line(image_id, *q_wxyz, *(-self.R_wc[view] @ self.centers[view]), 0, name_of(view)))
            lines.append(_line(*(value for k in seen for value in (*(xy[k] + 0.5), k + 1)), 1.5, 2.5, -1))
            for position, k in enumerate(seen):
                tracks[k] += [image_id, position]
        (folder / "images.txt").write_text("".join(lines))
        rows = (_line(k + 1, *points[k], 128, 128, 128, 0, *track) for k, track in enumerate(tracks) if track)
        (folder / "points3D.txt").write_text("".join(rows))


def name_of(view: int) -> str:
    return f"dslr_images/DSC_{view:04}.JPG"


def _line(*values: object) -> str:
    return " ".join(map(str, values)) + "\n"
