"""The seven families and the seven symmetric cases, under the names of the published figures."""

from typing import Any

from vgb_gen.dataset.design.cases import SYMMETRIC_CASES
from vgb_gen.simulate.params import FAMILIES

_SYMMETRIC_NAMES = (
    "orbit_fold4",
    "dome_fold2",
    "monument_fold4",
    "monument_fold2",
    "periodic_facade",
    "periodic_corridor",
    "twin_buildings",
)

PLAIN: dict[str, dict[str, Any]] = {family: {"family": family} for family in FAMILIES}
SYMMETRIC: dict[str, dict[str, Any]] = {
    name: case | {"symmetry_confusability": 0.5, "outlier_ratio": 0.0}
    for name, case in zip(_SYMMETRIC_NAMES, SYMMETRIC_CASES, strict=True)
}
CASES = PLAIN | SYMMETRIC
