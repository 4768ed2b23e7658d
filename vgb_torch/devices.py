"""Where a model runs."""

import os

import torch
from torch import nn

from vgb_core import InputError
from vgb_core.errors import unknown_name


def find_device(name: str) -> torch.device:
    """The device of that name, if this machine has it. Under `torchrun`, `cuda` is this process's own."""
    accelerator = torch.accelerator.current_accelerator()
    numbered = [f"{accelerator}:{k}" for k in range(torch.accelerator.device_count())]
    valid = ["cpu", *([str(accelerator)] if numbered else []), *numbered]
    if numbered and name.lower() == str(accelerator):
        name = f"{name}:{os.environ.get('LOCAL_RANK', 0)}"
    if name.lower() not in valid:
        raise InputError(unknown_name("device", name, valid))
    return torch.device(name.lower())


def device_of(model: nn.Module) -> torch.device:
    return next(model.parameters(), torch.empty(0)).device
