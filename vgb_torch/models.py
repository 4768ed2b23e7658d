"""Edge classifiers. Each maps a batch to logits of the shape of its `y`."""

from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import GINEConv

from baselines.evaluation.predictions import LABELS
from vgb_torch.features import EDGE_FEATURES, NODE_FEATURES


class EdgeGINE(nn.Module):
    """GINE layers (Hu et al. 2020) update the cameras from their edges, and each edge from its two cameras."""

    def __init__(self, width: int = 32, depth: int = 2) -> None:
        super().__init__()
        self.embed_cameras = nn.Linear(len(NODE_FEATURES), width)
        self.embed_edges = _mlp(len(EDGE_FEATURES), width)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(depth))
        self.head = nn.Linear(width, len(LABELS))

    def forward(self, data: Data) -> Tensor:
        cameras, edges = self.embed_cameras(data.x), self.embed_edges(data.edge_attr)
        for layer in self.layers:
            cameras, edges = layer(cameras, edges, data.edge_index)
        return self.head(edges)


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gather = GINEConv(_mlp(width, width), aggr="mean")  # degrees run from 2 to hundreds
        self.from_source, self.from_target, self.update = (nn.Linear(width, width) for _ in range(3))

    def forward(self, cameras: Tensor, edges: Tensor, edge_index: Tensor) -> tuple[Tensor, Tensor]:
        cameras = cameras + self.gather(cameras, edge_index, edges)
        source, target = edge_index
        ends = self.from_source(cameras).index_select(0, source) + self.from_target(cameras).index_select(0, target)
        return cameras, edges + self.update((edges + ends).relu())


def _mlp(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width))
