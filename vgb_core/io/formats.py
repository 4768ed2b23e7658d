"""Reading and writing one graph, in the format that the file's suffix names."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from vgb_core.errors import InputError, unknown_name
from vgb_core.graph import ViewGraph
from vgb_core.io.npz import read_npz, write_npz

if TYPE_CHECKING:
    from vgb_core.io.g2o_write import Dialect


def read_graph(path: str | PathLike[str]) -> ViewGraph:
    """Read an `.npz` graph. It needs only `edge_i`, `edge_j` and `edge_q_meas`."""
    path = Path(path)
    if _suffix(path, ".npz", ".g2o") == ".g2o":
        from vgb_core.io.g2o_read import read_g2o

        return read_g2o(path)[0]
    return read_npz(path)


def write_graph(graph: ViewGraph, path: str | PathLike[str], *, dialect: "Dialect" = "gtsam") -> None:
    """Write `.npz`, which keeps everything, or `.g2o`. For the g2o program itself, pass `dialect="g2o"`."""
    path = Path(path)
    suffix = _suffix(path, ".npz", ".g2o")
    path.parent.mkdir(parents=True, exist_ok=True)
    if suffix == ".npz":
        write_npz(graph, path)
    else:
        from vgb_core.io.g2o_write import write_g2o  # Arrow takes a while to import

        write_g2o(graph, path, dialect)


def _suffix(path: Path, *valid: str) -> str:
    if path.suffix.lower() not in valid:
        raise InputError(f"{path}: {unknown_name('suffix', path.suffix, valid)}")
    return path.suffix.lower()
