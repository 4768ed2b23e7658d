"""The metrics of one graph beside the peer's, on one thread, best of five calls.

The estimate is the truth in another gauge, with heavy-tailed errors and a tenth of the cameras far off. Edge scores
are for 20 edges a camera. *Difference* is the largest among the figures that both report.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation
from viewgraphforge.benchmark import metrics as peer

from baselines.evaluation.metrics import Metrics, outlier_metrics, position_metrics, rotation_metrics
from timing.harness import one_thread, print_header, print_row, seconds

SIZES = (300, 2500)

# The peer's name for each of our figures.
_PEERS_NAMES = (
    {f"rot_{name}_deg": f"rot_{name}_deg" for name in ("median", "mean", "rms", "p90")}
    | {f"rot_below_{limit}deg": f"rot_acc_{limit}deg" for limit in (1, 3, 5, 10)}
    | {f"pos_{name}_m": f"pos_{name}" for name in ("median", "mean", "rms")}
    | {name: f"out_{name}" for name in ("precision", "recall", "f1", "ap")}
)


def run() -> None:
    print_header("metric", "cameras", "ours, ms", "peer, ms", "times faster", "difference, %")
    with one_thread():
        for n_nodes in SIZES:
            for name, ours, theirs in _cases(n_nodes):
                figures, peers = ours(), theirs()
                difference = max(abs(figures[k] / peers[_PEERS_NAMES[k]] - 1) for k in figures if k in _PEERS_NAMES)
                our_time, peer_time = seconds(ours, 5), seconds(theirs, 5)
                print_row(name, n_nodes, 1e3 * our_time, 1e3 * peer_time, peer_time / our_time, 100 * difference)


def _cases(n_nodes: int) -> Iterator[tuple[str, Callable[[], Metrics], Callable[[], Metrics]]]:
    rng = np.random.default_rng(n_nodes)
    level = np.where(rng.random((n_nodes, 1)) < 0.1, 0.3, 0.01)
    turns, shifts = rng.standard_t(5, (2, n_nodes, 3)) * level
    true, gauge = Rotation.random(n_nodes, rng), Rotation.random(rng=rng)
    R_wc = (Rotation.from_rotvec(turns) * true * gauge).as_matrix()
    yield (
        "rotation",
        partial(rotation_metrics, R_wc, true.as_quat()),
        partial(peer.rotation_metrics, R_wc, true.as_matrix()),
    )

    true_centers = rng.normal(size=(n_nodes, 3)) * [30, 20, 2]
    for name, free_scale in (("position, rigid", False), ("position, similarity", True)):
        centers = gauge.apply(true_centers + 10 * shifts) * (0.1 if free_scale else 1.0) + 5.0
        ours = partial(position_metrics, centers, true_centers, free_scale=free_scale)
        yield name, ours, partial(peer.position_metrics, centers, true_centers, free_scale)

    wrong = rng.random(20 * n_nodes) < 0.2
    scores = 0.6 * rng.random(len(wrong)) + 0.3 * wrong
    yield (
        "outliers",
        partial(outlier_metrics, scores, wrong),
        partial(peer.outlier_metrics, scores > 0.5, wrong, scores),
    )
