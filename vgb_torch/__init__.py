"""View graphs for PyTorch Geometric: `Data` with features, a lazy dataset, batches, a small GNN and its training."""

from baselines.evaluation.predictions import LABELS
from vgb_torch.batching import batch_by_edges
from vgb_torch.data import to_data
from vgb_torch.dataset import ViewGraphDataset
from vgb_torch.features import EDGE_FEATURES, NODE_FEATURES
from vgb_torch.models import EdgeGINE
from vgb_torch.training import TrainSettings, evaluate, fit

__all__ = [
    "EDGE_FEATURES",
    "LABELS",
    "NODE_FEATURES",
    "EdgeGINE",
    "TrainSettings",
    "ViewGraphDataset",
    "batch_by_edges",
    "evaluate",
    "fit",
    "to_data",
]
