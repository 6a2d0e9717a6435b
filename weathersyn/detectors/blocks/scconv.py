"""After "SCConv: Spatial and Channel Reconstruction Convolution for Feature Redundancy"."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from weathersyn.detectors.blocks.pooling import HEIGHT, WIDTH, mean_over


class SpatialReconstruction(nn.Module):
    """Keep informative values. Damp the others, and add them to the opposite half of the channels too."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(4, channels)

    def forward(self, x: Tensor) -> Tensor:
        norm = self.norm
        share = norm.weight / norm.weight.sum()
        score = functional.group_norm(x, norm.num_groups, norm.weight * share, norm.bias * share, norm.eps)
        # 1 where the score is positive. Not `sigmoid > 0.5`: in 16 bits the sigmoid of a small score is exactly 0.5.
        # A float, because `torch.where` takes several times as long as a product on the CPU.
        informative = score.detach().sign().relu().to(x.dtype)
        damped = x * (score.sigmoid().to(x.dtype) * (1 - informative))
        first, second = damped.chunk(2, 1)
        return x * informative + damped + torch.cat([second, first], 1)


class ChannelReconstruction(nn.Module):
    """Give half of the channels a rich transform and half a cheap one, then blend the two by their means."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        quarter = channels // 4
        self.squeeze_rich = nn.Conv2d(channels // 2, quarter, 1, bias=False)
        self.squeeze_cheap = nn.Conv2d(channels // 2, quarter, 1, bias=False)
        self.rich_grouped = nn.Conv2d(quarter, channels, 3, padding=1, groups=2)
        self.rich_pointwise = nn.Conv2d(quarter, channels, 1, bias=False)
        self.cheap_pointwise = nn.Conv2d(quarter, channels - quarter, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        upper, lower = x.chunk(2, 1)
        upper, lower = self.squeeze_rich(upper), self.squeeze_cheap(lower)
        rich: Tensor = self.rich_grouped(upper) + self.rich_pointwise(upper)
        cheap = torch.cat([self.cheap_pointwise(lower), lower], 1)
        difference = rich - cheap
        # A softmax over the two branches of each channel. One over all channels would shrink the output C times.
        return cheap + difference * mean_over(difference, HEIGHT, WIDTH).sigmoid()


class SCConv(nn.Sequential):
    def __init__(self, channels: int) -> None:
        if channels % 8:
            raise ValueError(f"SCConv needs a multiple of 8 channels, got {channels}")
        super().__init__(SpatialReconstruction(channels), ChannelReconstruction(channels))
