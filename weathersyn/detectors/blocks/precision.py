"""For the few steps that 16-bit floats would spoil."""

import torch
from torch import Tensor


def widened(x: Tensor) -> Tensor:
    """`x` in fp32, or as it is if that is wider."""
    return x if x.dtype == torch.float64 else x.float()


def autocast_off(x: Tensor) -> torch.autocast:
    return torch.autocast(x.device.type, enabled=False)
