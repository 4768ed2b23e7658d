"""Rank a function of your own beside a built-in method: `python examples/benchmark_method.py`.

The graphs and the tables, in LaTeX too, go to `example-output/benchmark`.
"""

from pathlib import Path

import numpy as np

from baselines.evaluation.benchmark.runner import run_benchmark
from vgb_core import Measurements, write_graph
from vgb_gen import generate_graph


def few_matches(measurements: Measurements) -> np.ndarray:
    """An outlier score for each edge: above 0.5 if it has under a quarter of the usual matches."""
    matches = measurements["edge_n_matches"]
    return 1 / (1 + 4 * matches / np.median(matches))


if __name__ == "__main__":  # the benchmark's workers import this file to find the function
    folder = Path("example-output/benchmark")
    for seed in range(4):
        write_graph(generate_graph({"n_nodes": 40, "outlier_ratio": 0.2}, seed=seed), folder / f"orbit-{seed}.npz")
    methods = [f"mine={__file__}:few_matches", "cycle_consistency"]
    print(run_benchmark(folder, tasks=["outlier"], methods=methods, workers=1).markdown)
