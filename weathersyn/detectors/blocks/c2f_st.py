"""VPCW-YOLO's C2f with SCConv and Triplet Attention.

Parts that YOLOv8's C2f also has bear its names (`cv1`, `cv2`, `m`), so that their weights transfer.
"""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv

from weathersyn.detectors.blocks.scconv import SCConv
from weathersyn.detectors.blocks.triplet import TripletAttention


class C2fST(nn.Module):
    """Its units have no shortcut, as in YOLOv8's neck.

    Not a subclass of `C2f`, whose `forward` the exporter replaces: that would drop the attention without a word.
    """

    def __init__(self, channels: int, width: int, scconv: bool = True, triplet: bool = True, repeats: int = 1) -> None:
        super().__init__()
        half = width // 2
        self.cv1 = Conv(channels, 2 * half, 1)
        self.cv2 = Conv((2 + repeats) * half, width, 1)
        self.m = nn.ModuleList(_unit(half, scconv=scconv) for _ in range(repeats))
        self.attention = TripletAttention() if triplet else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.cv1(x)]
        latest = parts[0].chunk(2, 1)[1]
        for unit in self.m:
            latest = unit(latest)
            parts.append(latest)
        mixed: Tensor = self.attention(self.cv2(torch.cat(parts, 1)))
        return mixed


def _unit(channels: int, *, scconv: bool) -> nn.Sequential:
    layers = OrderedDict(cv1=Conv(channels, channels, 3))
    if scconv:
        layers.update(scconv=SCConv(channels), norm=nn.BatchNorm2d(channels), act=nn.GELU())
    else:
        layers.update(cv2=Conv(channels, channels, 3))
    return nn.Sequential(layers)
