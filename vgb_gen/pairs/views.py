"""A scene's photographs, each with its lens, pose and depth map, and the rule that picks two of them."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vgb_core.arrays import Array
from vgb_core.errors import InputError
from vgb_core.extras import import_extra
from vgb_core.io.images import read_image
from vgb_gen.pairs.scenes import DEPTH, IMAGES, calibration_folder

pycolmap = import_extra("pycolmap", "pairs")

_FIRST_CENTRE = 0.5  # COLMAP's coordinate of the first pixel's centre; ours is 0
_MODEL_FILES = ("cameras.txt", "images.txt", "points3D.txt")


@dataclass(frozen=True)
class View:
    scene: Path
    name: str  # the path under `images`, and under the folder of depth maps
    camera: Any  # pycolmap.Camera
    pose: Any  # pycolmap.Rigid3d, world to camera
    point_ids: frozenset[int]  # of its reconstructed keypoints

    @property
    def image_path(self) -> Path:
        return self.scene / IMAGES / self.name

    @property
    def size(self) -> tuple[int, int]:
        return self.camera.width, self.camera.height

    def rays(self, xy: Array) -> Array:
        """(n, 3) points at z = 1 in the camera's frame; NaN where the lens has none."""
        return np.column_stack([self.camera.cam_from_img(xy + _FIRST_CENTRE), np.ones(len(xy))])

    def pixels(self, points: Array) -> Array:
        """Of points in the camera's frame; NaN behind it."""
        return self.camera.img_from_cam(points) - _FIRST_CENTRE

    def check_image(self) -> None:
        height, width = read_image(self.image_path).shape[:2]
        if (width, height) != self.size:
            raise InputError(
                f"the image {self.name} is {width} x {height} pixels, but its calibration is for {self._size_text()}; "
                "the images must not be resized or turned, and undistorted ones need their own calibration"
            )

    def read_depth(self) -> Array:
        """(height, width) camera z, mapped from the file: only the pixels in use are read."""
        path, (width, height) = self.scene / DEPTH / self.name, self.size
        if not path.is_file():
            raise InputError(f"there is no depth file {DEPTH}/{self.name}")
        if (size := path.stat().st_size) != 4 * width * height:
            hint = "; the calibration has no distortion, and ETH3D's depth maps belong to the distorted images"
            raise InputError(
                f"the depth file {self.name} has the wrong size: {size:,} bytes, where {self._size_text()} float32 "
                f"values are {4 * width * height:,}{hint if self.camera.is_undistorted() else ''}"
            )
        return np.memmap(path, "<f4", "r", shape=(height, width))

    def _size_text(self) -> str:
        return "{} x {}".format(*self.size)


def read_views(scene: Path) -> list[View]:
    """In the order of their names."""
    folder = calibration_folder(scene)
    model, views = _read_model(folder), []
    for image in model.images.values():
        point_ids = frozenset(point.point3D_id for point in image.points2D if point.has_point3D())
        views.append(View(scene, image.name, model.camera(image.camera_id), image.cam_from_world(), point_ids))
    if len(views) < 2:
        raise InputError(f"{folder.name} has {len(views)} images, and a pair needs 2")
    return sorted(views, key=lambda view: view.name)


def _read_model(folder: Path) -> Any:
    if missing := [name for name in _MODEL_FILES if not (folder / name).is_file()]:
        raise InputError(f"{folder.name} is not a whole COLMAP text model: it lacks {', '.join(missing)}")
    with tempfile.TemporaryDirectory(prefix="vgb-") as copy:
        try:
            for name in _MODEL_FILES:  # COLMAP stops at a byte order mark
                Path(copy, name).write_bytes((folder / name).read_text("utf-8-sig").encode())
            return pycolmap.Reconstruction(copy)
        except (ValueError, IndexError, RuntimeError) as error:
            cause = "a file is cut short, has been edited, or is of another model"
            raise InputError(f"{folder.name} is not a valid COLMAP model: {cause} ({error!s:.150})") from error


def choose_pair(views: list[View]) -> tuple[View, View]:
    """The middle view, and the first that shares most reconstructed keypoints with it."""
    fixed = views[len(views) // 2]
    moving = max((view for view in views if view is not fixed), key=lambda view: len(view.point_ids & fixed.point_ids))
    if not moving.point_ids & fixed.point_ids:
        raise InputError(f"no image shares a reconstructed keypoint with the middle one, {fixed.name}")
    return fixed, moving
