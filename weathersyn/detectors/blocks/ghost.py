"""After "GhostNet: More Features from Cheap Operations", with RSTDet-Lite's ELU and bilinear pooling.

Ultralytics' `GhostConv` and `GhostBottleneck` are different blocks.
"""

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv

from weathersyn.detectors.blocks.bilinear import CompactBilinear
from weathersyn.detectors.blocks.cpu import runs_eagerly_on_cpu
from weathersyn.detectors.blocks.elu import ELU
from weathersyn.detectors.blocks.excitation import SqueezeExcite
from weathersyn.detectors.blocks.precision import autocast_off


class Depthwise(Conv):
    """A depthwise convolution and BatchNorm, with no activation."""

    def __init__(self, channels: int, kernel: int, stride: int) -> None:
        super().__init__(channels, channels, kernel, stride, g=channels, act=False)

    def forward(self, x: Tensor) -> Tensor:
        if runs_eagerly_on_cpu(x) and self.training and self.conv.stride != (1, 1):
            with autocast_off(x):  # with a stride, the CPU's gradient takes ten times as long in bf16 as in fp32
                filtered = self.conv(x.to(self.conv.weight.dtype)).to(x.dtype)
        else:
            filtered = self.conv(x)
        normalised: Tensor = self.bn(filtered)
        return normalised


def ghost_stem(channels: int, width: int) -> Conv:
    return Conv(channels, width, 3, 2, act=ELU())


class Ghost(nn.Module):
    """Half of the output is a pointwise convolution, and the other half a depthwise one of the first."""

    def __init__(self, channels: int, width: int, *, linear: bool) -> None:
        super().__init__()
        half = width // 2
        act = False if linear else ELU()
        self.primary = Conv(channels, half, 1, act=act)
        self.cheap = Conv(half, half, 3, g=half, act=act)

    def forward(self, x: Tensor) -> Tensor:
        primary = self.primary(x)
        return torch.cat([primary, self.cheap(primary)], 1)


class GhostBottleneck(nn.Module):
    """`squeezed` is the hidden width of squeeze-and-excitation, or 0 for none. With `bilinear` this is CBP-G."""

    def __init__(
        self, channels: int, kernel: int, expanded: int, width: int, squeezed: int, stride: int, bilinear: bool
    ) -> None:
        super().__init__()
        self.main = nn.Sequential(Ghost(channels, expanded, linear=False))
        if stride > 1:
            self.main.append(Depthwise(expanded, kernel, stride))
        if squeezed:
            self.main.append(SqueezeExcite(expanded, squeezed, nn.Hardsigmoid()))
        self.main.append(Ghost(expanded, width, linear=True))
        self.shortcut = nn.Sequential()
        if stride > 1 or channels != width:
            self.shortcut.append(Depthwise(channels, kernel, stride))
            self.shortcut.append(Conv(channels, width, 1, act=False))
        self.bilinear = CompactBilinear(width) if bilinear else None

    def forward(self, x: Tensor) -> Tensor:
        main, shortcut = self.main(x), self.shortcut(x)
        merged: Tensor = main + shortcut
        if self.bilinear is not None:
            merged = merged + self.bilinear(main, shortcut)
        return merged
