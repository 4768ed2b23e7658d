"""Two photographs of a scene, with the true places of some points in both."""

from dataclasses import dataclass
from pathlib import Path

from vgb_core.arrays import Array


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
