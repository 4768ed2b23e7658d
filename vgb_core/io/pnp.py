"""Reading a PnP dataset, ours or the published one: its manifest, and the arrays behind a row."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vgb_core.errors import InputError
from vgb_core.geometry.lenses import Camera, finite_array
from vgb_core.io.folder import path_inside, rows_of_splits
from vgb_core.io.hdf5 import Group, read_group, reading
from vgb_core.pnp import PnPSample

if TYPE_CHECKING:
    import pandas as pd

MANIFEST_TABLE = "manifest.parquet"

# The arrays and the attributes that each level of a file must have.
SCENE = ("points_3d", "point_labels"), ("scene_type", "split")
VIEW = (
    ("K", "dist_coeffs", "pose_Rt", "camera_center", "points_2d_clean", "point_indices", "depths"),
    ("distortion_model", "image_width", "image_height", "fov_class", "hfov_deg"),
)
CONDITION = ("points_2d", "outlier_mask"), ("noise_sigma", "quantize", "outlier_ratio", "outlier_type", "num_outliers")

MANIFEST_COLUMNS = (
    *("sample_id", "file", "h5_path", "scene_id", "scene_type", "split", "num_points_3d", "scene_layout"),
    *("camera_id", "intrinsics_id", "pose_id", "camera_model", "fov_class", "hfov_deg", "vfov_deg"),
    *("image_width", "image_height", "fx", "fy", "cx", "cy", "skew", "distortion_level"),
    *("k1", "k2", "k3", "k4", "p1", "p2", "num_visible", "mean_depth", "condition_id", "condition_name"),
    *CONDITION[1],
)


def read_pnp_manifest(folder: str | PathLike[str], splits: str | Sequence[str] | None = None) -> "pd.DataFrame":
    """One row for each sample of the folder, or of the splits that match the shell-style patterns `splits`."""
    import pandas as pd

    path = Path(folder) / MANIFEST_TABLE
    if not path.is_file():
        raise InputError(f"{folder} is not a PnP dataset: it has no {MANIFEST_TABLE}; `vgb pnp generate` makes one")
    try:
        rows = pd.read_parquet(path)
    except (ValueError, OSError) as error:
        raise InputError(f"{path}: is cut short, or no Parquet file ({error})") from error
    if missing := [column for column in MANIFEST_COLUMNS if column not in rows]:
        raise InputError(f"{path}: no column {', '.join(missing)}")
    return rows_of_splits(rows, splits)


def read_pnp_sample(folder: str | PathLike[str], row: "Mapping[str, Any] | pd.Series") -> PnPSample:
    """The arrays of a manifest's row, from pandas or `datasets`. Only its `file` and `h5_path` are used."""
    with reading(path_inside(folder, row["file"])) as file:
        condition = group_at(file, row["h5_path"])
        view = condition.parent
        return join_sample(read_group(view.parent, *SCENE), read_group(view, *VIEW), read_group(condition, *CONDITION))


def group_at(file: Any, h5_path: str) -> Any:
    if h5_path not in file:
        raise InputError(f"has no group {h5_path}")
    return file[h5_path]


def join_sample(scene: Group, view: Group, condition: Group) -> PnPSample:
    """With the shapes and values checked."""
    arrays = scene.arrays | view.arrays | condition.arrays
    indices, n_points = arrays["point_indices"], len(arrays["points_3d"])
    n = len(indices)
    shapes = {"points_3d": (n_points, 3), "points_2d": (n, 2), "points_2d_clean": (n, 2), "depths": (n,)}
    shapes |= {"pose_Rt": (4, 4), "camera_center": (3,)}
    for name, shape in (shapes | {"point_labels": (n_points,), "point_indices": (n,), "outlier_mask": (n,)}).items():
        if arrays[name].shape != shape:
            raise InputError(f"{name} has shape {arrays[name].shape}, not {shape}")
    if indices.dtype.kind not in "iu" or ((indices < 0) | (indices >= n_points)).any():
        raise InputError(f"point_indices must be whole numbers below the scene's {n_points} points")
    numbers = {name: finite_array(arrays[name], name) for name in shapes}
    return PnPSample(
        **numbers | {"points_3d": numbers["points_3d"][indices]},
        outlier_mask=np.asarray(arrays["outlier_mask"], bool),
        point_indices=indices,
        point_labels=arrays["point_labels"][indices],
        camera=Camera(arrays["K"], view.attrs["distortion_model"], arrays["dist_coeffs"]),
        attrs=scene.attrs | view.attrs | condition.attrs,
    )
