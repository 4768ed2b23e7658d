"""What a view graph is, its geometry, and its files."""

from vgb_core.errors import InputError, MissingArrayError
from vgb_core.graph import Measurements, ViewGraph
from vgb_core.io.folder import read_index
from vgb_core.io.formats import read_graph, write_graph
from vgb_core.results import EdgeScores, Poses

__all__ = [
    "EdgeScores",
    "InputError",
    "Measurements",
    "MissingArrayError",
    "Poses",
    "ViewGraph",
    "read_graph",
    "read_index",
    "write_graph",
]
