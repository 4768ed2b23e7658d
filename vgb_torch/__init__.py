"""View graphs for PyTorch Geometric: `Data` with features, a lazy dataset, the GNN filter and its training."""

from vgb_core.results import LABELS
from vgb_torch.batching import batch_by_edges
from vgb_torch.data import to_data
from vgb_torch.dataset import ViewGraphDataset
from vgb_torch.features import EDGE_FEATURES, NODE_FEATURES, SOLUTION_COLUMNS
from vgb_torch.filter import Filter, load_filter
from vgb_torch.models import EdgeGINE, EdgeMLP, TriangleGNN
from vgb_torch.pnp import PnPDataset
from vgb_torch.training import TrainSettings, evaluate, fit
from vgb_torch.triangles import TRIANGLE_FEATURES

__all__ = [
    "EDGE_FEATURES",
    "LABELS",
    "NODE_FEATURES",
    "SOLUTION_COLUMNS",
    "TRIANGLE_FEATURES",
    "EdgeGINE",
    "EdgeMLP",
    "Filter",
    "PnPDataset",
    "TrainSettings",
    "TriangleGNN",
    "ViewGraphDataset",
    "batch_by_edges",
    "evaluate",
    "fit",
    "load_filter",
    "to_data",
]
