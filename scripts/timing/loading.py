"""From a source to PyG `Data`, features included, on one thread.

Milliseconds for a graph of 300 cameras with 20 % outliers: the mean over three seeds of the best of five loads, with
files in the page cache. `npz` and `on demand` index a `ViewGraphDataset`; `Arrow` is `to_data` of a row of the stock
`load_dataset`. The targets are 15 ms from npz or Arrow and 40 ms on demand.

Then a graph of 100,000 cameras passes along each path, in a new process each time. Memory is that process's peak,
sampled every 10 ms, above what it held after its imports.
"""

import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import datasets

import viewgraphbench
from timing.harness import in_new_process, one_thread, print_header, print_row, seconds
from vgb_core import read_graph, read_index
from vgb_core.io.parquet import write_shard
from vgb_gen.dataset.build import build_dataset
from vgb_gen.simulate.params import FAMILIES
from vgb_torch import ViewGraphDataset, to_data

SEEDS = 3


def run() -> None:
    datasets.disable_progress_bars()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        _usual_graphs(Path(scratch, "usual"))
        _large_graph(Path(scratch, "large"))


def _config(families: list[str], n_nodes: int, seeds: int) -> dict[str, Any]:
    grid = {"kind": "grid", "seeds": seeds, "params": {"n_nodes": n_nodes, "outlier_ratio": 0.2}}
    return {"generation": {"write_g2o": False}, "splits": {name: grid | {"families": [name]} for name in families}}


def _stock(folder: Path, name: str, streaming: bool = False) -> Any:
    cache = str(folder.with_name("cache"))
    return datasets.load_dataset(str(folder), name, split="test", streaming=streaming, cache_dir=cache)


def _milliseconds(graphs: Any, convert: Callable[[Any], object] = lambda data: data) -> float:
    def load(index: int) -> None:
        convert(graphs[index])

    return 1000 * statistics.mean(seconds(partial(load, index), repeats=5) for index in range(SEEDS))


def _usual_graphs(folder: Path) -> None:
    config = _config(list(FAMILIES), 300, SEEDS)
    build_dataset(config, folder)
    print_header("family", "edges", "npz, ms", "Arrow, ms", "on demand, ms")
    with one_thread():
        for family in FAMILIES:
            print_row(
                family,
                round(read_index(folder, family)["n_edges"].mean()),
                _milliseconds(ViewGraphDataset(folder, family)),
                _milliseconds(_stock(folder, family).with_format("arrow"), to_data),
                _milliseconds(ViewGraphDataset(split=family, config=config)),
            )


def _first(rows: Any) -> object:
    return to_data(next(iter(rows.with_format("arrow"))))


def _ours(folder: Path, streaming: bool) -> Any:
    cache = folder.with_name("cache")
    return viewgraphbench.load("crowd", data_dir=folder, split="test", streaming=streaming, cache_dir=cache)


_PATHS: dict[str, Callable[[Path], object]] = {
    "npz to Parquet": lambda folder: write_shard(map(read_graph, folder.rglob("*.npz")), folder.with_name("shard")),
    "`ViewGraphDataset`": lambda folder: ViewGraphDataset(folder, "crowd")[0],
    "`load`, streaming, to `Data`": lambda folder: _first(_ours(folder, streaming=True)),
    "`load`, filling the cache, to `Data`": lambda folder: _first(_ours(folder, streaming=False)),
    "`load_dataset`, streaming, to `Data`": lambda folder: _first(_stock(folder, "crowd", streaming=True)),
    "`load_dataset`, filling the cache, to `Data`": lambda folder: _first(_stock(folder, "crowd")),
}


def _large_graph(folder: Path) -> None:
    build_dataset(_config(["crowd"], 100_000, 1), folder)
    edges, size = read_index(folder)["n_edges"][0], next(folder.rglob("*.npz")).stat().st_size
    print_header(f"100,000 cameras, {edges:,} edges, {size / 1e9:.2f} GB of npz", "seconds", "GB")
    for name in _PATHS:
        print_row(name, *in_new_process(partial(_prepare, name, folder), threads=1))


def _prepare(name: str, folder: Path) -> Callable[[], object]:
    datasets.disable_progress_bars()
    return partial(_PATHS[name], folder)
