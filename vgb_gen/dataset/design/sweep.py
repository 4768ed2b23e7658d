"""Sweeps and grids: every case, at every value of one factor, several times."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from vgb_core.errors import unknown_name
from vgb_core.settings import AnyCase, Settings
from vgb_gen.dataset.design.cases import SYMMETRIC_CASES, family_list
from vgb_gen.dataset.design.draw import MAX_GRAPHS, Draw, SeedFor
from vgb_gen.dataset.design.overrides import Overrides, nested, normalize, overlay
from vgb_gen.simulate.params import GraphParams

_FACTOR_CODES = {
    "pixel_noise": "px",
    "outlier_ratio": "out",
    "outlier_mode": "om",
    "symmetry_confusability": "conf",
    "retrieval_k": "k",
    "heavy_tail_df": "df",
    "min_matches": "mm",
    "scale_noise": "sc",
    "noise_model": "nm",
    "detection_prob": "det",
}


def _families(value: Any) -> Any:
    return None if value is None else family_list(normalize(value))


def _cases(value: Any) -> Any:
    if isinstance(value, str) and normalize(value) != "symmetric":
        raise ValueError(unknown_name("set of cases", value, ["symmetric"]) + ", or give a list of parameter sets")
    return list(SYMMETRIC_CASES) if isinstance(value, str) else value


class Grid(Settings):
    kind: Annotated[Literal["grid"], AnyCase]
    families: Annotated[list[str] | None, BeforeValidator(_families), Field(min_length=1)] = None
    cases: Annotated[list[Overrides] | None, BeforeValidator(_cases), Field(min_length=1)] = None
    seeds: Annotated[int, Field(ge=1)] = 1
    params: Overrides = Field(default_factory=dict)
    max_nodes: Annotated[int, Field(ge=1)] | None = None  # leaves larger graphs out; the others keep their numbers

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.families and self.cases:
            raise ValueError("give either families or cases, not both")
        if (count := len(self._case_list()) * len(self._levels()) * self.seeds) > MAX_GRAPHS:
            raise ValueError(f"{count:,} graphs are above the limit of {MAX_GRAPHS:,} for one split")
        return self

    def with_defaults(self, defaults: dict[str, Any]) -> Self:
        """The same split, standing without the configuration's `defaults`."""
        return self.model_copy(update={"params": overlay(defaults, self.params)})

    def extremes(self) -> Iterator[dict[str, Any]]:
        """Sets of parameters such that, if they are valid, those of every graph are."""
        return (overlay(self.params, case, level) for case, level in product(self._case_list(), self._levels()))

    def indices(self) -> Sequence[int]:
        sizes = [GraphParams.parse(params).n_nodes for params in self.extremes()]
        kept = [cell for cell, size in enumerate(sizes) if size <= (self.max_nodes or size)]
        return [cell * self.seeds + repetition for cell in kept for repetition in range(self.seeds)]

    def draw(self, index: int, seed_for: SeedFor, attempt: int) -> Draw:
        """The seed leaves the level out, so that the levels of a sweep differ by their factor alone."""
        cell, repetition = divmod(index, self.seeds)
        case_index, level_index = divmod(cell, len(levels := self._levels()))
        case = self._case_list()[case_index]
        factor, value = (self.factor, self.values[level_index]) if isinstance(self, Sweep) else (None, None)
        design = {"kind": self.kind, "factor": factor, "value": value, "rep": repetition}
        return Draw(
            seed=seed_for(case_index, repetition),
            params=overlay(self.params, case, levels[level_index]),
            design=design | {"case": case, "case_index": case_index},
            id_suffix=f"{_level_code(factor, value)}_r{repetition}",
        )

    def _case_list(self) -> list[dict[str, Any]]:
        return self.cases or [{"family": name} for name in self.families or self._unlisted_families()]

    def _unlisted_families(self) -> list[str]:
        return [self.params["family"]] if "family" in self.params else family_list("all")

    def _levels(self) -> list[dict[str, Any]]:
        return [{}]


class Sweep(Grid):
    kind: Annotated[Literal["sweep"], AnyCase]  # type: ignore[assignment]
    factor: Annotated[str, AnyCase]
    values: Annotated[list[Any], BeforeValidator(normalize), Field(min_length=1)]

    def _levels(self) -> list[dict[str, Any]]:
        return [nested(self.factor, value) for value in self.values]


def _level_code(factor: str | None, value: Any) -> str:
    if factor in (None, "n_nodes"):
        return ""
    parts = value if isinstance(value, list) else [value]
    text = "x".join(f"{part:g}" if type(part) in (int, float) else str(part) for part in parts)
    code = _FACTOR_CODES.get(str(factor), str(factor).rpartition(".")[2])
    return "_" + re.sub(r"[^A-Za-z0-9_.+-]", "", code + text)[:80]
