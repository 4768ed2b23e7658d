"""How data is made: `simulate` gives one graph, and `dataset` a folder of them."""

from vgb_gen.simulate.graph import generate_graph

__all__ = ["generate_graph"]
