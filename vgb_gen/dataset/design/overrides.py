"""Partial sets of graph parameters, which are laid over one another."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator

from vgb_core.settings import fold_case


def normalize(value: Any) -> Any:
    """In lower case, with numbers out of their quotes, and with a key such as `scene_params.periodic` nested."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, list | tuple):
        return [normalize(item) for item in value]
    if not isinstance(value, Mapping):
        return fold_case(value)
    if len({fold_case(key) for key in value}) < len(value):
        raise ValueError(f"two of the keys {', '.join(map(str, value))} differ only in letter case")
    return overlay(*(nested(fold_case(str(key)), normalize(item)) for key, item in value.items()))


def nested(dotted_key: str, value: Any) -> dict[str, Any]:
    key, dot, rest = dotted_key.partition(".")
    return {key: nested(rest, value) if dot else value}


def overlay(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win. `scene_params` and `camera_params` are merged key by key."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            below = merged.get(key)
            merged[key] = overlay(below, value) if isinstance(below, dict) and isinstance(value, dict) else value
    return merged


Overrides = Annotated[dict[str, Any], BeforeValidator(lambda value: normalize({} if value is None else value))]
