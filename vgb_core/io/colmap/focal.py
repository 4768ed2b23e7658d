"""Focal lengths for the cameras of a COLMAP database that have no prior. COLMAP's guess can turn poses by degrees."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from vgb_core.arrays import Array
from vgb_core.geometry.quaternions import rotation_angle
from vgb_core.geometry.triangles import edge_triangles
from vgb_core.io.colmap.library import pycolmap, quiet
from vgb_core.io.colmap.two_view import HOMOGRAPHIES, Config, MatchedPair, pose_of_pair

ReadPairs = Callable[[Array | None], Iterable[MatchedPair]]  # those of these (k, 2) image ids, or all

_LEAST_PAIRS = 3  # to fit a focal length; one pair can be off by a factor of several
_TRIANGLES = 60
_POINTS = 30  # of a pair, enough to choose among the four poses of its matrix
_FACTORS = np.geomspace(1 / 3, 3, 9)  # on COLMAP's guess, which is 1.2 image widths
_CLEARLY = 1.5  # times better, to overrule the fit
_OPEN = 0.15  # with a larger misfit the triangles close at no focal length, and say nothing


def improve_focal_lengths(camera_of: dict[int, Any], read_pairs: ReadPairs) -> list[str]:
    """Change the cameras, and say how.

    They are fitted to the fundamental matrices, as by COLMAP's global mapper. That fails where all cameras look at one
    point, as around an object. So a multiple of the guess replaces the fit if the rotations then close better.
    """
    cameras = {camera.camera_id: camera for camera in camera_of.values()}
    guessed = [camera for camera in cameras.values() if not camera.has_prior_focal_length]
    if not guessed:
        return []
    guess = np.array([camera.mean_focal_length() for camera in guessed])
    focal_of, links = _fit_to_pairs(camera_of, read_pairs(None))
    best = np.array([focal_of.get(camera.camera_id, focal) for camera, focal in zip(guessed, guess, strict=True)])
    if len(ends := _sample_of_triangles(links)):
        pairs = [_thinned(pair) for pair in read_pairs(ends)]

        def misfit(focals: Array) -> float:
            _set_focal_lengths(guessed, focals)
            return _triangle_misfit(camera_of, pairs)

        factor = min(_FACTORS, key=lambda factor: misfit(guess * factor))
        for step in (1.15, 1.07, 1.035, 1.017, 1.008):
            factor = min((factor, factor / step, factor * step), key=lambda factor: misfit(guess * factor))
        best = guess * factor if misfit(guess * factor) < min(misfit(best) / _CLEARLY, _OPEN) else best
    _set_focal_lengths(guessed, best)
    said = [f"{len(guessed):,} of {len(cameras):,} cameras have no prior focal length"]
    if len(changed := np.flatnonzero(best != guess)):
        example = f"camera {guessed[changed[0]].camera_id}: {guess[changed[0]]:.0f} to {best[changed[0]]:.0f} pixels"
        said.append(f"for {len(changed):,} it was estimated from the pairs ({example})")
    if len(changed) < len(guessed):
        said.append(f"{len(guessed) - len(changed):,} keep COLMAP's guess, and their poses may be poor")
    return ["; ".join(said)]


def _set_focal_lengths(cameras: list[Any], focals: Array) -> None:
    for camera, focal in zip(cameras, focals, strict=True):
        params = np.array(camera.params)
        params[camera.focal_length_idxs()] *= focal / camera.mean_focal_length()
        camera.params = params


def _fit_to_pairs(camera_of: dict[int, Any], pairs: Iterable[MatchedPair]) -> tuple[dict[int, float], Array]:
    """The focal lengths by camera id, and a row for each pair: its two images and its number of matches."""
    uses: Counter[int] = Counter()
    links = []
    with TemporaryDirectory() as folder, quiet():
        path = Path(folder, "focal.db")
        with pycolmap.Database.open(path) as database, pycolmap.DatabaseTransaction(database):
            for camera in {camera.camera_id: camera for camera in camera_of.values()}.values():
                database.write_camera(camera, use_camera_id=True)
            for image, camera in camera_of.items():
                database.write_image(pycolmap.Image(str(image), camera_id=camera.camera_id, image_id=image), True)
            for pair in pairs:
                links.append((pair.first, pair.second, len(pair.points1)))
                if pair.F is not None and pair.config not in HOMOGRAPHIES:
                    geometry = pycolmap.TwoViewGeometry(config=Config.UNCALIBRATED, F=pair.F)
                    geometry.inlier_matches = np.zeros((1, 2), np.uint32)  # a pair counts if it has any
                    database.write_two_view_geometry(pair.first, pair.second, geometry)
                    uses.update({camera_of[image].camera_id for image in (pair.first, pair.second)})
        options = pycolmap.ViewGraphCalibrationOptions(random_seed=0, reestimate_relative_pose=False)
        pycolmap.calibrate_view_graph(path, options)
        with pycolmap.Database.open(path) as database:
            fitted = [camera for camera in database.read_all_cameras() if uses[camera.camera_id] >= _LEAST_PAIRS]
    return {camera.camera_id: camera.mean_focal_length() for camera in fitted}, np.array(links)


def _sample_of_triangles(links: Array) -> Array:
    """The pairs of some triangles, from the half whose weakest pair has most matches. Wrong pairs have few."""
    triangles = _triangles(links[:, :2], np.tile([0.0, 0.0, 0.0, 1.0], (len(links), 1)))[0]
    strong = triangles[np.argsort(-links[triangles, 2].min(axis=1), kind="stable")][: max(len(triangles) // 2, 10)]
    return links[np.unique(strong[:: len(strong) // _TRIANGLES + 1]), :2]


def _thinned(pair: MatchedPair) -> MatchedPair:
    step = len(pair.points1) // _POINTS + 1
    return pair._replace(points1=pair.points1[::step], points2=pair.points2[::step])


def _triangle_misfit(camera_of: dict[int, Any], pairs: list[MatchedPair]) -> float:
    """The geometric mean of the closures, each over its triangle's angles: a long lens makes all angles small."""
    poses = (pose_of_pair(pair, camera_of[pair.first], camera_of[pair.second]) for pair in pairs)
    q_ij = np.array([(1.0, 0.0, 0.0, 0.0) if pose is None else pose[0] for pose in poses])
    triangles, closure = _triangles(np.array([pair[:2] for pair in pairs]), q_ij)
    shares = closure / (rotation_angle(q_ij.T)[triangles].sum(axis=1) + 1e-3)
    return float(np.exp(np.log(shares + 1e-4).mean()))


def _triangles(ends: Array, q_ij: Array) -> tuple[Array, Array]:
    """One triangle on each edge that has any: (k, 3) edges, and (k,) the angles that they leave open."""
    images, rows = np.unique(ends.T, return_inverse=True)
    i, j = rows.astype(np.int32)
    found = edge_triangles(len(images), i, j, q_ij, 1)
    edges = np.flatnonzero(found.count)
    return np.column_stack([edges, found.legs[edges, 0]]), found.closure[edges, 0]
