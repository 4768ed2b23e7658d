"""What pycolmap computes from a database's rows: better focal lengths, and each pair's relative pose."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from vgb_core.arrays import Array
from vgb_core.errors import InputError
from vgb_core.extras import import_extra

pycolmap = import_extra("pycolmap", "colmap")

_Config = pycolmap.TwoViewGeometryConfiguration
WATERMARK = int(_Config.WATERMARK)

_HOMOGRAPHIES = tuple(map(int, (_Config.PLANAR, _Config.PANORAMIC, _Config.PLANAR_OR_PANORAMIC)))
_LEAST_PARALLAX = np.radians(0.2)  # below it the direction is noise, and the pair is a pure rotation
_LEAST_PAIRS = 3  # to estimate a focal length; one pair can be off by a factor of several


class Pair(NamedTuple):
    first: int  # image ids
    second: int
    matches: Array  # (k, 2) of inlier keypoints
    config: int
    F: Array | None
    E: Array | None
    H: Array | None


def make_camera(camera_id: int, model: int, width: int, height: int, params: bytes, has_prior: int) -> Any:
    try:
        camera = pycolmap.Camera(camera_id=camera_id, model=pycolmap.CameraModelId(model), width=width, height=height)
        camera.params, camera.has_prior_focal_length = np.frombuffer(params), bool(has_prior)
        valid = camera.verify_params() and np.isfinite(camera.params).all() and camera.mean_focal_length() > 0
    except (TypeError, ValueError, RuntimeError):
        valid = False
    if not valid:
        raise InputError(f"camera {camera_id} is damaged, or pycolmap knows no focal length for its model {model}")
    return camera


def improve_focal_lengths(camera_of: dict[int, Any], pairs: Iterable[Pair]) -> list[str]:
    """Refit the cameras without a prior to the fundamental matrices, as COLMAP's global mapper does, and say so."""
    cameras = {camera.camera_id: camera for camera in camera_of.values()}
    guessed = [camera for camera in cameras.values() if not camera.has_prior_focal_length]
    if not guessed:
        return []
    uses: Counter[int] = Counter()
    with TemporaryDirectory() as folder, _quiet():
        path = Path(folder, "focal.db")
        with pycolmap.Database.open(path) as database, pycolmap.DatabaseTransaction(database):
            for camera in cameras.values():
                database.write_camera(camera, use_camera_id=True)
            for image, camera in camera_of.items():
                database.write_image(pycolmap.Image(str(image), camera_id=camera.camera_id, image_id=image), True)
            for pair in pairs:
                if pair.F is not None and pair.config not in _HOMOGRAPHIES:
                    geometry = pycolmap.TwoViewGeometry(config=_Config.UNCALIBRATED, F=pair.F)
                    geometry.inlier_matches = pair.matches[:1]  # a pair counts if it has any
                    database.write_two_view_geometry(pair.first, pair.second, geometry)
                    uses.update({camera_of[image].camera_id for image in (pair.first, pair.second)})
        options = pycolmap.ViewGraphCalibrationOptions(random_seed=0, reestimate_relative_pose=False)
        pycolmap.calibrate_view_graph(path, options)
        with pycolmap.Database.open(path) as database:
            fitted = {camera.camera_id: camera for camera in database.read_all_cameras()}
    changes = []
    for camera in guessed:
        before, after = camera.mean_focal_length(), fitted[camera.camera_id].mean_focal_length()
        if uses[camera.camera_id] >= _LEAST_PAIRS and after != before:
            camera.params = fitted[camera.camera_id].params
            changes.append(f"camera {camera.camera_id}: {before:.0f} to {after:.0f} pixels")
    lacking = f"{len(guessed)} of {len(cameras)} cameras have no prior focal length"
    notes = [f"{lacking}; for {len(changes)} it was estimated from the pairs ({changes[0]})"] if changes else []
    if kept := len(guessed) - len(changes):
        notes.append(f"{lacking}; {kept} keep COLMAP's guess, for lack of good pairs, and their poses may be poor")
    return notes


def relative_pose(pair: Pair, camera1: Any, points1: Array, camera2: Any, points2: Array) -> tuple[Array, Array] | None:
    """The quaternion and the unit direction, which is zero for a pure rotation. The points are those matched."""
    matches = np.repeat(np.arange(len(points1), dtype=np.uint32)[:, None], 2, axis=1)
    calibrated = camera1.has_prior_focal_length and camera2.has_prior_focal_length
    with _quiet():
        if pair.config in _HOMOGRAPHIES and pair.H is not None:
            geometry = pycolmap.TwoViewGeometry(config=_Config(pair.config), H=pair.H)
        elif pair.E is not None and (pair.F is None or (calibrated and pair.config == _Config.CALIBRATED.value)):
            geometry = pycolmap.TwoViewGeometry(config=_Config.CALIBRATED, E=pair.E)
        elif pair.F is not None:
            geometry = pycolmap.TwoViewGeometry(config=_Config.UNCALIBRATED, F=pair.F)
        else:  # matches that were imported without a model
            options = pycolmap.TwoViewGeometryOptions(min_num_inliers=6, ransac={"random_seed": 0})
            ends = camera1, points1, camera2, points2
            geometry = pycolmap.estimate_calibrated_two_view_geometry(*ends, matches, options)
            matches = geometry.inlier_matches
        geometry.inlier_matches = matches
        if not pycolmap.estimate_two_view_geometry_pose(camera1, points1, camera2, points2, geometry):
            return None
    q_ij, t_ij = np.array(geometry.cam2_from_cam1.rotation.quat), np.array(geometry.cam2_from_cam1.translation)
    if not np.isfinite([*q_ij, *t_ij]).all():
        return None
    moved = t_ij.any() and geometry.tri_angle >= _LEAST_PARALLAX
    return q_ij * np.copysign(1.0, q_ij[3]), t_ij / np.linalg.norm(t_ij) if moved else np.zeros(3)


@contextmanager
def _quiet() -> Iterator[None]:
    before, pycolmap.logging.minloglevel = pycolmap.logging.minloglevel, pycolmap.logging.FATAL.value
    try:
        yield
    finally:
        pycolmap.logging.minloglevel = before
