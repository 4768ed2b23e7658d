"""The errors of measured rotations in simulated graphs, beside those of the real graphs in `$VGB_REAL_DATA/graphs`.

A simulated row is over the first 200 graphs of its split: the median graph, and in brackets the 5th and 95th
percentile. A near miss is a wrong rotation (above 5 degrees) that is below 30.
"""

import os
from pathlib import Path

import numpy as np

from baselines.evaluation.truth import edge_errors_deg
from timing.harness import print_header, print_row
from vgb_core import ViewGraph, read_graph
from vgb_gen.dataset.design import load_config


def run() -> None:
    print_header("graphs", "median error, degrees", "wrong, %", "near misses, % of wrong", "matches")
    for config, split in (("full", "test_wild"), ("realistic", "test_realistic")):
        plans = load_config(config).plans(split)
        figures = np.nanpercentile([_figures(plans[k].generate()) for k in range(200)], [50, 5, 95], axis=0)
        print_row(split, *("{:.3g} ({:.3g} to {:.3g})".format(*column) for column in figures.T))
    if "VGB_REAL_DATA" in os.environ:
        for path in sorted(Path(os.environ["VGB_REAL_DATA"]).glob("graphs/*.npz")):
            print_row(path.stem, *_figures(read_graph(path)))


def _figures(graph: ViewGraph) -> list[float]:
    """The last is the median matches of the wrong edges over those of the right ones."""
    error = edge_errors_deg(graph)[:, 0]
    known = np.isfinite(error)
    error = error[known]
    wrong, matches = error > 5, graph.arrays.get("edge_n_matches", np.full(graph.n_edges, np.nan))[known]
    figures = [np.median(error), 100 * wrong.mean()]
    if wrong.all() or not wrong.any():
        return [*figures, np.nan, np.nan]
    return [*figures, 100 * np.mean(error[wrong] < 30), np.median(matches[wrong]) / np.median(matches[~wrong])]
