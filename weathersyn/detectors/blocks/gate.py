"""The pooling and the spatial gate that CBAM, Triplet Attention and RAB share."""

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv


def max_and_mean(x: Tensor, axis: int) -> Tensor:
    """Pool one axis of (N, C, H, W) away. The maximum and the mean are two channels over the two axes left."""
    return torch.stack([x.amax(axis), x.mean(axis)], dim=1)


class SpatialGate(nn.Module):
    """Weights between 0 and 1 for a plane of `max_and_mean`, as one channel."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = Conv(2, 1, 7, act=False)

    def forward(self, pooled: Tensor) -> Tensor:
        return torch.sigmoid(self.conv(pooled))
