"""Importing a package that only an optional extra installs."""

from importlib import import_module
from types import ModuleType

from vgb_core.errors import InputError


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f'{module} is not installed; in the checkout, run: pip install ".[{extra}]"') from error
