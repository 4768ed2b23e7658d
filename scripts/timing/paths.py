"""Each job on one graph, as a function and as a whole `vgb` command, at the usual size and at ten times it.

The graphs are aerial surveys of a town with the flaws of `realistic`. A function's time is the best of two calls, and a
command's is that of its second run, from the start of Python to its exit, so kernels are compiled.
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import baselines
import vgb_torch
import vgb_viz
from baselines.solution import solve
from timing.build import measure
from timing.harness import print_header, print_row, seconds
from vgb_core import read_graph, write_graph
from vgb_gen import generate_graph

SIZES = (300, 3000)
_FLAWS = {"focal_error": 0.03, "near_miss_ratio": 0.1, "wrong_pair_ratio": 0.05, "outlier_ratio": 0.02}


def run() -> None:
    with TemporaryDirectory() as scratch:
        small, large = (_times(Path(scratch, str(size)), size) for size in SIZES)
    print_header("job", *(f"{way}, {size:,}, s" for way in ("function", "command") for size in SIZES), "peak GB")
    for job in small:
        print_row(job, small[job][0], large[job][0], small[job][1], large[job][1], large[job][2])
    print_row("`--help`", "", "", min(measure("vgb", "--help").seconds for _ in range(5)), "", "")


def _times(folder: Path, n_nodes: int) -> dict[str, tuple[float, float, float]]:
    graph = generate_graph({"family": "lawnmower", "scene": "urban", "n_nodes": n_nodes} | _FLAWS, seed=12)
    npz, g2o, network = folder / "graph.npz", folder / "graph.g2o", vgb_torch.load_filter()
    write_graph(graph, npz)
    write_graph(graph, g2o)
    solved, clean = ([folder / name, "--overwrite"] for name in ("solved.g2o", "clean.npz"))
    jobs: dict[str, tuple[Callable[[], object], list[object]]] = {
        "convert g2o to npz": (lambda: write_graph(read_graph(g2o), folder / "x.npz"), ["convert", g2o, *clean]),
        "solve a g2o file": (
            lambda: solve(read_graph(g2o).measurements(metric=True)),
            ["solve", g2o, "--out", *solved],
        ),
        "solve from directions": (lambda: solve(graph.measurements()), ["solve", npz, "--use", "directions"]),
        "filter by `robust`": (
            lambda: baselines.detect_outliers(graph.measurements(metric=True)),
            ["filter", npz, "--out", *clean],
        ),
        "filter by `gnn`": (lambda: network(graph.measurements()), ["filter", npz, "--method", "gnn", "--out", *clean]),
        "draw": (
            lambda: vgb_viz.save(vgb_viz.sheet(graph), folder / "sheet.png"),
            ["visualize", npz, "--out", folder / "figures"],
        ),
    }
    times = {}
    for job, (function, arguments) in jobs.items():
        inside, command = seconds(function, 2), [measure("vgb", *arguments) for _ in range(2)][1]
        times[job] = inside, command.seconds, command.total_bytes / 1e9
    return times
