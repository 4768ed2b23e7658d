"""Two photographs of a scene, with the true places of some points in both; and how many to work on at once."""

from dataclasses import dataclass
from pathlib import Path

from vgb_core.arrays import Array
from vgb_core.jobs import core_count, default_memory_budget

_WORKER_BYTES = 1e9  # to find the features of a photograph


@dataclass(frozen=True, eq=False)
class Pair:
    """Points are (x, y) in pixels, where (0, 0) is the centre of the first pixel."""

    scene: str
    fixed: Path
    moving: Path
    fixed_size: tuple[int, int]  # width, height
    moving_size: tuple[int, int]
    fixed_xy: Array  # (n, 2)
    moving_xy: Array


def photograph_workers() -> int:
    """One for each core, as far as the memory goes."""
    return max(1, min(core_count(), int(default_memory_budget() / _WORKER_BYTES)))
