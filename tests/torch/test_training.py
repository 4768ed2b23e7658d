import datasets
import pytest
import safetensors.torch
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch

from baselines.evaluation import Evaluator
from vgb_cli.app import main
from vgb_cli.train import train
from vgb_core import EdgeScores, InputError, read_graph, read_index
from vgb_torch import LABELS, EdgeGINE, TrainSettings, ViewGraphDataset, evaluate, fit, to_data


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The folder in which `vgb demo` ran, and the table that it printed."""
    home = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch, (home / "printed").open("w") as printed:
        patch.setattr(datasets.config, "HF_DATASETS_CACHE", home / "cache")
        patch.setattr("sys.stdout", printed)
        patch.chdir(home)
        assert main(["demo"]) == 0
    return home, [line.split() for line in (home / "printed").read_text().splitlines()]


@pytest.fixture
def folder(demo):
    return demo[0] / "ViewGraphBench"


def test_the_demo_learns(demo):
    _, untrained, first, *_, last = demo[1]
    assert float(last[1]) < float(first[1]) / 2
    assert max(map(float, untrained[2:])) < 0.6
    assert min(map(float, last[2:5])) > 0.7 and min(map(float, last[5:])) > 0.85


@pytest.mark.parametrize(
    "page", ["README.md", "docs/format.md", "docs/simulator.md", "docs/loading.md", "docs/training.md"]
)
def test_the_examples_in_the_docs_run(demo, page, code_blocks, monkeypatch):
    monkeypatch.chdir(demo[0])
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", demo[0] / "cache")
    names = {}
    for block in code_blocks(page):
        exec(block, names)


def test_folder_rows_and_simulation_give_the_same_data(folder, tmp_path):
    expected = to_data(read_graph(folder / read_index(folder, "val")["npz_path"][3])).to_dict()
    assert_close(ViewGraphDataset(folder, "val")[3].to_dict(), expected, atol=0, rtol=0)
    assert_close(ViewGraphDataset(split="val", config="smoke")[3].to_dict(), expected, atol=0, rtol=0)
    rows = datasets.load_dataset(str(folder), "val", split="validation", cache_dir=str(tmp_path))
    for format in (None, "arrow", "pandas", "numpy", "torch"):
        tolerance = 1e-2 if format in ("numpy", "torch") else 0
        assert_close(to_data(rows.with_format(format)[3]).to_dict(), expected, atol=tolerance, rtol=0)


def test_patterns_slices_and_transforms(folder):
    dataset = ViewGraphDataset(folder, ["bench_n*", "val"], lambda data: data.graph_id, extras="graph_id")
    ids = list(read_index(folder, ["bench_noise", "val"])["graph_id"])
    assert list(dataset) == ids
    assert [dataset[2:][-3], dataset[2:].graph(1).meta["graph_id"]] == [ids[-3], ids[3]]


def test_the_dataset_is_lazy(monkeypatch):
    monkeypatch.setattr("vgb_gen.dataset.design.GraphPlan.generate", None)
    dataset = ViewGraphDataset()
    assert len(dataset.shuffle()) > 10_000 and dataset.num_classes == 3


@pytest.mark.parametrize("split", ["validation", "", None])
def test_a_wrong_split_is_refused(folder, split):
    with pytest.raises(InputError, match="split"):
        ViewGraphDataset(folder, split)


def test_batching_does_not_change_predictions(folder):
    graphs, model = list(ViewGraphDataset(folder, "val")[:3]), EdgeGINE()
    assert_close(model(Batch.from_data_list(graphs)), torch.cat([model(graph) for graph in graphs]))


def test_validation_scores_are_the_benchmarks(folder):
    dataset, model = ViewGraphDataset(folder, "bench_outliers")[1:3], EdgeGINE()
    expected = []
    for k, data in enumerate(dataset):
        scores = EdgeScores(*model(data)[data.edge_stored].sigmoid().detach().numpy().T)
        expected.append(Evaluator("outlier").evaluate(dataset.graph(k), scores))
    found = evaluate(model, dataset)
    for label in LABELS:
        assert found.f1[label] == pytest.approx(sum(of[f"f1_{label}"] for of in expected) / 2)
        assert found.ap[label] == pytest.approx(sum(of[f"ap_{label}"] for of in expected) / 2)


def test_unknown_labels_are_left_out(folder):
    graphs, model = list(ViewGraphDataset(folder, "bench_outliers")), EdgeGINE()
    for data in graphs:
        data.y[:, 1] = data.y[::2] = torch.nan
    history = fit(model, graphs, graphs, TrainSettings(epochs=3))
    assert history[-1].validation.loss < history[0].validation.loss
    assert all(weights.isfinite().all() for weights in model.parameters())


def test_a_long_pass_shows_progress_and_misses_no_graph(folder, monkeypatch, capsys):
    graphs, model = ViewGraphDataset(folder, "val")[:4], EdgeGINE()
    expected = evaluate(model, graphs)
    monkeypatch.setattr("vgb_torch.training._QUIET_SECONDS", -1)
    assert evaluate(model, graphs, workers=1) == expected
    assert "validating: 3/3" in capsys.readouterr().err


def test_the_command_has_the_librarys_defaults():
    assert TrainSettings().model_dump().items() <= train.__kwdefaults__.items()


def test_a_run_depends_on_its_seed_and_not_on_its_source_or_workers(folder, tmp_path, capsys):
    def run(name, *arguments):
        out = tmp_path / "new" / f"{name}.safetensors"
        assert main(["train", "--epochs", "1", "--limit", "6", "--out", str(out), *arguments]) == 0
        safetensors.torch.load_model(EdgeGINE(), out)
        return out.read_bytes(), capsys.readouterr().out

    weights, printed = run("a", "--data", str(folder), "--workers", "1")
    assert "F1 rotation" in printed and "AP outlier" in printed
    assert run("b") == (weights, printed)
    assert run("c", "--seed", "1")[0] != weights


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--data absent", "not a dataset folder"),
        ("--data . --config smoke", "not both"),
        ("--config smok", "smoke"),
        ("--train-splits trian", "did you mean 'train'"),
        ("--train-splits *", "both take val"),
        ("--epochs 0", "epochs"),
        ("--limit 0", "--limit"),
        ("--learning-rate nan", "learning_rate"),
        ("--device gpu", "choose from cpu"),
        ("--out notes.txt", ".safetensors"),
    ],
)
def test_bad_input_gets_one_line(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["train", *arguments.split()]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and printed.err.count("\n") == 1
    assert not printed.out and not list(tmp_path.iterdir())


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_cut_file_gets_one_line(tmp_path, capsys, workers):
    (tmp_path / "index.csv").write_text("graph_id,split,npz_path\na,train,a.npz\nb,val,b.npz\n")
    (tmp_path / "b.npz").write_bytes(b"PK")
    assert main(["train", "--data", str(tmp_path), "--workers", workers]) == 2
    assert capsys.readouterr().err.splitlines()[-1].startswith(f"vgb: error: {tmp_path / 'b.npz'}: cut short")
