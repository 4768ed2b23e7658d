"""The view graph of the real photographs in `$VGB_REAL_DATA/eth3d/pipes`, and registration of each with its partner.

The partner is the image that shares most matches. There is no depth, so the true poses judge. A method's matches are a
grid of pixels, less those that it puts outside the moving image. Any plane's homography keeps to the epipolar lines, so
the last column looks along them too: at ORB corners, one a cell, whose match lies within a pixel of its true line.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name

import cv2
import numpy as np

from baselines.registration import METHODS
from baselines.registration.warps import as_warp, pixel_grid
from timing.harness import print_header, print_row
from vgb_core import InputError, ViewGraph
from vgb_core.arrays import Array
from vgb_core.io.images import read_image
from vgb_gen.pairs.graph import scene_graph
from vgb_gen.pairs.views import View, read_views

_SHRUNK_BY = 5
_CELL = 30  # pixels


def run() -> None:
    if "VGB_REAL_DATA" not in os.environ:
        print("Skipped: VGB_REAL_DATA does not name a folder of real data.")
        return
    with tempfile.TemporaryDirectory() as folder:
        scene = _repaired(Path(os.environ["VGB_REAL_DATA"]) / "eth3d/pipes", Path(folder) / "pipes")
        graph, views = scene_graph(scene), read_views(scene)
        errors = [float(np.nanmedian(graph[name])) for name in ("edge_err_rot_deg", "edge_err_dir_deg")]
        print_header("cameras", "edges", "median rotation error", "median direction error", "outliers")
        print_row(graph.n_nodes, graph.n_edges, *errors, graph.is_outlier.sum())
        rows = [row for i, j in _partners(graph) for row in _measure(views[i], views[j])]
    print_header("method", "pairs", "median px from the line", "mean", "% within 2 px", "% of corners within 3 px")
    for method in METHODS:
        lines, corners = zip(*(row[1:] for row in rows if row[0] == method), strict=True)
        off, missed = np.concatenate(lines), np.concatenate(corners)
        print_row(method, len(lines), np.median(off), off.mean(), 100 * np.mean(off < 2), 100 * np.mean(missed < 3))


def _repaired(source: Path, scene: Path) -> Path:
    """The public copy has shrunken images, and a model without its lines of keypoints and its points."""
    name = "dslr_calibration_undistorted"
    shutil.copytree(source / "images", scene / "images")
    (scene / name).mkdir()
    height, width = read_image(next(source.rglob("*.JPG"))).shape[:2]
    params = np.array((source / name / "cameras.txt").read_text().split()[-4:], float) / _SHRUNK_BY
    (scene / name / "cameras.txt").write_text(f"0 PINHOLE {width} {height} {' '.join(map(str, params))}\n")
    (scene / name / "images.txt").write_text((source / name / "images.txt").read_text().replace(".JPG", ".JPG\n"))
    (scene / name / "points3D.txt").touch()
    return scene


def _partners(graph: ViewGraph) -> list[tuple[int, int]]:
    strongest_first = graph.edges[np.argsort(-graph["edge_n_matches"])].tolist()
    return sorted({next((i, j) for i, j in strongest_first if k in (i, j)) for k in np.unique(graph.edges)})


def _measure(fixed: View, moving: View) -> Iterator[tuple[str, Array, Array]]:
    images = read_image(fixed.image_path), read_image(moving.image_path)
    grid = pixel_grid(*fixed.size)[_CELL // 2 :: _CELL, _CELL // 2 :: _CELL].reshape(-1, 2)
    corners, places = _corner_matches(*images)
    confirmed = np.flatnonzero(_off_line(fixed, moving, corners, places) < 1)
    confirmed = confirmed[np.unique(corners[confirmed] // _CELL, axis=0, return_index=True)[1]]
    for method, target in METHODS.items():
        try:
            warp = as_warp(resolve_name(target)(*images), fixed.size)
        except InputError as error:
            print(f"\n{method} failed on {fixed.name} and {moving.name}: {error}")
            continue
        moved = warp(grid)
        inside = ((moved > -0.5) & (moved < np.subtract(moving.size, 0.5))).all(axis=1)
        missed = np.hypot(*(warp(corners[confirmed]) - places[confirmed]).T)
        yield method, _off_line(fixed, moving, grid[inside], moved[inside]), missed


def _corner_matches(fixed: Array, moving: Array) -> tuple[Array, Array]:
    orb = cv2.ORB.create(8000, fastThreshold=5)
    (points, descriptors), (others, other_descriptors) = (orb.detectAndCompute(i, None) for i in (fixed, moving))
    matches = [
        m for m in cv2.BFMatcher(cv2.NORM_HAMMING, True).match(descriptors, other_descriptors) if m.distance < 50
    ]
    return np.array([points[m.queryIdx].pt for m in matches]), np.array([others[m.trainIdx].pt for m in matches])


def _off_line(fixed: View, moving: View, xy: Array, moved: Array) -> Array:
    """Pixels from the true epipolar line, in the moving image. The cameras have no distortion."""
    relative = moving.pose * fixed.pose.inverse()
    lines = np.cross(relative.translation, relative.rotation * fixed.rays(xy))
    per_pixel = lines[:, :2] / [moving.camera.focal_length_x, moving.camera.focal_length_y]
    return np.abs((lines * moving.rays(moved)).sum(axis=1)) / np.hypot(*per_pixel.T)
