"""`vgb visualize` as a whole command, start-up included, with the solvers already compiled.

The smoke folder has results of the classical methods and `robust` on its `bench_*` splits.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from timing.harness import print_header, print_row, seconds
from vgb_core import ViewGraph, write_graph
from vgb_gen import generate_graph


def run() -> None:
    print_header("input", "s", "page, MB")
    with tempfile.TemporaryDirectory() as name:
        data, file = Path(name, "smoke"), Path(name, "graph.npz")
        _vgb("generate", "--out", data)
        _vgb("benchmark", "--data", data, "--splits", "bench_*", "--methods", "classical", "robust")
        _draw("smoke", Path(name, "figures"), "--data", data)
        for n_nodes in (10_000, 100_000):
            graph = generate_graph({"family": "crowd", "n_nodes": n_nodes, "store_points": False}, 7)
            for kind, stored in (("with", graph), ("without", ViewGraph(graph.measurements().arrays))):
                write_graph(stored, file)
                _draw(f"{graph!r} {kind} truth", Path(name, "figures"), file)


def _draw(label: str, out: Path, *arguments: object) -> None:
    time = seconds(partial(_vgb, "visualize", *arguments, "--out", out))
    print_row(label, time, (out / "index.html").stat().st_size / 1e6)


def _vgb(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "vgb_cli", *map(str, arguments)], check=True, capture_output=True)
