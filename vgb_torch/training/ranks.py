"""Training in several processes, as `torchrun` starts them. In a single one, each function does nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

Item = TypeVar("Item")


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    if not distributed.is_torchelastic_launched():
        yield
        return
    if device.type != "cpu":
        torch.accelerator.set_device_index(device)
    distributed.init_process_group(distributed.get_default_backend_for_device(device))
    try:
        yield
    finally:
        distributed.destroy_process_group()


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def own_share(n_items: int) -> range:
    return range(rank(), n_items, count())


def summed(values: Tensor) -> Tensor:
    if count() > 1:
        distributed.all_reduce(values)
    return values


def gathered(items: list[Item]) -> list[Item]:
    """Every process's items, in every process."""
    parts: list[Any] = [items] * count()
    if count() > 1:
        distributed.all_gather_object(parts, items)
    return [item for part in parts for item in part]
