"""Build a dataset of your own design, and load it with `datasets`: `python examples/generate_dataset.py`.

It goes to `example-output/dataset`. As a YAML file, the same configuration serves `vgb generate --config`.
"""

import datasets

from vgb_core.io.arrow import row_to_graph
from vgb_gen.dataset.build import build_dataset

CONFIG = {
    "dataset": {"name": "Monuments", "seed": 1},
    "splits": {
        "look_alikes": {
            "kind": "sweep",
            "factor": "symmetry_confusability",
            "values": [0.0, 0.2, 0.4],
            "families": ["orbit"],
            "params": {"n_nodes": 40, "outlier_ratio": 0, "scene_params": {"symmetry_fold": 4}},
        },
    },
}

report = build_dataset(CONFIG, "example-output/dataset", workers=1)
print(f"{report.n_graphs} graphs, of which {report.n_made} are new")

rows = datasets.load_dataset("example-output/dataset", "look_alikes", split="test").with_format("arrow")
for graph in map(row_to_graph, rows):
    print(f"{graph.meta['graph_id']}: {graph.is_outlier.sum()} of {graph.n_edges} edges are wrong")
