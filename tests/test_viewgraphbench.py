import pickle
import shutil

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from datasets.distributed import split_dataset_by_node

import viewgraphbench
from vgb_core import InputError, ViewGraph, read_graph, read_index, write_graph
from vgb_core.arrays import ARRAYS
from vgb_core.io.arrow import row_to_graph
from vgb_gen.dataset.design import load_config


def tiny(seed=1):
    wild = {"kind": "wild", "sampler": {"n_nodes": {"min": 15, "max": 25}, "noise_model": "analytic"}}
    noise = {"kind": "sweep", "factor": "pixel_noise", "values": [1, 2], "families": ["orbit"], "seeds": 1}
    splits = {"train": wild | {"count": 6}, "val": wild | {"count": 2}, "bench_noise": noise}
    return {"dataset": {"seed": seed}, "defaults": {"n_nodes": 20}, "splits": splits}


def write_folder(folder, config):
    """The least that a folder needs: graphs, and an index that names them."""
    rows = []
    for split, plans in load_config(config).splits.items():
        for number, plan in enumerate(plans):
            graph = plan.generate()
            write_graph(graph, folder / split / f"{number}.npz")
            rows.append({"graph_id": graph.meta["graph_id"], "split": split, "npz_path": f"{split}/{number}.npz"})
    pd.DataFrame(rows).to_csv(folder / "index.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("original"), tiny())


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "my data")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    return tmp_path / "cache"


def assert_rows_are_the_files(rows, folder, split):
    index = read_index(folder, split)
    for row, graph_id, path in zip(rows.with_format("arrow"), index["graph_id"], index["npz_path"], strict=True):
        found, expected = row_to_graph(row), read_graph(folder / path)
        assert row["graph_id"].to_pylist() == [graph_id]
        assert found.meta == expected.meta
        for name in expected:
            np.testing.assert_array_equal(found[name], expected[name], strict=True)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("on_demand", [False, True])
def test_rows_are_the_graphs(folder, streaming, on_demand):
    source = {"config": tiny()} if on_demand else {"data_dir": folder}
    wild = viewgraphbench.load(streaming=streaming, **source)
    assert type(wild) is (datasets.IterableDatasetDict if streaming else datasets.DatasetDict)
    assert list(wild) == ["train", "validation"]
    assert list(next(iter(wild["train"]))) == ["graph_id", "meta_json", *ARRAYS]
    assert_rows_are_the_files(wild["validation"], folder, "val")
    noise = viewgraphbench.load("bench_noise", split="test", streaming=streaming, **source)
    assert_rows_are_the_files(noise, folder, "bench_noise")


def test_the_builder_alone(folder):
    builder = viewgraphbench.ViewGraphBench("wild", data_dir=folder)
    builder.download_and_prepare()
    assert builder.as_dataset().num_rows == {"train": 6, "validation": 2}


def test_full_streams_on_demand():
    row = next(iter(viewgraphbench.load("bench_noise", streaming=True)["test"].with_format("arrow")))
    assert row_to_graph(row).meta["graph_id"] == load_config("full").plans("bench_noise")[0].graph_id


def test_split_expressions(folder):
    requests = ["train[:50%]", "train[-1:] + validation", "all", datasets.Split.VALIDATION]
    assert list(map(len, viewgraphbench.load(data_dir=folder, split=requests))) == [3, 3, 8, 2]


def test_only_the_split_asked_for_is_read(folder):
    shutil.rmtree(folder / "train")
    assert len(viewgraphbench.load(data_dir=folder, split="validation")) == 2


def test_the_cache_is_used_but_never_stale(folder):
    first = viewgraphbench.load(data_dir=folder, split="validation")
    assert viewgraphbench.load(data_dir=folder, split="validation").cache_files == first.cache_files
    graph = read_graph(folder / "val/0.npz")
    write_graph(ViewGraph(graph.arrays | {"edge_n_matches": graph["edge_n_matches"] + 1}), folder / "val/0.npz")
    edited = viewgraphbench.load(data_dir=folder, split="validation")
    assert edited[0]["edge_n_matches"] == (graph["edge_n_matches"] + 1).tolist()
    assert edited[0]["graph_id"] == first[0]["graph_id"]
    viewgraphbench.load(config=tiny(), split="validation")
    write_folder(folder, tiny(seed=2))
    assert_rows_are_the_files(viewgraphbench.load(data_dir=folder, split="validation"), folder, "val")
    assert_rows_are_the_files(viewgraphbench.load(config=tiny(seed=2), split="validation"), folder, "val")


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize(("ranks", "workers", "strategy"), [(2, 2, "auto"), (4, 0, "auto"), (4, 2, "shards")])
@pytest.mark.parametrize("on_demand", [False, True])
def test_workers_and_ranks_see_each_graph_once(folder, ranks, workers, strategy, on_demand):
    source = {"config": tiny()} if on_demand else {"data_dir": folder}
    stream = viewgraphbench.load(split="train", streaming=True, **source).with_format("arrow")
    stream = pickle.loads(pickle.dumps(stream))  # as for a spawned worker
    seen = [
        [row["graph_id"][0].as_py() for row in torch.utils.data.DataLoader(part, None, num_workers=workers)]
        for part in (split_dataset_by_node(stream, rank, ranks, strategy=strategy) for rank in range(ranks))
    ]
    assert sorted(graph_id for of_rank in seen for graph_id in of_rank) == list(read_index(folder, "train")["graph_id"])
    assert max(map(len, seen)) - min(map(len, seen)) <= 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "bench_nois"}, "did you mean 'bench_noise'"),
        ({"split": "val"}, "choose from train, validation"),
        ({"split": "train[:2]", "streaming": True}, "take"),
        ({"config": "smoke"}, "not both"),
        ({"data_dir": "absent"}, "not a dataset folder"),
    ],
)
def test_wrong_calls_write_nothing(folder, cache, arguments, message):
    with pytest.raises(InputError, match=message):
        viewgraphbench.load(**{"data_dir": folder} | arguments)
    assert not cache.exists()


@pytest.mark.parametrize("streaming", [False, True])
def test_a_cut_or_missing_file_is_named(folder, streaming):
    path = folder / "val/1.npz"
    for damage in (lambda: path.write_bytes(path.read_bytes()[:1000]), path.unlink):
        damage()
        with pytest.raises(InputError, match=r"1\.npz"):
            list(viewgraphbench.load(data_dir=folder, split="validation", streaming=streaming).with_format("arrow"))


def test_what_cannot_fit_on_the_disk_is_refused_at_once():
    endless = {"splits": {"train": {"kind": "wild", "count": 10**6, "sampler": {"n_nodes": 100_000}}}}
    with pytest.raises(OSError, match="Not enough disk space"):
        viewgraphbench.load(config=endless)
