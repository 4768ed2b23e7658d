"""Our graphs beside the published statistics in `scripts/published`: ours over theirs, and for shares the difference.

Families use as many seeds as the published row. Splits use all their graphs in `full`, except the first 2,000 of
`train` and the first repetition of `bench_scale`.
"""

from pathlib import Path
from typing import Any

import pandas as pd

from timing.cases import CASES
from timing.harness import print_header, print_row
from vgb_core.jobs import Pool
from vgb_gen import generate_graph
from vgb_gen.dataset.design import GraphPlan, load_config

PUBLISHED = Path(__file__).parents[1] / "published"
_ERRORS = ["inlier_err_rot_deg_median", "inlier_err_dir_deg_median"]


def run() -> None:
    _families()
    _splits()


def _families() -> None:
    print_header("case", "cameras", "confusability", "degree", "matches", "rotation", "direction", "symmetric share")
    for row in pd.read_csv(PUBLISHED / "families.csv").to_dict("records"):
        given = {key: row[key] for key in ("n_nodes", "symmetry_confusability")}
        params = CASES[row["case"]] | given | {"store_points": False}
        stats = pd.json_normalize([generate_graph(params, seed).meta["stats"] for seed in range(row["seeds"])])
        ours = stats[["mean_degree", "median_n_matches", *_ERRORS]].mean().to_numpy()
        theirs = [row[key] for key in ("mean_degree", "median_matches", "inlier_rot_deg", "inlier_dir_deg")]
        share = (stats["outlier_counts.symmetry"] / stats["n_edges"]).mean() - row["symmetry_share"]
        print_row(row["case"], *given.values(), *(ours / theirs), f"{share:+.3f}")


def _splits() -> None:
    print_header("split", "graphs", "degree", "rotation", "direction", "outlier fraction")
    config = load_config("full")
    for row in pd.read_csv(PUBLISHED / "splits.csv").to_dict("records"):
        plans = config.plans(row["split"])[: 2000 : 3 if row["split"] == "bench_scale" else 1]
        with Pool() as pool:
            stats = pd.DataFrame([outcome.value for outcome in pool.run(_stats, plans)])
        errors = stats[_ERRORS].median().to_numpy() / [row["inlier_rot_deg"], row["inlier_dir_deg"]]
        fraction = stats["outlier_ratio"].mean() - row["outlier_fraction"]
        print_row(
            row["split"], len(stats), stats["mean_degree"].mean() / row["mean_degree"], *errors, f"{fraction:+.3f}"
        )


def _stats(plan: GraphPlan) -> dict[str, Any]:
    return plan.generate().meta["stats"]
