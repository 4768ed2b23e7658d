"""Train an edge classifier of your own on simulated graphs: `python examples/train_classifier.py`.

For checkpoints and more data: `vgb train --model examples/train_classifier.py:EdgeNet`.
"""

import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.utils import scatter

import vgb_torch


class EdgeNet(nn.Module):
    """Judges an edge by its own features, and by the mean of the edges at each of its cameras."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(len(vgb_torch.EDGE_FEATURES), width), nn.ReLU())
        self.judge = nn.Sequential(nn.Linear(3 * width, width), nn.ReLU(), nn.Linear(width, len(vgb_torch.LABELS)))

    def forward(self, batch: Data) -> torch.Tensor:
        source, target = batch.edge_index
        edges = self.embed(batch.edge_attr)
        cameras = scatter(edges, source, dim_size=batch.num_nodes, reduce="mean")
        return self.judge(torch.cat([edges, cameras[source], cameras[target]], dim=1))


if __name__ == "__main__":
    torch.manual_seed(0)
    train = vgb_torch.ViewGraphDataset(split="train", config="smoke", solve=True)[:24]
    val = vgb_torch.ViewGraphDataset(split="val", config="smoke", solve=True)[:8]
    model = EdgeNet()
    history = vgb_torch.fit(model, train, val, vgb_torch.TrainSettings(epochs=5, max_edges=2000, learning_rate=0.03))
    for epoch in history:
        print(f"epoch {epoch.number}: validation F1 {epoch.validation.f1['outlier']:.3f}")

    graph = val.graph(0)
    flagged = vgb_torch.Filter(model)(graph.measurements()).outlier > 0.5
    print(f"on one validation graph it flags {flagged.sum()} edges; {graph.is_outlier.sum()} are wrong")
