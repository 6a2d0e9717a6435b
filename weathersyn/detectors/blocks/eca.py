"""After "ECA-Net: Efficient Channel Attention for Deep Convolutional Neural Networks"."""

import math

from torch import Tensor, nn


class ECA(nn.Module):
    """Weight each channel by the means of its neighbours."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        size = int((math.log2(channels) + 1) / 2) | 1  # rounded up to odd
        self.across_channels = nn.Conv1d(1, 1, size, padding=size // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        weights: Tensor = self.across_channels(x.mean((2, 3)).unsqueeze(1)).sigmoid()
        return x * weights.transpose(1, 2).unsqueeze(3)
