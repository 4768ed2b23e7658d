"""Figures, each a function that returns a matplotlib figure, and the pages that `vgb visualize` writes."""

from pkgutil import resolve_name
from typing import Any

_MODULES = {
    "families": "galleries",
    "symmetric_cases": "galleries",
    "gallery": "galleries",
    "sheet": "sheets",
    "composition": "overview",
    "solver_result": "comparison",
    "read_results": "results",
    "sweep": "rankings",
    "leaderboard_bars": "rankings",
    "precision_recall": "rankings",
    "training_curves": "training",
    "save": "style",
    "visualize_folder": "folder_report",
    "visualize_graph": "graph_report",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Each loads on first use, so that the other benchmarks' pages do without the solvers."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_MODULES[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
