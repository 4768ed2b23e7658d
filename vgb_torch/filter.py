"""A trained model as an outlier filter."""

import copy
import os
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from vgb_core import EdgeScores, InputError, Measurements
from vgb_torch.data import add_solution, to_data
from vgb_torch.devices import device_of, find_device
from vgb_torch.weights import load_model

SHIPPED_WEIGHTS = Path(__file__).with_name("filter.safetensors")


@dataclass(frozen=True)
class Filter:
    """Maps `Measurements` to the probabilities that each edge is wrong.

    The model looks twice. First it sees no solution, and its scores steer the robust solvers past look-alike edges.
    Then it judges each edge again, knowing its residuals. Without matches nothing gives a look-alike edge away, and the
    first look is left out.
    """

    model: nn.Module

    def __call__(self, measurements: Measurements) -> EdgeScores:
        if not isinstance(measurements, Measurements):
            raise InputError(f"the filter takes graph.measurements(), not a {type(measurements).__name__}")
        if measurements.n_edges == 0:
            raise InputError("the graph is empty: it has no edge")
        data = to_data(measurements)
        add_solution(data, measurements, self.scores(data) if "edge_n_matches" in measurements else None)
        return self.scores(data)

    @torch.no_grad()
    def scores(self, data: Data) -> EdgeScores:
        """One look at one graph. What is not measured is not wrong: a missing direction, or an edge to itself."""
        stored = data.edge_stored
        chances = logits_of(self.model.eval(), data).cpu()[stored].double().sigmoid()
        chances[:, 1] *= data.edge_tdir_meas[stored].any(dim=1)
        chances[data.edge_index[0, stored] == data.edge_index[1, stored]] = 0.0
        return EdgeScores(*chances.T.contiguous().numpy())


def load_filter(
    path: str | os.PathLike[str] | None = None, *, model: nn.Module | str | None = None, device: str = "cpu"
) -> Filter:
    """The shipped filter, or one that `vgb train` wrote. Your own `model` is a module, or `module:Class`."""
    weights = SHIPPED_WEIGHTS if path is None else Path(path).expanduser()
    return Filter(load_model(weights, model).to(find_device(device)))


def logits_of(model: nn.Module, data: Data) -> Tensor:
    """On the model's device. The model gets `data.batch` for a single graph too, and never the labels."""
    shown = copy.copy(data)
    shape = shown.pop("y").shape
    if shown.batch is None:
        shown.batch = torch.zeros(shown.num_nodes, dtype=torch.long)
    logits = model(shown.to(device_of(model)))
    if not isinstance(logits, Tensor) or logits.shape != shape:
        found = tuple(logits.shape) if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
        raise InputError(f"{type(model).__name__} must return logits of shape {tuple(shape)}, not {found}")
    return logits
