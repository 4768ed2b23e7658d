"""The graphs of a run: those of a dataset folder, of a plain folder of npz files, or of one file."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from baselines.evaluation.benchmark.samples import Sample
from vgb_core import InputError, ViewGraph, read_graph, read_index
from vgb_core.io.folder import INDEX_FILE, match_splits, path_inside
from vgb_core.io.npz import read_npz
from vgb_core.progress import track


@dataclass(frozen=True)
class GraphFile(Sample):
    path: Path

    def read(self) -> ViewGraph:
        return _read_once(self.path, self.checksum)


def list_graphs(data: Path, splits: Sequence[str] | None) -> tuple[list[GraphFile], list[str]]:
    """The graphs that can be read, and a line about each that cannot."""
    rows = index_rows(data.resolve(), splits)
    graphs, problems = [], []
    for path, row in track(rows, "reading graphs", len(rows)):
        try:
            graphs.append(_describe(path, row))
        except InputError as error:
            problems.append(str(error))
    if not graphs:
        raise InputError(problems[0] if problems else f"{data} holds no graph")
    return graphs, problems


def file_checksum(path: Path) -> str | None:
    """None if there is nothing to read. The system's ever-changing status files have size 0, and count as that."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


@lru_cache(maxsize=1)  # a graph's methods run one after another
def _read_once(path: Path, checksum: str) -> ViewGraph:
    return read_graph(path)


def index_rows(data: Path, splits: Sequence[str] | None) -> list[tuple[Path, dict[Any, Any]]]:
    loose = [data] if data.is_file() else sorted(data.glob("[!.]*.[nN][pP][zZ]"))
    if loose and not (data / INDEX_FILE).exists():
        (split,) = match_splits([loose[0].parent.name], splits)
        return [(path, {"split": split, "graph_id": path.stem}) for path in loose]
    return [(path_inside(data, row["npz_path"]), row) for row in read_index(data, splits).to_dict("records")]


def _describe(path: Path, row: dict[str, Any]) -> GraphFile:
    graph = read_npz(path, only=())
    design = graph.meta["design"] if isinstance(graph.meta.get("design"), dict) else {}
    columns = {"family": row.get("family"), "n_nodes": graph.n_nodes, "n_edges": graph.n_edges}
    level = design.get("value")
    columns |= {"factor": design.get("factor"), "value": json.dumps(level) if isinstance(level, list | dict) else level}
    checksum = str(file_checksum(path))
    return GraphFile(row["split"], row["graph_id"], checksum, _generator(graph.meta), columns, path)


def _generator(meta: dict[str, Any]) -> str:
    """The published format does not name its generator, as there was only one."""
    if "generator_version" not in meta:
        return "none: real or imported"
    return f"{meta.get('generator', 'viewgraphforge')} {meta['generator_version']}"
