"""What every kind of split gives for one of its graphs."""

from collections.abc import Callable
from typing import Any, NamedTuple

MAX_GRAPHS = 1_000_000  # in one split

SeedFor = Callable[..., int]  # a graph's seed, from the whole numbers that single it out in its split


class Draw(NamedTuple):
    seed: int
    params: dict[str, Any]
    design: dict[str, Any]  # its place in the split, kept in the graph's metadata
    id_suffix: str
