"""Rotations and then positions, by the classical and the default solvers: `python examples/solve_graph.py`."""

import baselines
from baselines.evaluation import Evaluator
from vgb_gen import generate_graph

graph = generate_graph({"family": "crowd", "n_nodes": 60, "outlier_ratio": 0.3}, seed=1)
measurements = graph.measurements()  # solvers never see the truth

for rotation_method, translation_method in (("chordal_l2", "linear_cross"), ("l1_irls", "lud"), ("robust", "robust")):
    rotations = baselines.average_rotations(measurements, rotation_method)
    poses = baselines.average_translations(measurements, rotations, translation_method)
    degrees = Evaluator("rotation").evaluate(graph, poses)["rot_median_deg"]
    metres = Evaluator("translation").evaluate(graph, poses)["pos_median_m"]
    print(f"{rotation_method}, then {translation_method}: median errors of {degrees:.3f} degrees and {metres:.3f} m")
