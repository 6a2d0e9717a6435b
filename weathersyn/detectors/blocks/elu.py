"""ELU, at a steady speed on the CPU.

There torch's own can take ten times as long as SiLU in `expm1`, depending on what the process has run before, and its
gradient is not vectorised over the narrow slices that come back from a concatenation.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from weathersyn.detectors.blocks.cpu import runs_eagerly_on_cpu
from weathersyn.detectors.blocks.precision import widened


class _FromExp(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        below_zero = widened(x.clamp(max=0)).exp_().sub_(1).to(x.dtype)
        y = torch.maximum(x, below_zero)
        context.save_for_backward(y)
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        y: Tensor = context.saved_tensors[0]
        return y.clamp(max=0).add_(1).mul_(gradient)


class ELU(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = _FromExp.apply(x) if runs_eagerly_on_cpu(x) else functional.elu(x)
        return y
