"""Wrong decisions of the GNN filter and of `robust` on the first 300 graphs of `test_realistic`, and its calibration.

A decision is wrong if a score is on the other side of 0.5 from its label. The target is a third fewer than `robust`.
"""

import numpy as np

import baselines
from baselines.evaluation.predictions import checked_scores
from timing.harness import print_header, print_row
from vgb_torch import LABELS, ViewGraphDataset, load_filter

GRAPHS = 300
BINS = (0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1)


def run() -> None:
    dataset, methods = (
        ViewGraphDataset(split="test_realistic", config="realistic"),
        (load_filter(), baselines.detect_outliers),
    )
    parts = []
    for graph in map(dataset.graph, range(GRAPHS)):
        scores = (checked_scores(method(graph.measurements()), graph.n_edges) for method in methods)
        parts.append([graph.outlier_labels(), *scores])
    wrong, gnn, robust = np.concatenate(parts, axis=1)

    print_header(f"wrong decisions on {len(wrong):,} edges", *LABELS, "all")
    for name, found in (("gnn", gnn), ("robust", robust)):
        mistakes = ((found > 0.5) != wrong).sum(axis=0)
        print_row(name, *mistakes, mistakes.sum())

    print_header("scores up to", "decisions", "mean score", "share wrong")
    counts, scored, seen = (np.histogram(gnn, BINS, weights=weights)[0] for weights in (None, gnn, wrong))
    for row in zip(BINS[1:], counts, scored / counts, seen / counts, strict=True):
        print_row(*row)
