"""The loss, and a model's scores on graphs that it is not trained on."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.data import Data

from baselines.evaluation.metrics import outlier_metrics
from vgb_core.results import LABELS
from vgb_torch.filter import logits_of
from vgb_torch.training import ranks
from vgb_torch.training.loading import Graphs, Loader


@dataclass(frozen=True)
class Scores:
    """F1 and average precision by label: means over the graphs that have such outliers, or NaN if none has."""

    loss: float
    f1: dict[str, float]
    ap: dict[str, float]


@torch.no_grad()
def evaluate(model: nn.Module, graphs: Graphs | Loader) -> Scores:
    """Each edge counts once, as stored, and only where its label is known."""
    loader = graphs if isinstance(graphs, Loader) else Loader(graphs)
    model.eval()
    results = [_score(model, graph) for graph in loader.load(ranks.own_share(len(loader.graphs)), "validating")]
    results = ranks.gathered(results)
    f1, ap = ({name: mean(figures[name][key] for _, figures in results) for name in LABELS} for key in ("f1", "ap"))
    return Scores(mean(loss for loss, _ in results), f1, ap)


def loss_of(logits: Tensor, y: Tensor, weight: Tensor | float = 1.0) -> Tensor:
    """The cross-entropy, as a weighted mean over the labels that are known."""
    weight = ~y.isnan() * weight
    return binary_cross_entropy_with_logits(logits, y.nan_to_num(), weight, reduction="sum") / (weight.sum() + 1e-9)


def mean(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return math.fsum(known) / len(known) if known else math.nan


def _score(model: nn.Module, graph: Data) -> tuple[float, dict[str, dict[str, float]]]:
    stored, y = graph.edge_stored, graph.y[graph.edge_stored]
    logits = logits_of(model, graph).cpu()[stored]
    columns = zip(LABELS, logits.sigmoid().numpy().T, y.numpy().T, strict=True)
    figures = {name: outlier_metrics(p[~np.isnan(t)], t[~np.isnan(t)] == 1) for name, p, t in columns}
    return math.nan if y.isnan().all() else loss_of(logits, y).item(), figures
