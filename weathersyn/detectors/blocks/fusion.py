"""The BiFPN node of "EfficientDet: Scalable and Efficient Object Detection"."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.modules import Conv

from weathersyn.detectors.blocks.crop import crop_like
from weathersyn.detectors.blocks.precision import widened


class Fusion(nn.Module):
    """A learned weighted mean of maps of one width, then a separable convolution.

    `scales` says of each map whether it has the "same" stride as the first, or is "coarser" or "finer" by one level.
    """

    def __init__(self, channels: Sequence[int], *scales: str) -> None:
        super().__init__()
        if len(scales) != len(channels) or scales[0] != "same" or not set(scales) <= {"same", "coarser", "finer"}:
            raise ValueError(f"expected 'same' and then 'same', 'coarser' or 'finer' for each input, got {scales}")
        width = channels[0]
        self.scales = scales
        self.weights = nn.Parameter(torch.ones(len(scales)))
        self.depthwise = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
        self.pointwise = Conv(width, width, 1, act=False)

    def forward(self, maps: list[Tensor]) -> Tensor:
        weights = widened(self.weights).relu()
        shares = (weights / (weights.sum() + 1e-4)).to(maps[0].dtype).unbind()
        total = maps[0] * shares[0]
        for x, share, scale in zip(maps[1:], shares[1:], self.scales[1:], strict=True):
            if scale == "coarser":  # weighted first, while it is a quarter of the size
                total = total + crop_like(functional.interpolate(x * share, scale_factor=2.0), total)
            else:
                total = total + share * (functional.max_pool2d(x, 3, 2, 1) if scale == "finer" else x)
        fused: Tensor = self.pointwise(self.depthwise(functional.silu(total)))
        return fused
