"""What is in a graph: `python examples/inspect_graph.py [FILE]`. Without a file, it simulates one."""

import sys

import numpy as np

from vgb_core import read_graph
from vgb_core.arrays import OutlierType
from vgb_gen import generate_graph

graph = read_graph(sys.argv[1]) if sys.argv[1:] else generate_graph({"family": "crowd", "n_nodes": 60}, seed=1)

degrees = np.bincount(graph.edges.ravel(), minlength=graph.n_nodes)
print(f"{graph.n_nodes} cameras and {graph.n_edges} edges; the largest component has {len(graph.components()[0])}")
print(f"edges at a camera: {degrees.min()} to {degrees.max()}, median {np.median(degrees):g}")
print("a method may see:", *graph.measurements())

if "edge_outlier_type" in graph:  # a real graph has no truth, unless it is read with `reference=`
    for kind in np.unique(graph["edge_outlier_type"]):
        errors = graph["edge_err_rot_deg"][graph["edge_outlier_type"] == kind]
        name = OutlierType(kind).name.lower()
        print(f"outlier type {name}: {len(errors)} edges, median rotation error {np.nanmedian(errors):.3g} degrees")
