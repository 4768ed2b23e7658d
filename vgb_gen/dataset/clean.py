"""Removing what interrupted commands leave behind. Only files with names of our own making are touched."""

import re
from itertools import count
from os import PathLike
from pathlib import Path

from vgb_core.io.atomic import PARTIAL_SUFFIX
from vgb_gen.dataset.checksums import read_manifest
from vgb_gen.dataset.guard import locked, require_dataset
from vgb_gen.dataset.layout import (
    DOWNLOAD_DIR,
    HDF5_DIR,
    RESERVE_FILE,
    RESULT_DIRS,
    SHARDS_DIR,
    SPLITS_DIR,
    STATE_DIR,
    STATS_DIR,
    files_under,
)
from vgb_gen.dataset.shards import is_shard

_PARTIAL = re.compile(r"(.*/)?\.[0-9a-f]{32}" + re.escape(PARTIAL_SUFFIX))


def clean_dataset(folder: str | PathLike[str], *, dry_run: bool = False) -> list[str]:
    """Remove half-written files, unfinished downloads and shards that the manifest does not list. Gives their paths."""
    folder = Path(folder)
    require_dataset(folder)
    with locked(folder):
        manifest = read_manifest(folder)
        shards = [path for path in files_under(folder, SHARDS_DIR) if is_shard(path)] if manifest else []
        leftovers = _partial_files(folder) + files_under(folder, DOWNLOAD_DIR)
        leftovers += [path for path in shards if path not in manifest]
        leftovers += [RESERVE_FILE] if (folder / RESERVE_FILE).exists() else []
        for path in [] if dry_run else leftovers:
            (folder / path).unlink(missing_ok=True)
    return leftovers


def remove_partial_files(folder: Path) -> None:
    """The caller holds the lock."""
    for path in _partial_files(folder):
        (folder / path).unlink(missing_ok=True)


def set_results_aside(folder: Path) -> None:
    """Before the data that they describe is replaced. The caller holds the lock."""
    if results := [name for name in RESULT_DIRS if (folder / name).exists()]:
        aside = next(free for k in count(1) if not (free := folder / f"outdated-{k}").exists())
        aside.mkdir()
        for name in results:
            (folder / name).rename(aside / name)


def _partial_files(folder: Path) -> list[str]:
    """Not those under `benchmarks`, which a running benchmark may be writing."""
    inner = [
        path for name in (SPLITS_DIR, SHARDS_DIR, HDF5_DIR, STATS_DIR, STATE_DIR) for path in files_under(folder, name)
    ]
    return list(filter(_PARTIAL.fullmatch, [path.name for path in folder.iterdir()] + inner))
