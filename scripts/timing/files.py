"""Reading and writing a g2o file of a million edges, in seconds on one thread, beside `viewgraphforge`.

Each reads the same file and writes the same simulated graph. `write, as read` writes the graph that we read, with its
6 x 6 matrices, which the peer cannot. Then `vgb solve` runs on a small file, from the start of Python to its exit.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from timing.harness import one_thread, print_header, print_row, seconds
from vgb_core import read_graph, write_graph
from vgb_core.extras import import_extra
from vgb_gen import generate_graph

EDGES = 1_000_000


def run() -> None:
    peer = import_extra("viewgraphforge", "peers")
    with TemporaryDirectory() as folder, one_thread():
        small, npz, g2o, out = (Path(folder, name) for name in ("small.g2o", "big.npz", "big.g2o", "out.g2o"))
        write_graph(generate_graph({"family": "crowd", "n_nodes": 100}, 1), small)
        graph = generate_graph({"family": "crowd", "n_nodes": 42_000}, 1)
        graph = graph.with_edges(np.arange(EDGES))
        write_graph(graph, npz)
        write_graph(graph, g2o)
        reading = seconds(partial(peer.read_g2o, str(g2o))), seconds(partial(read_graph, g2o), 3)
        theirs = seconds(partial(peer.write_g2o, peer.load_graph(str(npz)), str(out)))
        writing = theirs, seconds(partial(write_graph, graph, out), 3)
        again = theirs, seconds(partial(write_graph, read_graph(g2o), out), 3)
        print_header("job", "peer", "ours", "ratio")
        for job, (slow, fast) in (("read", reading), ("write", writing), ("write, as read", again)):
            print_row(job, slow, fast, slow / fast)
        command = [sys.executable, "-m", "vgb_cli", "solve", str(small), "--out", str(out), "--overwrite"]
        print_row("`vgb solve`", "", seconds(partial(subprocess.run, command, check=True, capture_output=True), 3), "")
