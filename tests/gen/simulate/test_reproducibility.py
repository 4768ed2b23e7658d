import csv
import hashlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from timing.cases import CASES
from timing.fidelity import PUBLISHED

from vgb_core import write_graph
from vgb_core.compiled import thread_limit
from vgb_gen import generate_graph
from vgb_gen.simulate.graph import GENERATOR_VERSION

PINNED = {name: case | {"n_nodes": 60} for name, case in CASES.items()} | {
    "retrieved": CASES["periodic_corridor"] | {"n_nodes": 420, "outlier_ratio": 0.1},
    "twoview": CASES["monument_fold2"] | {"n_nodes": 40, "noise_model": "twoview", "pixel_noise": 4},
    "heavy tails": {"family": "walk", "n_nodes": 60, "heavy_tail_df": 2},
}
DISCRETE = ["edge_i", "edge_j", "edge_n_matches", "edge_outlier_type", "edge_symmetry_id"]

# A change here changes users' datasets: it needs a new GENERATOR_VERSION, never just new digests.
DIGESTS = {
    "1": {
        "orbit": "616a559b57e5",
        "dome": "d7a113c48e6c",
        "corridor": "c3008a431eac",
        "lawnmower": "4b6a61e7c612",
        "crowd": "0bc9bc2ba29b",
        "walk": "7d612aaeae14",
        "manhattan": "4eaf8667310b",
        "orbit_fold4": "0a53433487e0",
        "dome_fold2": "2634209b9d09",
        "monument_fold4": "801f067a6ef9",
        "monument_fold2": "22dc814b66a0",
        "periodic_facade": "8c6a661d9c7b",
        "periodic_corridor": "c8bc3aca9b97",
        "twin_buildings": "7f52d0d3aeb2",
        "retrieved": "dca819ddfa97",
        "twoview": "850152fbb190",
        "heavy tails": "8a768e4698bf",
    }
}


def edge_digests():
    graphs = {name: generate_graph(params, 11) for name, params in PINNED.items()}
    stacked = {name: np.array([graph[array] for array in DISCRETE], "<i4") for name, graph in graphs.items()}
    return {name: hashlib.sha256(array.tobytes()).hexdigest()[:12] for name, array in stacked.items()}


def test_edges_matches_and_labels_are_pinned():
    assert edge_digests() == DIGESTS[GENERATOR_VERSION]


def test_code_for_a_generic_processor_gives_the_same_edges(checkout):
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "PYTHONPATH": str(checkout / "scripts")}
    assert (
        json.loads(subprocess.check_output([sys.executable, __file__], env=environment)) == DIGESTS[GENERATOR_VERSION]
    )


@pytest.mark.parametrize(
    "params",
    [CASES["periodic_corridor"] | {"n_nodes": 3000}, {"family": "lawnmower", "n_nodes": 600, "noise_model": "twoview"}],
)
def test_threads_do_not_change_a_byte(params, tmp_path):
    for threads in (1, 3):
        with thread_limit(threads):
            write_graph(generate_graph(params, 2), tmp_path / f"{threads}.npz")
    assert (tmp_path / "1.npz").read_bytes() == (tmp_path / "3.npz").read_bytes()


def test_the_metadata_makes_the_graph_again():
    graph = generate_graph(CASES["periodic_facade"] | {"n_nodes": 40}, 9)
    again = generate_graph(json.loads(json.dumps(graph.meta["params"])), graph.meta["seed"])
    assert again.meta == graph.meta and all(np.array_equal(again[name], graph[name]) for name in graph)


@pytest.mark.parametrize(
    "row",
    list(csv.DictReader((PUBLISHED / "families.csv").read_text().splitlines())),
    ids=lambda row: "-".join(list(row.values())[:3]),
)
def test_statistics_match_the_published_generator(row):
    params = CASES[row["case"]] | {key: row[key] for key in ("n_nodes", "symmetry_confusability")}
    made = [generate_graph(params | {"store_points": False}, seed).meta["stats"] for seed in range(int(row["seeds"]))]
    for ours, theirs in {
        "mean_degree": "mean_degree",
        "median_n_matches": "median_matches",
        "inlier_err_rot_deg_median": "inlier_rot_deg",
        "inlier_err_dir_deg_median": "inlier_dir_deg",
    }.items():
        assert np.mean([stats[ours] for stats in made]) == pytest.approx(float(row[theirs]), rel=0.2)
    share = np.mean([stats["outlier_counts"]["symmetry"] / stats["n_edges"] for stats in made])
    assert share == pytest.approx(float(row["symmetry_share"]), abs=0.04)


if __name__ == "__main__":
    print(json.dumps(edge_digests()))
