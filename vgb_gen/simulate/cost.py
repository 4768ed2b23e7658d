"""What a graph will cost, from its parameters alone."""

from typing import NamedTuple

import psutil

from vgb_core.errors import InputError
from vgb_gen.simulate.params import MAX_POINTS, GraphParams
from vgb_gen.simulate.retrieval import ALL_PAIRS_UP_TO, neighbour_count
from vgb_gen.simulate.scenes import scene_size


_MEMORY_BYTES = psutil.virtual_memory().total


class Cost(NamedTuple):
    seconds: float  # on one core
    memory_bytes: int  # at the peak, beyond the program's own
    n_edges: int
    npz_bytes: int


def estimate_cost(params: GraphParams) -> Cost:
    n, points = params.n_nodes, scene_size(params)[0]
    candidates = n * (n - 1) / 2 if n <= ALL_PAIRS_UP_TO else n * neighbour_count(params)
    edges = min(n * params.retrieval_k, candidates)
    seconds = 2e-5 * n + 1e-6 * edges + 1e-7 * points + 3e-5 * edges * (params.noise_model == "twoview")
    return Cost(seconds, int(100 * points + 700 * edges + 2000 * n), int(edges), int(230 * edges + 5000 * min(n, 2000)))


def refuse_oversized(params: GraphParams) -> None:
    needed, memory, points = estimate_cost(params).memory_bytes, _MEMORY_BYTES, scene_size(params)[0]
    if points > MAX_POINTS:
        raise InputError(f"the scene would have {points:,} points, above the limit of {MAX_POINTS:,}")
    if needed > memory:
        raise InputError(f"this graph needs about {needed / 1e9:.1f} GB, but the machine has {memory / 1e9:.1f} GB")
