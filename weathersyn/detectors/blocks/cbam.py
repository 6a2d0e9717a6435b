"""After "CBAM: Convolutional Block Attention Module". Ultralytics' block of that name is a different one."""

from typing import Any

import torch
from torch import Tensor, nn

from weathersyn.detectors.blocks.excitation import bottleneck_mlp
from weathersyn.detectors.blocks.gate import SpatialGate
from weathersyn.detectors.blocks.pooling import CHANNELS, HEIGHT, WIDTH, max_and_mean, max_over, mean_over

_OPEN_LOGIT = 3.0


def _open(layer: Any, bias: float) -> None:
    layer.weight.data *= 0.01
    nn.init.constant_(layer.bias, bias)


class CBAM(nn.Module):
    """Weight the channels, then the positions. Either half can be left out."""

    def __init__(self, channels: int, reduction: int = 16, channel: bool = True, spatial: bool = True) -> None:
        super().__init__()
        self.channel = bottleneck_mlp(channels, max(channels // reduction, 4)) if channel else None
        self.spatial = SpatialGate() if spatial else None
        # Both gates start open and even. Random ones would pass on a quarter of the map, and that with noise.
        if self.channel is not None:
            _open(self.channel[-1], _OPEN_LOGIT / 2)  # it is applied twice
        if self.spatial is not None:
            _open(self.spatial.conv.bn, _OPEN_LOGIT)

    def forward(self, x: Tensor) -> Tensor:
        if self.channel is not None:
            pooled = torch.cat([mean_over(x, HEIGHT, WIDTH), max_over(x, HEIGHT, WIDTH)], dim=HEIGHT)
            x = x * self.channel(pooled).sum(HEIGHT, keepdim=True).sigmoid()
        if self.spatial is not None:
            x = x * self.spatial(max_and_mean(x, CHANNELS))
        return x
