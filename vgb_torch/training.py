"""Training an edge classifier, and scoring it as the benchmark does."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import safetensors.torch
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.utils.data import DataLoader
from torch_geometric.data import Data

from baselines.evaluation.metrics import outlier_metrics
from baselines.evaluation.predictions import LABELS
from vgb_core import InputError
from vgb_core.errors import unknown_name
from vgb_core.io.atomic import atomic_path
from vgb_core.progress import track
from vgb_core.settings import Settings
from vgb_torch.batching import batch_by_edges
from vgb_torch.models import EdgeGINE

Graphs = Any  # `Data` by index, with a length: a `ViewGraphDataset` or a list

_GRADIENT_NORM = 1.0
_QUIET_SECONDS = 3.0


class TrainSettings(Settings):
    epochs: Annotated[int, Field(ge=1)] = 10
    max_edges: Annotated[int, Field(ge=1)] = 5_000  # of a batch, counting both directions
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.01  # at the start; it falls to zero along a cosine
    workers: Annotated[int, Field(ge=0)] = 0  # processes that load graphs
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0  # of the order of graphs


@dataclass(frozen=True)
class Scores:
    """F1 and average precision by label: means over the graphs that have such outliers, or NaN if none has."""

    loss: float
    f1: dict[str, float]
    ap: dict[str, float]


@dataclass(frozen=True)
class Epoch:
    number: int  # 0 is the model as it came
    loss: float  # on the training graphs
    validation: Scores


def fit(model: nn.Module, train: Graphs, val: Graphs, settings: TrainSettings | None = None) -> list[Epoch]:
    """Train the model in place, on its device. It maps a batch to logits of the shape of `y`."""
    return list(run_epochs(model, train, val, settings or TrainSettings()))


def run_epochs(model: nn.Module, train: Graphs, val: Graphs, settings: TrainSettings) -> Iterator[Epoch]:
    """As `fit`, an epoch at a time."""
    if len(train) == 0 or len(val) == 0:
        raise InputError(f"training needs graphs, but has {len(train)} to train on and {len(val)} to validate on")
    optimizer = torch.optim.AdamW(model.parameters(), settings.learning_rate)
    order, seen = torch.Generator().manual_seed(settings.seed), 0
    yield Epoch(0, math.nan, evaluate(model, val, settings.workers))
    for number in range(1, settings.epochs + 1):
        model.train()
        losses = []
        shuffled = torch.randperm(len(train), generator=order).tolist()
        graphs = _load(train, shuffled, settings.workers, f"epoch {number}")
        for batch in batch_by_edges(graphs, settings.max_edges):
            done = seen / (settings.epochs * len(train))
            optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 + math.cos(math.pi * done)) / 2
            batch = batch.to(_device(model))
            loss = _loss(model(batch), batch.y)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), _GRADIENT_NORM)
            optimizer.step()
            losses.append(loss.item())
            seen += batch.num_graphs
        yield Epoch(number, _mean(losses), evaluate(model, val, settings.workers))


@torch.no_grad()
def evaluate(model: nn.Module, graphs: Graphs, workers: int = 0) -> Scores:
    """Each edge counts once, as stored, and only where its label is known."""
    model.eval()
    losses, figures = [], []
    for graph in _load(graphs, range(len(graphs)), workers, "validating"):
        logits, y = model(graph.clone().to(_device(model))).cpu()[graph.edge_stored], graph.y[graph.edge_stored]
        losses.append(_loss(logits, y).item())
        columns = zip(LABELS, logits.sigmoid().numpy().T, y.numpy().T, strict=True)
        figures.append({name: outlier_metrics(p[~np.isnan(t)], t[~np.isnan(t)] == 1) for name, p, t in columns})
    f1, ap = ({name: _mean(of_graph[name][key] for of_graph in figures) for name in LABELS} for key in ("f1", "ap"))
    return Scores(_mean(losses), f1, ap)


def new_model(seed: int, device: str) -> nn.Module:
    torch.manual_seed(seed)
    return EdgeGINE().to(find_device(device))


def find_device(name: str) -> torch.device:
    """The device of that name, if this machine has it."""
    accelerator = torch.accelerator.current_accelerator()
    numbered = [f"{accelerator}:{k}" for k in range(torch.accelerator.device_count())]
    valid = ["cpu", *([str(accelerator)] if numbered else []), *numbered]
    if name.lower() not in valid:
        raise InputError(unknown_name("device", name, valid))
    return torch.device(name.lower())


def save_weights(model: nn.Module, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as partial:
        partial.write_bytes(safetensors.torch.save(model.state_dict()))


def _loss(logits: Tensor, y: Tensor) -> Tensor:
    known = ~y.isnan()
    return binary_cross_entropy_with_logits(logits, y.nan_to_num(), known, reduction="sum") / known.sum().clamp(min=1)


def _load(graphs: Graphs, order: Any, workers: int, description: str) -> Iterator[Data]:
    """Only a long pass gets a progress bar, for the graphs that are left, so that short epochs print nothing."""
    try:
        loader, started = iter(DataLoader(graphs, None, sampler=order, num_workers=workers)), time.monotonic()
        for done, graph in enumerate(loader, 1):
            yield graph
            if time.monotonic() - started > _QUIET_SECONDS and done < len(graphs):
                yield from track(islice(loader, len(graphs) - done), description, len(graphs) - done)
    except InputError as error:  # from a worker, it comes with the worker's traceback in its message
        raise InputError(str(error).rpartition("InputError: ")[2].strip()) from error


def _device(model: nn.Module) -> torch.device:
    return next(model.parameters()).device


def _mean(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return sum(known) / len(known) if known else math.nan
