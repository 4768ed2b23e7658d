"""The entries of a wild split's sampler. Each turns a uniform number into the value of one parameter."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from vgb_core.settings import Settings


class Choice(Settings):
    choices: Annotated[list[Any], Field(min_length=1)]
    p: list[Annotated[float, Field(ge=0)]] | None = None

    @model_validator(mode="after")
    def _one_weight_each(self) -> Self:
        if self.p is not None and (len(self.p) != len(self.choices) or not sum(self.p)):
            raise ValueError(f"p should be {len(self.choices)} weights, one for each choice, and not all 0")
        return self

    def extremes(self) -> list[Any]:
        return self.choices

    def value(self, uniform: float) -> Any:
        bounds = list(accumulate(self.p or [1.0] * len(self.choices)))
        return self.choices[bisect_right(bounds, uniform * bounds[-1], hi=len(bounds) - 1)]


class Range(Settings):
    min: float
    max: float
    log: bool = False
    int: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min {self.min:g} is above max {self.max:g}")
        if self.log and self.min <= 0:
            raise ValueError(f"min should be above 0 on a log scale, not {self.min:g}; or add `log: false`")
        if self.int and math.ceil(self.min) > self.max:
            raise ValueError(f"there is no whole number from {self.min:g} to {self.max:g}")
        return self

    def extremes(self) -> list[Any]:
        """With a value between the ends, which shows a fraction given to a parameter that must be whole."""
        return [self.value(0.0), self.value(1.0), self.value(1 / math.pi)]

    def value(self, uniform: float) -> Any:
        first, last = (math.ceil(self.min), math.floor(self.max)) if self.int else (self.min, self.max)
        low, high = (first - 0.5, last + 0.5) if self.int else (first, last)
        value = low * (high / low) ** uniform if self.log else low + (high - low) * uniform
        # Six digits, since the last bit of a power differs between systems.
        return min(max(round(value) if self.int else float(f"{value:.6g}"), first), last)


Entry = Choice | Range


def parse_entry(given: Any, built_in: Entry | None, where: str) -> Entry:
    """A constant, `{choices, p}` or `{min, max, log, int}`. What it leaves out comes from the built-in entry."""
    if not isinstance(given, Mapping):
        return Choice(choices=[given])
    if "choices" in given:
        return Choice.parse(given, where)
    kind = Choice if "p" in given else Range
    return kind.parse((built_in.model_dump() if isinstance(built_in, kind) else {}) | dict(given), where)
