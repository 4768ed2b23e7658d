"""A view graph from a scene's photographs, labelled by its poses. COLMAP finds and verifies the matches."""

import tempfile
from collections import defaultdict
from itertools import combinations
from pathlib import Path

from vgb_core import InputError, ViewGraph, read_graph
from vgb_core.io.colmap.library import pycolmap, quiet
from vgb_core.jobs import core_count
from vgb_core.pairs import photograph_workers
from vgb_core.progress import track
from vgb_gen.pairs.scenes import IMAGES, calibration_folder
from vgb_gen.pairs.views import View, read_views

MAX_IMAGES = 300  # every pair is matched
FEATURE_SIDE = 1600  # pixels

_BLOCK = 10  # images whose pairs are one step of the progress bar


def scene_graph(scene: Path) -> ViewGraph:
    """The cameras are in the order of the images' names, and keep their calibration. Depth is not needed."""
    try:
        views = read_views(scene)
        if len(views) > MAX_IMAGES:
            raise InputError(f"it has {len(views)} images, above the limit of {MAX_IMAGES}")
        for view in track(views, "checking images", len(views)):
            view.check_image()
        with tempfile.TemporaryDirectory(prefix="vgb-") as scratch, quiet():
            database = Path(scratch) / f"{scene.resolve().name}.db"
            _extract_features(database, views)
            _match(database, [view.name for view in views])
            return read_graph(database, reference=calibration_folder(scene))
    except InputError as error:
        raise InputError(f"{scene}: {error}") from error


def _extract_features(database: Path, views: list[View]) -> None:
    images, camera_ids = views[0].scene / IMAGES, {}
    with pycolmap.Database.open(database) as opened:
        for camera_id, camera in {view.camera.camera_id: view.camera for view in views}.items():
            camera.has_prior_focal_length = True
            camera_ids[camera_id] = opened.write_camera(camera)
    for view in track(views, "importing images", len(views)):  # one by one, which fixes their numbers
        reader = {"existing_camera_id": camera_ids[view.camera.camera_id]}
        pycolmap.import_images(database, images, image_names=[view.name], options=reader)
    threads = photograph_workers()
    options = {"max_image_size": FEATURE_SIDE, "num_threads": threads}
    starts = range(0, len(views), threads)
    for start in track(starts, "finding features", len(starts)):
        names = [view.name for view in views[start : start + threads]]
        pycolmap.extract_features(database, images, names, extraction_options=options)


def _match(database: Path, names: list[str]) -> None:
    blocks, pair_list = defaultdict(list), database.with_suffix(".txt")
    for i, j in combinations(range(len(names)), 2):
        blocks[i // _BLOCK, j // _BLOCK].append(f"{names[i]} {names[j]}\n")
    for lines in track(blocks.values(), "matching", len(blocks)):
        pair_list.write_bytes("".join(lines).encode())
        pycolmap.match_image_pairs(
            database,
            matching_options={"num_threads": core_count()},
            pairing_options={"match_list_path": pair_list},
            verification_options={"ransac": {"random_seed": 0}},
        )
