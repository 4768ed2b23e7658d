"""`vgb train`."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vgb_torch.training import Graphs, TrainSettings


def train(
    *,
    data: Path | None = None,
    config: str | None = None,
    out: Path | None = None,
    train_splits: tuple[str, ...] = ("train",),
    val_splits: tuple[str, ...] = ("val",),
    limit: int | None = None,
    epochs: int = 10,
    max_edges: int = 5_000,
    learning_rate: float = 0.01,
    workers: int = 0,
    device: str = "cpu",
    seed: int = 0,
) -> None:
    """Train a small GNN to find outlier edges, and print its validation F1 and average precision.

    Parameters
    ----------
    data
        A dataset folder. Without one, graphs are simulated as they are needed.
    config
        What to simulate without a folder: smoke (the default), full or a YAML file.
    out
        A .safetensors file for the weights, written after every epoch.
    train_splits
        The splits to train on; patterns such as 'bench_*' work.
    val_splits
        The splits to validate on.
    limit
        Use at most this many graphs for training, and as many for validation.
    epochs
        Passes over the training graphs.
    max_edges
        The edges in a batch, counting both directions.
    learning_rate
        The first learning rate; it falls to zero along a cosine.
    workers
        Processes that load graphs beside the training.
    device
        cpu, cuda, cuda:1 or mps, for example.
    seed
        Of the first weights and the order of the graphs.
    """
    from vgb_core import InputError
    from vgb_torch import TrainSettings, ViewGraphDataset

    settings = TrainSettings.parse(
        {"epochs": epochs, "max_edges": max_edges, "learning_rate": learning_rate, "workers": workers, "seed": seed}
    )
    if limit is not None and limit < 1:
        raise InputError(f"--limit must be at least 1, not {limit}")
    if out is not None and (out.suffix.lower() != ".safetensors" or out.is_dir()):
        raise InputError(f"--out must name a file that ends in .safetensors, not {out}")
    config = config or (None if data else "smoke")
    training, validation = (ViewGraphDataset(data, splits, config=config) for splits in (train_splits, val_splits))
    if shared := [split for split in training.splits if split in validation.splits]:
        raise InputError(f"--train-splits and --val-splits both take {', '.join(shared)}; give them different splits")
    train_and_print(training[:limit], validation[:limit], settings, device, out)


def train_and_print(
    training: "Graphs", validation: "Graphs", settings: "TrainSettings", device: str = "cpu", out: Path | None = None
) -> None:
    import math
    import sys

    from vgb_torch import LABELS
    from vgb_torch.training import new_model, run_epochs, save_weights

    def print_row(*cells: str | float) -> None:
        texts = (cell if isinstance(cell, str) else "-" if math.isnan(cell) else f"{cell:.3f}" for cell in cells)
        print(" ".join(f"{text:>{len(title)}}" for text, title in zip(texts, titles, strict=True)), flush=True)

    model = new_model(settings.seed, device)
    titles = ["epoch", "  loss", *(f"{figure} {label}" for figure in ("F1", "AP") for label in LABELS)]
    print(f"Training on {len(training)} graphs; F1 and average precision on {len(validation)} others", file=sys.stderr)
    for epoch in run_epochs(model, training, validation, settings):
        if epoch.number == 0:
            print_row(*titles)
        print_row(str(epoch.number), epoch.loss, *epoch.validation.f1.values(), *epoch.validation.ap.values())
        if out is not None and epoch.number > 0:
            save_weights(model, out)
