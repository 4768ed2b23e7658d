"""Which kind of file holds a graph, reading it, and copying it without some of its edges."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from vgb_core.arrays import Array
from vgb_core.errors import InputError, naming
from vgb_core.graph import ViewGraph
from vgb_core.io import onedsfm
from vgb_core.io.atomic import atomic_folder, atomic_path
from vgb_core.io.colmap.model import images_file
from vgb_core.io.g2o.dialect import Dialect
from vgb_core.io.g2o.read import read_g2o
from vgb_core.io.npz import read_npz, write_npz
from vgb_core.io.reference import with_reference
from vgb_core.io.text import first_words, numbered_lines

Kind = Literal["npz", "g2o", "colmap", "1dsfm"]

KIND_OF_SUFFIX: dict[str, Kind] = {".npz": "npz", ".g2o": "g2o", ".db": "colmap", ".sqlite": "colmap"}

_KIND_OF_START: dict[bytes, Kind] = {b"PK\x03\x04": "npz", b"SQLite format 3\0": "colmap"}
_KINDS = "an npz or g2o file, a COLMAP database, or 1DSfM's EGs.txt or its folder"


@dataclass(frozen=True)
class Source:
    """Where a graph is. `path` is what the user named, and `file` holds the edges."""

    path: Path
    file: Path
    kind: Kind

    @classmethod
    def find(cls, path: Path) -> "Source":
        """By the file's first bytes, or else by its name, or else by its first line."""
        if path.is_dir():
            if (path / onedsfm.EDGES_FILE).is_file():
                return cls(path, path / onedsfm.EDGES_FILE, "1dsfm")
            found = "a COLMAP model, which has no edges" if images_file(path) else f"without {onedsfm.EDGES_FILE}"
            raise InputError(f"{path}: this folder is {found}; a graph is {_KINDS}")
        with naming(path):
            if path.exists() and not path.is_file():
                raise InputError("it is a pipe or a device; save it as a file first")
            with path.open("rb") as stream:
                start = stream.read(16)
            if not start:
                raise InputError("it is empty, and so has no edges")
            kinds = [kind for magic, kind in _KIND_OF_START.items() if start.startswith(magic)]
            return cls(path, path, kinds[0] if kinds else KIND_OF_SUFFIX.get(path.suffix.lower()) or _text_kind(path))

    @property
    def files(self) -> list[Path]:
        """All that may be read."""
        return [self.file, *(self.file.with_name(name) for name in onedsfm.FILES[1:] if self.kind == "1dsfm")]

    def read(self, dialect: Dialect = "gtsam") -> tuple[ViewGraph, Array]:
        """The graph as the file has it, and each edge's place there: its row, line or pair id."""
        if self.kind == "npz":
            graph = read_npz(self.file)
            return graph, np.arange(graph.n_edges)
        with naming(self.file):
            if self.kind == "colmap":
                from vgb_core.io.colmap.database import read_database  # it needs an extra

                graph, places = read_database(self.file)
            else:
                graph, places = read_g2o(self.file, dialect) if self.kind == "g2o" else onedsfm.read_edges(self.file)
        named_by_folder = self.file.name == onedsfm.EDGES_FILE
        graph.meta["graph_id"] = self.file.resolve().parent.name if named_by_folder else self.file.stem
        return graph, places

    def label(self, graph: ViewGraph, reference: Path | None) -> ViewGraph:
        """With the truth of `reference`, or else of the reference that came with the source."""
        own = self.file.with_name(onedsfm.REFERENCE_FILE)
        reference = reference or (own if self.kind == "1dsfm" and own.is_file() else None)
        return with_reference(graph, reference) if reference else graph

    def check_copy(self, out: Path) -> None:
        suffix = out.suffix.lower()
        if KIND_OF_SUFFIX.get(suffix, self.kind) != self.kind or suffix == ".tum":
            raise InputError(
                f"{out}: a copy has the format of {self.path.name}, and not {suffix}; use `vgb convert` next"
            )

    def copy_without(self, places: Array, out: Path) -> None:
        """The same kind of file, or folder, in which only the edges at these places differ."""
        out.parent.mkdir(parents=True, exist_ok=True)
        if self.kind == "npz":
            graph, rows = self.read()
            write_npz(graph.with_edges(np.delete(rows, places)), out)
        elif self.kind == "colmap":
            from vgb_core.io.colmap.database import copy_without_pairs

            copy_without_pairs(self.file, places, out)
        elif self.path == self.file:
            with atomic_path(out) as partial:
                _copy_without_lines(self.file, places, partial)
        else:
            found = [Path(inner, name) for inner, _, names in os.walk(self.path, followlinks=True) for name in names]
            earlier_copy = out.resolve()  # which may lie in the folder
            found = [file for file in found if file.is_file() and not file.resolve().is_relative_to(earlier_copy)]
            with atomic_folder(out, stale=[out / name for name in onedsfm.FILES]) as partial:
                for file in found:
                    (copy := partial / file.relative_to(self.path)).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, copy)
                _copy_without_lines(self.file, places, partial / self.file.name)


def _text_kind(path: Path) -> Kind:
    words = first_words(path)
    if path.name.lower().startswith("egs") or (len(words) == onedsfm.EDGE_WORDS and words[0].isdigit()):
        return "1dsfm"
    if words and words[0].lstrip("+-")[:1].isdigit():
        raise InputError(f"it is not a graph, but a table of {len(words)} columns; a graph is {_KINDS}")
    return "g2o"


def _copy_without_lines(path: Path, numbers: Array, out: Path) -> None:
    dropped = set(numbers.tolist())
    with out.open("wb") as stream:
        stream.writelines(line for number, line in numbered_lines(path) if number not in dropped)
