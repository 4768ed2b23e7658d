"""Settings that users write by hand: unknown keys are refused, and a mistake is reported in one line."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from vgb_core.errors import InputError, unknown_name


def fold_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _in_order(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError(f"should be [low, high], not {list(ends)}")
    return ends


Share = Annotated[float, Field(ge=0, le=1)]
Ordered = AfterValidator(_in_order)  # annotates a range
AnyCase = BeforeValidator(fold_case)  # annotates a choice, so that `Orbit` means `orbit`


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, data: Any, where: str = "") -> Self:
        """The checked settings, or an `InputError` that names the first wrong key, as found under `where`."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(str(part) for part in (where, *first["loc"]) if part != "")
            cause = first["msg"].removeprefix("Value error, ").replace("Input should", "should")
            cause = re.sub(r" or instance of \w+", "", cause).replace("Field required", "this key is missing")
            if first["type"] not in ("value_error", "missing"):
                cause += f", not {first['input']!r:.80}"
            raise InputError(f"{key}: {cause}" if key else cause) from None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if data is None:  # a YAML heading with nothing under it
            return {}
        if not isinstance(data, Mapping):
            return data
        folded = {fold_case(key): value for key, value in data.items()}
        if len(folded) < len(data):
            raise ValueError(f"two of the keys {', '.join(map(str, data))} differ only in letter case")
        for key in folded:
            if key not in cls.model_fields:
                raise ValueError(unknown_name("key", key, cls.model_fields))
            if isinstance(folded[key], bool) and cls.model_fields[key].annotation not in (bool, str):
                raise ValueError(f"{key}: is not a switch, so it cannot be {folded[key]}")  # it would count as 1 or 0
        return folded
