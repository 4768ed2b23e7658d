"""A model's input, from `Measurements` alone: finite numbers of order one, in the same columns for every graph.

Nothing here depends on the world frame, the numbering of cameras, the order of edges or which way one is stored.
What a graph lacks, or holds as NaN, gives zeros in its columns and in a `has_*` column.
"""

import numpy as np

from vgb_core import InputError, Measurements
from vgb_core.arrays import Array
from vgb_core.geometry.se3 import invert_poses
from vgb_core.geometry.so3 import normalize_quats
from vgb_torch.consistency import MAX_TRIANGLES, Edges, triangle_consistency

NODE_FEATURES = {
    "degree": "log of the number of edges",
    "closing": "mean over its edges of the share of triangles that close",
    "matches": "log of the mean matches of its edges",
    "visible": "log of the features in the image",
    "focal": "log of the focal length over the longer side of the image",
}

EDGE_FEATURES = {
    "has_matches": "1 if the matches are known",
    "has_sigma_rot": "1 if the rotation's sigma is known",
    "has_sigma_dir": "1 if the direction's sigma is known",
    "has_direction": "1 if the direction is known",
    "has_triangle": "1 if the edge lies on a triangle",
    "matches": "log of the matches",
    "sigma_rot": "log of the rotation's sigma",
    "sigma_dir": "log of the direction's sigma",
    "angle": "the measured rotation's angle",
    "triangles": f"the number of triangles, up to {MAX_TRIANGLES}",
    "closing": "the share of triangles whose rotations close to about 5 degrees",
    "rot_least": "log of the least rotation error of a triangle",
    "rot_tight": "weighted share of triangles whose rotations close to about 1 degree",
    "rot_loose": "the same, to about 5 degrees",
    "rot_sigmas": "the same, to about three sigmas",
    "dir_least": "log of the least direction error of a triangle",
    "dir_tight": "weighted share of triangles whose directions agree to about 1 degree",
    "dir_loose": "the same, to about 5 degrees",
    "dir_sigmas": "the same, to about three sigmas",
    "best_for": "log of the greatest weight of a triangle that agrees, over the edge's matches",
    "best_against": "the same for a triangle that disagrees",
    "source_matches": "log of the matches over the mean of the source camera's edges",
    "source_closing": "`closing`, less the mean of the source camera's edges",
    "source_ahead": "cosine from the source camera's optical axis to the target",
    "target_matches": "as `source_matches`, at the target",
    "target_closing": "as `source_closing`, at the target",
    "target_ahead": "as `source_ahead`, at the target",
}

_LEAST_ANGLE = 1e-4  # radians; logs level out below this, so that rounding errors do not show
_USUAL_ANGLE = 3e-3
_USUAL_COUNT = 100


def checked_edges(measurements: Measurements) -> Edges:
    with np.errstate(all="ignore"):
        q = normalize_quats(measurements["edge_q_meas"])
        tdir = measurements.arrays.get("edge_tdir_meas", np.zeros((len(q), 3)))
        tdir = tdir / np.sqrt(np.einsum("ij,ij->i", tdir, tdir))[:, None]
    if not np.isfinite(q).all():
        edge = np.argwhere(~np.isfinite(q))[0, 0]
        raise InputError(f"edge_q_meas[{edge}] is {measurements['edge_q_meas'][edge]}, which is not a rotation")
    if not np.isfinite(tdir).all():
        tdir[~np.isfinite(tdir).all(axis=1)] = 0.0
    sigma_rot, sigma_dir, matches = (
        _known(measurements, name, len(q))[0] for name in ("edge_sigma_rot", "edge_sigma_dir", "edge_n_matches")
    )
    i, j, tdir = measurements["edge_i"], measurements["edge_j"], np.concatenate([tdir, invert_poses(q, tdir)[1]])
    return Edges(i, j, q, tdir, np.minimum(sigma_rot, np.pi), np.minimum(sigma_dir, np.pi), matches)


def compute_features(measurements: Measurements, edges: Edges) -> tuple[Array, Array]:
    """`NODE_FEATURES` of the n cameras, and `EDGE_FEATURES` of the m stored edges and then of their m reverses."""
    n, m = measurements.n_nodes, measurements.n_edges
    agreement = triangle_consistency(n, edges)
    degree = _camera_sums(n, edges, None)
    mean_closing = _camera_sums(n, edges, agreement.closing) / np.maximum(degree, 1)
    mean_matches = _camera_sums(n, edges, edges.matches) / np.maximum(degree, 1)
    nodes = {
        "degree": np.log1p(degree) - 3,
        "closing": mean_closing,
        "matches": _log_count(mean_matches),
        "visible": _log_count(_known(measurements, "node_n_visible", n)[0]),
        "focal": _log_focal(measurements),
    }

    has_sigma_rot, has_sigma_dir = (_known(measurements, name, m)[1] for name in ("edge_sigma_rot", "edge_sigma_dir"))
    has_triangle, has_direction = agreement.triangles > 0, np.einsum("ij,ij->i", edges.tdir[:m], edges.tdir[:m]) > 0
    matches = np.maximum(edges.matches, 1)
    shared = agreement._asdict() | {
        "has_matches": edges.matches > 0,
        "has_sigma_rot": has_sigma_rot,
        "has_sigma_dir": has_sigma_dir,
        "has_direction": has_direction,
        "has_triangle": has_triangle,
        "matches": _log_count(edges.matches),
        "sigma_rot": _log_angle(edges.sigma_rot) * has_sigma_rot,
        "sigma_dir": _log_angle(edges.sigma_dir) * has_sigma_dir,
        "angle": 2 * np.arccos(np.minimum(edges.q[:, 3], 1)),
        "triangles": agreement.triangles / MAX_TRIANGLES,
        "rot_least": _log_angle(agreement.rot_least) * has_triangle,
        "rot_sigmas": agreement.rot_sigmas * has_sigma_rot,
        "dir_sigmas": agreement.dir_sigmas * has_sigma_dir,
        "dir_least": _log_angle(agreement.dir_least) * (has_triangle & has_direction),
        "best_for": np.log(agreement.best_for / matches + 0.05) * has_triangle,
        "best_against": np.log(agreement.best_against / matches + 0.05) * has_triangle,
    }
    at_i, at_j = (
        {
            "matches": np.log(matches / np.maximum(mean_matches, 1)[camera]),
            "closing": agreement.closing - mean_closing[camera],
            "ahead": toward_other[:, 2],
        }
        for camera, toward_other in ((edges.i, edges.tdir[m:]), (edges.j, edges.tdir[:m]))
    )
    edge_attr = np.empty((2, m, len(EDGE_FEATURES)), np.float32)
    for rows, (source, target) in zip(edge_attr, ((at_i, at_j), (at_j, at_i)), strict=True):
        columns = shared | {f"source_{k}": v for k, v in source.items()} | {f"target_{k}": v for k, v in target.items()}
        rows[:] = np.array([columns[name] for name in EDGE_FEATURES], np.float32).T
    x = np.stack([nodes[name] for name in NODE_FEATURES], axis=1, dtype=np.float32)
    return x, edge_attr.reshape(2 * m, len(EDGE_FEATURES))


def _known(measurements: Measurements, name: str, count: int) -> tuple[Array, Array]:
    """An array that cannot be negative, with zero where it is not known; and where it is."""
    values = measurements.arrays.get(name, np.full(count, np.nan)).astype(np.float32)
    known = np.isfinite(values) & (values >= 0)
    return np.where(known, values, 0), known


def _camera_sums(n_nodes: int, edges: Edges, values: Array | None) -> Array:
    return (np.bincount(edges.i, values, n_nodes) + np.bincount(edges.j, values, n_nodes)).astype(np.float32)


def _log_count(count: Array) -> Array:
    return np.log(np.where(count > 0, count, _USUAL_COUNT) / _USUAL_COUNT)


def _log_angle(radians: Array) -> Array:
    return np.log((radians + _LEAST_ANGLE) / _USUAL_ANGLE) / 2


def _log_focal(measurements: Measurements) -> Array:
    if "node_K" not in measurements or "node_image_size" not in measurements:
        return np.zeros(measurements.n_nodes)
    with np.errstate(all="ignore"):
        log = np.log(measurements["node_K"][:, 0] / measurements["node_image_size"].max(axis=1))
    return np.where(np.isfinite(log), log, 0)
