"""Checking a folder, ours or the published one: its checksums, its files, and its manifests against both."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import isclose
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from vgb_core.errors import InputError
from vgb_core.extras import import_extra
from vgb_core.io.folder import match_splits, path_inside
from vgb_core.io.hdf5 import read_group, reading
from vgb_core.io.pnp import CONDITION, MANIFEST_TABLE, SCENE, VIEW, group_at, join_sample, read_pnp_manifest
from vgb_gen.dataset.batches import map_items
from vgb_gen.dataset.checksums import has_checksum, read_manifest
from vgb_gen.dataset.guard import was_built_in
from vgb_gen.dataset.layout import HDF5_DIR, INFO_FILE, MANIFEST_FILE, files_under, read_json
from vgb_gen.pnp.catalog import SPLIT_TABLES
from vgb_gen.pnp.checks import Findings
from vgb_gen.pnp.parts import camera_columns

if TYPE_CHECKING:
    import pandas as pd

_SECONDS_PER_SAMPLE = 1e-3
_PROBLEMS_PER_FILE = 10  # then its check ends


@dataclass
class PnPValidation(Findings):
    n_samples: int = 0  # that were checked
    notes: list[str] = field(default_factory=list)


class _File(NamedTuple):
    folder: Path
    name: str
    rows: "pd.DataFrame"
    checksum: str | None


def validate_pnp_dataset(
    folder: str | PathLike[str],
    *,
    splits: str | Sequence[str] | None = None,
    workers: int | None = None,
    checksums: bool = True,
) -> PnPValidation:
    """Check the samples of the splits that match `splits`, or of all. Nothing is written."""
    for module in ("h5py", "cv2"):
        import_extra(module, "pnp")
    folder = Path(folder).absolute()
    manifest, listed = read_pnp_manifest(folder), read_manifest(folder)
    selected = match_splits(manifest["split"].unique(), splits)
    rows, known = manifest[manifest["split"].isin(selected)], listed if checksums else {}
    result = PnPValidation(n_samples=len(rows), problems=list(_manifest_problems(folder, manifest, selected)))
    if listed or was_built_in(folder) or "pnp_version" in read_json(folder / INFO_FILE):
        result.problems += [
            f"{name}: is not in {MANIFEST_FILE}" for name in rows["file"].unique() if name not in listed
        ]
    else:
        result.notes.append(f"this folder has no {MANIFEST_FILE}, so no checksums were compared")
    for name in sorted(set(known).difference(manifest["file"])):
        if not has_checksum(path_inside(folder, name), known[name]):
            result.problems.append(f"{name}: is missing or differs from {MANIFEST_FILE}")
    files = [_File(folder, str(name), its, known.get(str(name))) for name, its in rows.groupby("file", dropna=False)]
    for found in map_items(_check_file, files, "checking", workers, _SECONDS_PER_SAMPLE * len(rows)):
        result.problems += found.problems
        result.deviations = {name: max(value, found.deviations[name]) for name, value in result.deviations.items()}
    return result


def _manifest_problems(folder: Path, manifest: "pd.DataFrame", selected: list[str]) -> Iterator[str]:
    import pandas as pd

    if manifest.empty:
        yield f"{MANIFEST_TABLE}: has no row"
    if manifest["sample_id"].duplicated().any() or manifest.duplicated(["file", "h5_path"]).any():
        yield f"{MANIFEST_TABLE}: a sample comes twice"
    if len(shared := manifest.groupby("scene_id")["split"].nunique().loc[lambda count: count > 1]):
        yield f"{MANIFEST_TABLE}: scene {shared.index[0]} is in more than one split"
    for name in sorted(set(files_under(folder, HDF5_DIR)).difference(manifest["file"])):
        if name.endswith(".h5"):
            yield f"{name}: is not in {MANIFEST_TABLE}; `vgb pnp generate` finishes an interrupted build"
    for split, name in SPLIT_TABLES.items():
        try:
            own = manifest[manifest["split"] == split].reset_index(drop=True)
            if split in selected and not pd.read_parquet(folder / name).reset_index(drop=True).equals(own):
                yield f"{name}: does not hold the {split} rows of {MANIFEST_TABLE}"
        except (OSError, ValueError):
            yield f"{name}: is missing or damaged"


def _check_file(file: _File) -> Findings:
    found = Findings()
    views: dict[str, list[dict[Any, Any]]] = {}
    for row in file.rows.to_dict("records"):
        views.setdefault(str(row["h5_path"]).rpartition("/")[0], []).append(row)
    try:
        path = path_inside(file.folder, file.name)
        if file.checksum and path.is_file() and not has_checksum(path, file.checksum):
            found.problems.append(f"differs from {MANIFEST_FILE}")
        with reading(path) as opened:
            for where, rows in views.items():
                if len(found.problems) < _PROBLEMS_PER_FILE:
                    _check_view(opened, where, rows, found)
    except InputError as error:
        found.problems.append(str(error).removeprefix(f"{file.folder / file.name}: "))
    return Findings(found.deviations, [f"{file.name}: {problem}" for problem in found.problems[:_PROBLEMS_PER_FILE]])


def _check_view(opened: Any, where: str, rows: list[dict[Any, Any]], found: Findings) -> None:
    try:
        group = group_at(opened, where)
        scene, view = read_group(group.parent, *SCENE), read_group(group, *VIEW)
        names = [row["h5_path"].rpartition("/")[2] for row in rows]
        conditions = [read_group(group_at(group, name), *CONDITION) for name in names]
        sample = join_sample(scene, view, conditions[0])
    except InputError as error:
        found.problems.append(f"{where}: {error}")
        return
    found.check_view(where, sample, zip(names, conditions, strict=True))
    shared = scene.attrs | view.attrs | camera_columns(sample) | {"num_points_3d": len(scene.arrays["points_3d"])}
    for row, condition in zip(rows, conditions, strict=True):
        if wrong := [
            name for name, value in (shared | condition.attrs).items() if _differs(row.get(name, value), value)
        ]:
            found.problems.append(f"{row['h5_path']}: differs from {MANIFEST_TABLE} in {', '.join(wrong)}")


def _differs(listed: Any, stored: Any) -> bool:
    """A manifest may leave out a coefficient that the lens lacks."""
    if isinstance(stored, float) and isinstance(listed, float | None):
        return not isclose(listed if listed is not None and listed == listed else 0.0, stored, rel_tol=1e-6)
    return bool(listed != stored)
