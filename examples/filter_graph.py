"""Remove wrong edges with the shipped GNN, so that a plain solver works: `python examples/filter_graph.py`."""

import baselines
import vgb_torch
from baselines.evaluation import Evaluator
from vgb_gen import generate_graph

graph = generate_graph({"family": "crowd", "n_nodes": 60, "outlier_ratio": 0.3}, seed=1)

scores = vgb_torch.load_filter()(graph.measurements())  # or, without a network, baselines.detect_outliers
clean = graph.with_edges(scores.outlier <= 0.5)

for title, each in (("before", graph), ("after", clean)):
    rotations = baselines.average_rotations(each.measurements(), "chordal_l2")  # least squares, which is not robust
    error = Evaluator("rotation").evaluate(each, rotations)["rot_median_deg"]
    print(f"{title}: {each.is_outlier.sum()} of {each.n_edges} edges are wrong; median error {error:.3f} degrees")
