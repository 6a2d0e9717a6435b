"""The spatial gate that CBAM and Triplet Attention share."""

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv


class SpatialGate(nn.Module):
    """Weights between 0 and 1 for a plane of `max_and_mean`, as one channel."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = Conv(2, 1, 7, act=False)

    def forward(self, pooled: Tensor) -> Tensor:
        return torch.sigmoid(self.conv(pooled))
