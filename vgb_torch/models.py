"""Edge classifiers. Each maps a batch to logits of the shape of its `y`."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import GINEConv, global_mean_pool
from torch_geometric.utils import scatter

from vgb_core.results import LABELS
from vgb_torch.features import EDGE_FEATURES, NODE_FEATURES
from vgb_torch.triangles import TRIANGLE_FEATURES

_BLOCK = 2**14  # edges whose triangles are in memory at once


class EdgeMLP(nn.Module):
    """No messages: each edge is judged from its own features, its cameras' and the mean of its triangles'."""

    def __init__(self, width: int = 96) -> None:
        super().__init__()
        self.embed, self.head = _Embedding(width), nn.Sequential(nn.ReLU(), _mlp(width, width, len(LABELS)))

    def forward(self, data: Data) -> Tensor:
        pairs = _pair_rows(data)
        return self.head(self.embed(data, pairs)[1]).index_select(0, pairs.of_row)


class EdgeGINE(nn.Module):
    """GINE layers (Hu et al. 2020) update the cameras from their edges, and each edge from its two cameras."""

    def __init__(self, width: int = 48, depth: int = 3) -> None:
        super().__init__()
        self.embed, self.head = _Embedding(width), nn.Linear(width, len(LABELS))
        self.layers = nn.ModuleList(_GINELayer(width) for _ in range(depth))

    def forward(self, data: Data) -> Tensor:
        pairs = _pair_rows(data)
        cameras, edges = self.embed(data, pairs)
        for layer in self.layers:
            cameras, edges = layer(cameras, edges, data.edge_index, pairs)
        return self.head(edges).index_select(0, pairs.of_row)


class TriangleGNN(nn.Module):
    """Each layer tells an edge about the legs of its triangles, about its two cameras, and about the whole graph."""

    def __init__(self, width: int = 48, depth: int = 4, message: int = 16) -> None:
        super().__init__()
        self.embed, self.head = _Embedding(width), nn.Linear(width, len(LABELS))
        self.layers = nn.ModuleList(_TriangleLayer(width, message) for _ in range(depth))

    def forward(self, data: Data) -> Tensor:
        pairs = _pair_rows(data)
        cameras, edges = self.embed(data, pairs)
        graph = data.edge_index.new_zeros(len(cameras)) if data.batch is None else data.batch
        blocks = [_triangles(data, pairs, rows) for rows in pairs.rows.split(_BLOCK)]
        for layer in self.layers:
            cameras, edges = layer(cameras, edges, pairs.ends, blocks, graph)
        return self.head(edges).index_select(0, pairs.of_row)


MODELS = {"triangles": TriangleGNN, "gine": EdgeGINE, "mlp": EdgeMLP}


class _Pairs(NamedTuple):
    """The models keep one state for an edge's two rows, which halves their work and makes both say the same."""

    rows: Tensor  # (m, 2) stored and reversed
    of_row: Tensor  # (2m,)
    ends: Tensor  # (2, m) cameras


def _pair_rows(data: Data) -> _Pairs:
    stored = data.edge_stored
    rows = torch.cat([stored.nonzero(), (~stored).nonzero()], dim=1)
    return _Pairs(rows, torch.where(stored, stored.cumsum(0), (~stored).cumsum(0)) - 1, data.edge_index[:, stored])


class _Triangles(NamedTuple):
    legs: Tensor  # (2, edges * 6) the edges that are the near and the far leg; m where there is no triangle
    features: Tensor  # (edges, 6, T)


def _triangles(data: Data, pairs: _Pairs, rows: Tensor) -> _Triangles:
    features, legs = (of.index_select(0, rows.flatten()) for of in (data.triangle_attr, data.triangle_legs))
    legs = pairs.of_row[legs].masked_fill(features[..., :1] == 0, len(pairs.rows))
    return _Triangles(legs.view(-1, 2).T.contiguous(), features.view(len(rows), 2 * legs.shape[1], features.shape[2]))


class _Embedding(nn.Module):
    """The first states of the cameras and of the edges."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.cameras = nn.Linear(len(NODE_FEATURES), width)
        self.rows = nn.Linear(len(EDGE_FEATURES) + 2 * len(NODE_FEATURES) + len(TRIANGLE_FEATURES), 2 * width)
        self.edges = nn.Linear(2 * width, width)

    def forward(self, data: Data, pairs: _Pairs) -> tuple[Tensor, Tensor]:
        def of_rows(rows: Tensor) -> Tensor:
            ends = data.x[data.edge_index.T[rows]].flatten(1)
            triangles = data.triangle_attr.index_select(0, rows).mean(1)
            return self.rows(torch.cat([data.edge_attr.index_select(0, rows), ends, triangles], dim=1)).relu_()

        edges = [self.edges(of_rows(rows[:, 0]) + of_rows(rows[:, 1])) for rows in pairs.rows.split(_BLOCK)]
        return self.cameras(data.x), torch.cat(edges)


class _GINELayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gather = GINEConv(_mlp(width, width, width), aggr="mean")  # degrees run from 2 to hundreds
        self.norm, self.from_camera, self.update = nn.LayerNorm(width), nn.Linear(width, width), _mlp(*[width] * 3)

    def forward(self, cameras: Tensor, edges: Tensor, edge_index: Tensor, pairs: _Pairs) -> tuple[Tensor, Tensor]:
        state = self.norm(edges)
        cameras = cameras + self.gather(cameras, edge_index, state.index_select(0, pairs.of_row))
        return cameras, edges + self.update(state + _at_ends(self.from_camera(cameras), pairs.ends))


class _TriangleLayer(nn.Module):
    def __init__(self, width: int, message: int) -> None:
        super().__init__()
        self.norm, self.camera_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.as_near, self.as_far, self.as_own = (nn.Linear(width, message, bias=False) for _ in range(3))
        self.as_triangle = nn.Linear(len(TRIANGLE_FEATURES), message)
        self.says, self.loudness = nn.Linear(width, message), nn.Linear(width, message)
        self.update_camera = _mlp(2 * width + 2 * message, width, width)
        self.from_camera, self.from_edge = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.from_triangles, self.update = nn.Linear(message, width, bias=False), nn.Linear(width, width)

    def forward(
        self, cameras: Tensor, edges: Tensor, ends: Tensor, blocks: list[_Triangles], graph: Tensor
    ) -> tuple[Tensor, Tensor]:
        state = self.norm(edges)
        cameras = cameras + self._to_cameras(self.camera_norm(cameras), state, ends, graph)
        heard = _at_ends(self.from_camera(cameras), ends).add_(self.from_edge(state))
        return cameras, self.update(
            heard.add_(self.from_triangles(self._round_triangles(state, blocks))).relu_()
        ) + edges

    def _to_cameras(self, cameras: Tensor, edges: Tensor, ends: Tensor, graph: Tensor) -> Tensor:
        """Attention, with a weight for each channel, so that one good edge can speak for a camera."""
        weight = self.loudness(edges).clamp(-10, 10).exp()
        votes = torch.cat([weight * self.says(edges), weight], dim=1)
        said, total = (scatter(votes, ends[0], 0, len(cameras)) + scatter(votes, ends[1], 0, len(cameras))).chunk(2, 1)
        total = total + 1e-3
        whole = global_mean_pool(cameras, graph).index_select(0, graph)
        return self.update_camera(torch.cat([cameras, whole, said / total, total.log() / 4], dim=1))

    def _round_triangles(self, edges: Tensor, blocks: list[_Triangles]) -> Tensor:
        near = nn.functional.pad(self.as_near(edges), (0, 0, 0, 1), value=-1e4)  # silences a missing triangle
        far = nn.functional.pad(self.as_far(edges), (0, 0, 0, 1))
        sums = []
        for own, (legs, features) in zip(self.as_own(edges).split(_BLOCK), blocks, strict=True):
            message = near.index_select(0, legs[0]).add_(far.index_select(0, legs[1]))
            message = message.view(*features.shape[:2], own.shape[1]) + self.as_triangle(features)
            sums.append(message.add_(own[:, None]).relu_().sum(1))
        return torch.cat(sums) / 3


def _at_ends(cameras: Tensor, ends: Tensor) -> Tensor:
    return cameras.index_select(0, ends[0]).add_(cameras.index_select(0, ends[1]))


def _mlp(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))
