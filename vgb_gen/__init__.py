"""How data is made: `simulate` gives one graph, and `dataset` a folder of them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vgb_gen.simulate.graph import generate_graph

__all__ = ["generate_graph"]


def __getattr__(name: str) -> Any:
    """The simulator loads on first use, so that commands that only read a folder start sooner."""
    if name != "generate_graph":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from vgb_gen.simulate.graph import generate_graph

    return generate_graph
