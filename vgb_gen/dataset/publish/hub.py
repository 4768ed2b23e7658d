"""Uploading a folder to the Hugging Face Hub, and downloading one. `HF_TOKEN` or `hf auth login` gives the access."""

import glob
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import huggingface_hub as hub
from huggingface_hub.errors import HfHubHTTPError, RevisionNotFoundError
from huggingface_hub.utils import disable_progress_bars, httpx

from vgb_core.errors import InputError
from vgb_core.io.folder import INDEX_FILE, match_splits, path_inside, read_index
from vgb_core.progress import track
from vgb_gen.dataset.checksums import has_checksum, read_manifest, require_checksums
from vgb_gen.dataset.guard import locked, require_dataset, require_empty, was_built_in
from vgb_gen.dataset.layout import (
    CARD_FILE,
    DOWNLOAD_DIR,
    INFO_FILE,
    LICENSE_FILE,
    MANIFEST_FILE,
    SHARDS_DIR,
    SPLIT_FILE,
    SPLITS_DIR,
    STATE_DIR,
    STATS_FILES,
    TABLE_CONFIGS,
    files_under,
    is_result,
    read_json,
    split_of,
    update_file,
)
from vgb_gen.dataset.publish.card import update_card
from vgb_gen.dataset.publish.card_file import check_repo_id, has_our_card

_RECORD_FILE = f"{STATE_DIR}/pull.json"
_CATALOG = {INDEX_FILE, MANIFEST_FILE, INFO_FILE, CARD_FILE, LICENSE_FILE, *TABLE_CONFIGS.values(), *STATS_FILES}
_DOWNLOADS_AT_ONCE = 8


def push_dataset(folder: str | PathLike[str], repo_id: str, *, public: bool = False) -> str:
    """Upload the dataset, and nothing else that is in its folder. Gives the repository's address.

    A new repository is private, and one that is public already is refused, unless `public`.
    """
    folder = Path(folder).absolute()
    manifest, splits = read_manifest(folder), set(read_index(folder)["split"])
    require_dataset(folder)
    check_repo_id(repo_id)
    if not manifest:
        raise InputError(f"{folder}: {MANIFEST_FILE} is missing or lists no file")
    api = hub.HfApi()
    with locked(folder), _hub_errors(repo_id):
        require_checksums(folder, list(manifest), manifest, None)
        address = api.create_repo(repo_id, repo_type="dataset", private=not public, exist_ok=True)
        if not public and not api.dataset_info(repo_id).private:
            raise InputError(f"{repo_id} exists and is public; add --public to upload to it")
        update_card(folder, repo_id)
        unlisted = [path for path in files_under(folder) if path not in manifest and path != ".gitattributes"]
        api.upload_folder(
            repo_id=repo_id,
            repo_type="dataset",
            folder_path=folder,
            ignore_patterns=[glob.escape(path) for path in unlisted if not _describes_dataset(path)],
            delete_patterns=[f"{SHARDS_DIR}/{glob.escape(split)}/part-*.parquet" for split in sorted(splits)],
            commit_message="Upload with vgb push",
        )
    return str(address)


def pull_dataset(
    repo_id: str, out: str | PathLike[str], *, splits: str | Sequence[str] | None = None, revision: str | None = None
) -> list[str]:
    """Download the splits that match, or all, and bring those of earlier pulls up to date.

    Gives a line for each file that failed its checksum. No such file is put in the folder.
    """
    out = Path(out).absolute()
    check_repo_id(repo_id)
    record = read_json(out / _RECORD_FILE)
    if was_built_in(out) or record.get("repo_id") != repo_id:
        require_empty(out, f"an earlier pull of {repo_id}")
    with _hub_errors(repo_id), disable_progress_bars(), TemporaryDirectory() as temporary:
        api, preview = hub.HfApi(), Path(temporary)
        commit = api.dataset_info(repo_id, revision=revision).sha  # so that all files are of one upload
        remote = set(api.list_repo_files(repo_id, repo_type="dataset", revision=commit))
        download = partial(hub.hf_hub_download, repo_id, repo_type="dataset", revision=commit)
        for name in (INDEX_FILE, MANIFEST_FILE):
            if name not in remote:
                raise InputError(f"{repo_id} is not a view-graph dataset: it has no {name}")
            download(name, local_dir=preview)
        manifest = read_manifest(preview)
        wanted = {*match_splits(read_index(preview)["split"].unique(), splits), *record.get("splits", [])}
        files = [path for path in manifest if split_of(path) in wanted and path_inside(out, path)]
        catalog = [path for path in remote if _describes_dataset(path) and split_of(path) in (None, *wanted)]
        with locked(out):
            update_file(out / _RECORD_FILE, json.dumps({"repo_id": repo_id, "splits": sorted(wanted)}))
            superseded = [path for path in read_manifest(out) if path not in manifest and split_of(path)]
            fetch = partial(_fetch, download, out, manifest)
            failures = [f"{path}: is in {MANIFEST_FILE}, but not in {repo_id}" for path in files if path not in remote]
            files = [path for path in files if path in remote]
            with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as threads:
                failures += filter(None, track(threads.map(fetch, files), "downloading", len(files)))
                failures += filter(None, threads.map(fetch, catalog))
            for path in superseded:
                path_inside(out, path).unlink(missing_ok=True)
            shutil.rmtree(out / DOWNLOAD_DIR, ignore_errors=True)
            if has_our_card(out):
                update_card(out, repo_id)  # to list only the configs that are here
    return failures


def _fetch(download: Callable[..., str], out: Path, manifest: dict[str, str], path: str) -> str | None:
    """Gives the problem, if there is one. Our own card stays, with the notes below it, and is brought up to date."""
    target = path_inside(out, path)
    if has_checksum(target, manifest.get(path)) or (path == CARD_FILE and has_our_card(out)):
        return None
    fetched = Path(download(path, local_dir=out / DOWNLOAD_DIR))
    if path in manifest and not has_checksum(fetched, manifest[path]):
        target.unlink(missing_ok=True)
        return f"{path}: its checksum differs from that in {MANIFEST_FILE}"
    target.parent.mkdir(parents=True, exist_ok=True)
    fetched.replace(target)
    return None


def _describes_dataset(path: str) -> bool:
    return path in _CATALOG or is_result(path) or path == f"{SPLITS_DIR}/{split_of(path)}/{SPLIT_FILE}"


@contextmanager
def _hub_errors(repo_id: str) -> Iterator[None]:
    try:
        yield
    except RevisionNotFoundError as error:
        raise InputError(f"{repo_id} has no such revision") from error
    except httpx.HTTPError as error:
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            cause = "does not exist, or this account may not use it; log in with `hf auth login` or set HF_TOKEN"
            raise InputError(f"{repo_id} {cause}") from error
        raise ConnectionError(f"{hub.constants.ENDPOINT}: {error}") from error
