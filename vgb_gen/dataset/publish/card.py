"""The dataset card, written from the folder's own files. Its header tells `load_dataset` where the rows are."""

import html
import re
from itertools import count
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import yaml

from vgb_core.arrays import markdown_table
from vgb_core.errors import InputError
from vgb_core.io.folder import read_index
from vgb_gen.dataset.checksums import joint_digest, read_manifest, sha256_file
from vgb_gen.dataset.guard import locked, require_dataset
from vgb_gen.dataset.index import lookup
from vgb_gen.dataset.layout import (
    CARD_FILE,
    DEFAULT_CONFIG,
    INFO_FILE,
    LICENSE_FILE,
    TABLE_CONFIGS,
    check_split_names,
    hub_configs,
    read_json,
    update_file,
)
from vgb_gen.dataset.shards import shards_by_split

if TYPE_CHECKING:
    import pandas as pd

_HERE = Path(__file__).parent
_REPO_ID = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
_END = "<!-- `vgb card{}` rewrites all above this line, and keeps what follows it. -->\n"
_END_PATTERN = re.compile("(?: --repo-id (\\S+))?".join(map(re.escape, _END.split("{}"))))
_SIZE_CLASSES = {10**3: "n<1K", 10**4: "1K<n<10K", 10**5: "10K<n<100K", 10**6: "100K<n<1M", 10**7: "1M<n<10M"}


def write_card(folder: str | PathLike[str], repo_id: str | None = None, out: str | PathLike[str] | None = None) -> Path:
    """Write the folder's `README.md` and `LICENSE`, or only the card, to the file `out`. `repo_id` is remembered."""
    folder = Path(folder)
    require_dataset(folder)
    check_repo_id(repo_id)
    if out is not None and Path(out).resolve() != (folder / CARD_FILE).resolve():
        if Path(out).is_dir():
            raise InputError(f"{out} is a folder; give the name of the card's file")
        _write(folder, Path(out), repo_id)
        return Path(out)
    with locked(folder):
        update_card(folder, repo_id)
    return folder / CARD_FILE


def update_card(folder: Path, repo_id: str | None = None) -> None:
    """The caller holds the lock. A licence that is there stays."""
    _write(folder, folder / CARD_FILE, repo_id)
    if not (folder / LICENSE_FILE).exists():
        update_file(folder / LICENSE_FILE, (_HERE / "data_license.txt").read_text("utf-8"))


def has_our_card(folder: Path) -> bool:
    return bool(_END_PATTERN.search(_read(folder / CARD_FILE)))


def check_repo_id(repo_id: str | None) -> None:
    if repo_id is not None and (not _REPO_ID.fullmatch(repo_id) or re.search(r"--|\.\.|[.-](/|$)", repo_id)):
        raise InputError(f"{repo_id!r} is not a repository id; it should look like owner/name")


def listed_files(folder: Path) -> set[str]:
    """The files that the header of the folder's card sends `load_dataset` to."""
    try:
        configs = next(yaml.safe_load_all(_read(folder / CARD_FILE)))["configs"]
        return {path for config in configs for files in config["data_files"] for path in files["path"]}
    except (yaml.YAMLError, StopIteration, KeyError, TypeError) as error:
        raise InputError("its header does not list the data files") from error


def _write(folder: Path, path: Path, repo_id: str | None) -> None:
    """Someone else's file of that name is kept under another."""
    old = _read(path)
    end = _END_PATTERN.search(old)
    repo_id = repo_id or (end[1] if end else None)
    check_repo_id(repo_id)
    card = _card_text(folder, repo_id) + _END.format(f" --repo-id {repo_id}" if repo_id else "")
    if old and not end:
        path.rename(next(kept for k in count(1) if not (kept := path.with_stem(f"{path.stem}.old-{k}")).exists()))
    update_file(path, card + (old[end.end() :] if end else ""))


def _read(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""


def _card_text(folder: Path, repo_id: str | None) -> str:
    import jinja2

    info, index = read_json(folder / INFO_FILE), read_index(folder)
    check_split_names(index["split"].unique())
    name = " ".join(str(info.get("name", "ViewGraphBench")).split())
    configs = _configs(folder)
    header = {
        "pretty_name": name,
        "license": "mit",
        "task_categories": ["graph-ml"],
        "tags": ["structure-from-motion", "view-graph", "rotation-averaging", "pose-graph-optimization", "synthetic"],
        "size_categories": [label for bound, label in _SIZE_CLASSES.items() if len(index) < bound][:1],
    } | ({"configs": configs} if configs else {})
    splits = _split_rows(index, info)
    loadable = {config["config_name"] for config in configs}
    example = min(filter(loadable.__contains__, splits), key=lambda split: splits[split]["edges"], default=None)
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"text": _as_text, "bibtex": _as_bibtex, "url": quote}
    return environment.from_string((_HERE / "card.md.jinja").read_text("utf-8")).render(
        header=yaml.safe_dump(header, sort_keys=False, width=10_000),
        name=name,
        info=info,
        seed=lookup(info, "config.dataset.seed"),
        repo_id=repo_id,
        splits=splits,
        loadable=loadable,
        example=(example, *hub_configs([example])[example]) if example else None,
        arrays=markdown_table(),
        leaderboard=_as_section(_read(folder / "benchmarks" / "leaderboard.md")),
        figures=sorted(folder.glob("figures/*.png")),
    )


def _configs(folder: Path) -> list[dict[str, Any]]:
    """The tables come first, since the first config must exist even in a partial download.

    `datasets` caches by the header's text, not by the files. So each description holds a digest of its files.
    """
    manifest = read_manifest(folder)
    tables = {name: path for name, path in TABLE_CONFIGS.items() if (folder / path).is_file()}
    checksums = manifest | {path: sha256_file(folder / path) for path in tables.values()}
    shards = {s: paths for s, paths in shards_by_split(manifest).items() if all((folder / p).is_file() for p in paths)}
    files = {name: {"graphs": [path]} for name, path in tables.items()}
    for name, roles in hub_configs(shards).items():
        files[name] = {role: list(shards[split]) for role, split in roles.items()}
    # To `datasets`, a config called `default` is the default whatever the card says, and a second one is an error.
    default = next(filter(files.__contains__, ("default", DEFAULT_CONFIG, *shards, *tables)), None)
    return [
        {
            "config_name": name,
            "description": f"content {joint_digest(checksums[path] for paths in roles.values() for path in paths)}",
            "data_files": [{"split": role, "path": paths} for role, paths in roles.items()],
        }
        | ({"default": True} if name == default else {})
        for name, roles in files.items()
    ]


def _split_rows(index: "pd.DataFrame", info: dict[str, Any]) -> dict[str, dict[str, Any]]:
    needed = ["n_nodes", "n_edges", "mean_degree", "outlier_ratio", "inlier_err_rot_deg_median"]
    if missing := [column for column in needed if column not in index]:
        raise InputError(f"the index has no column {', '.join(missing)}")
    if len(index) and (text := [column for column in needed if index[column].dtype.kind not in "if"]):
        raise InputError(f"the index has text among the numbers of {', '.join(text)}; `vgb validate` shows where")
    rows = {}
    for split, graphs in index.groupby("split"):
        spec = (lookup(info, "config.splits") or {}).get(split, {})
        design = (
            f"{spec['factor']}: {', '.join(map(str, spec['values']))}" if "factor" in spec else spec.get("kind", "")
        )
        rows[str(split)] = {
            "design": design,
            "graphs": len(graphs),
            "planned": info.get("splits", {}).get(split, {}).get("n_graphs_planned", len(graphs)),
            "smallest": graphs["n_nodes"].min(),
            "largest": graphs["n_nodes"].max(),
            "cameras": graphs["n_nodes"].sum(),
            "edges": graphs["n_edges"].sum(),
            "degree": graphs["mean_degree"].mean(),
            "outliers": graphs["outlier_ratio"].mean(),
            "error": graphs["inlier_err_rot_deg_median"].astype(float).median(),
        }
    return rows


def _as_section(page: str) -> str:
    """A Markdown page without its title, and with its other headings one level down."""
    return re.sub(r"^#+ ", r"#\g<0>", re.sub(r"\A# .*", "", page), flags=re.MULTILINE).strip()


def _as_text(value: object) -> str:
    """Neither Markdown nor HTML finds markup in this, nor a link."""
    return re.sub(
        r"[\\`*\[\]|~#$!@]|:(?=\S)|\b_|_\b|(?<=www)\.", r"\\\g<0>", html.escape(" ".join(str(value).split()), False)
    )


def _as_bibtex(value: object) -> str:
    return re.sub(r"[&%$#_]", r"\\\g<0>", re.sub(r"[\\{}`<>^~\s]+", " ", str(value)).strip())
