"""The default solvers beside pycolmap and GTSAM, on one thread, on the same graphs.

Our time runs from fresh `Measurements`, best of three; theirs is the solve call alone. GTSAM gets our rotations, since
pycolmap may leave cameras out. The time of its DCS includes pycolmap's rotation averaging, but not the fitting of the
centres that it starts from. Errors are medians, in degrees or percent.
"""

from collections.abc import Callable, Iterator
from functools import partial

import baselines
from baselines.evaluation import Evaluator
from baselines.peers import Stopwatch, colmap, gtsam
from timing.harness import one_thread, print_header, print_row, seconds
from vgb_core import Poses, ViewGraph
from vgb_gen import generate_graph
from vgb_gen.simulate.params import FAMILIES

SIZES = (300, 2500)


def run() -> None:
    print_header("task", "family", "cameras", "ours, ms", "peer, ms", "times faster", "our error", "peer's error")
    with one_thread():
        for n_nodes in SIZES:
            for family in FAMILIES:
                graph = generate_graph({"family": family, "n_nodes": n_nodes, "store_points": False}, seed=1)
                for task, work, theirs, peer_time in _cases(graph):
                    key = "rot_median_deg" if task == "rotation" else "pos_median_percent"
                    errors = [Evaluator(task).evaluate(graph, poses)[key] for poses in (work(), theirs)]
                    our_time = seconds(work, 3)
                    print_row(task, family, n_nodes, 1e3 * our_time, 1e3 * peer_time, peer_time / our_time, *errors)


def _cases(graph: ViewGraph) -> Iterator[tuple[str, Callable[[], Poses], Poses, float]]:
    plain, metric = graph.measurements, partial(graph.measurements, metric=True)
    chain, alone = Stopwatch(), Stopwatch()
    theirs = colmap.rotation_averaging(plain(), chain)
    yield "rotation", lambda: baselines.average_rotations(plain()), theirs, chain.seconds
    rotations = baselines.average_rotations(plain())
    theirs = gtsam.translation_recovery(plain(), rotations, alone)
    yield "translation", lambda: baselines.average_translations(plain(), rotations), theirs, alone.seconds
    theirs = gtsam.dcs(metric(), chain, rotations)
    yield "pgo", lambda: baselines.optimize_poses(metric()), theirs, chain.seconds
