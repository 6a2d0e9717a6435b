"""After "Self-Attention Generative Adversarial Networks", in the form that VPCW-YOLO gives."""

import torch
from torch import Tensor, nn

from weathersyn.detectors.blocks.precision import autocast_off, widened


class SelfAttention(nn.Module):
    """Add to each position a mixture of all positions. Memory grows as the square of their number."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.key = nn.Conv2d(channels, channels // 8, 1)
        self.query = nn.Conv2d(channels, channels // 8, 1)
        self.value = nn.Conv2d(channels, channels, 1)
        self.gain = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        key, query, value = (widened(conv(x)).flatten(2).transpose(1, 2) for conv in (self.key, self.query, self.value))
        with autocast_off(x):  # the scores are not scaled, and overflow fp16
            mixture = (query @ key.transpose(1, 2)).softmax(2) @ value
        return x + (self.gain * mixture).to(x.dtype).transpose(1, 2).reshape_as(x)
