"""The residual attention block of "Dual Residual Attention Network for Image Denoising", and VPCW-YOLO's RSAB."""

from torch import Tensor, nn

from weathersyn.detectors.blocks.bound import bound
from weathersyn.detectors.blocks.pooling import CHANNELS, max_and_mean
from weathersyn.detectors.blocks.self_attention import SelfAttention


class ResidualAttention(nn.Module):
    """One residual branch applied four times, with the same weights as in the authors' code, and then `attention`."""

    def __init__(self, channels: int, attention: nn.Module, bounded: bool) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(channels, channels, 3, padding=1),
            bound(bounded),
        )
        self.attention = attention

    def forward(self, x: Tensor) -> Tensor:
        first = self._refine(x)
        third = self._refine(self._refine(first))
        attended: Tensor = self.attention(x + self._refine(first + third))
        return x + attended

    def _refine(self, x: Tensor) -> Tensor:
        residual: Tensor = self.residual(x)
        return x + residual


class RectifiedSpatialAttention(nn.Module):
    """Weights positions by 0.5 to 1: the authors put a ReLU before the sigmoid."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 1, 5, padding=2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        score: Tensor = self.conv(max_and_mean(x, CHANNELS))
        return x * score.relu().sigmoid()


def rab(channels: int, bounded: bool) -> ResidualAttention:
    return ResidualAttention(channels, RectifiedSpatialAttention(), bounded)


def rsab(channels: int, bounded: bool) -> ResidualAttention:
    return ResidualAttention(channels, SelfAttention(channels), bounded)
