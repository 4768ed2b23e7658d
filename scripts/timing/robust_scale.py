"""The default solvers on 100,000 cameras of each family, with all cores, each task in a fresh process.

Times run from `Measurements` to `Poses`; positions are given our rotations. Memory is the peak of the process, its
input included. Errors are medians, in degrees or percent. The floor starts from the truth on the true inliers, with
true rotations for the positions. The whole section takes about a quarter of an hour.
"""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from loky import ProcessPoolExecutor

import baselines
from baselines.evaluation import Evaluator
from timing.harness import print_header, print_row
from vgb_core import Measurements, Poses, ViewGraph
from vgb_gen import generate_graph
from vgb_gen.simulate.params import FAMILIES

N_NODES = 100_000
_FUNCTIONS = {"rotation": "average_rotations", "translation": "average_translations", "pgo": "optimize_poses"}


def run() -> None:
    print_header("family", "cameras", "edges", "task", "seconds", "CPU seconds", "GB", "error", "floor")
    for family in FAMILIES:
        graph = generate_graph({"family": family, "n_nodes": N_NODES, "store_points": False}, seed=1)
        rotations: list[Poses] = []
        for task in _FUNCTIONS:
            floor = _floor(task, graph)
            given = rotations if task == "translation" else []
            poses, *usage = _in_fresh_process(task, graph.measurements(metric=task == "pgo"), *given)
            rotations = [poses]
            key = "rot_median_deg" if task == "rotation" else "pos_median_percent"
            errors = [Evaluator(task).evaluate(graph, result)[key] for result in (poses, floor)]
            print_row(family, graph.n_nodes, graph.n_edges, task, *usage, *errors)


def _floor(task: str, graph: ViewGraph) -> Poses:
    m, truth = graph.measurements(metric=task == "pgo"), Poses(graph.R_wc, graph.centers)
    m = Measurements({name: m[name][~graph.is_outlier] if name.startswith("edge") else m[name] for name in m})
    return getattr(baselines, _FUNCTIONS[task])(m, *[truth] * (task == "translation"), start=truth)


def _in_fresh_process(task: str, *arguments: Any) -> tuple[Poses, float, float, float]:
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1) as pool:
        path = Path(folder) / "arguments.pickle"
        path.write_bytes(pickle.dumps(arguments))
        return pool.submit(_measure, task, path).result()


def _measure(task: str, path: Path) -> tuple[Poses, float, float, float]:
    with path.open("rb") as stream:
        arguments = pickle.load(stream)
    began, cpu_before, peak = time.perf_counter(), time.process_time(), 0
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(getattr(baselines, _FUNCTIONS[task]), *arguments)
        while wait([result], timeout=0.02).not_done:
            peak = max(peak, psutil.Process().memory_info().rss)
    return result.result(), time.perf_counter() - began, time.process_time() - cpu_before, peak / 1e9
