"""The hybrid dilated residual attention block of "Dual Residual Attention Network for Image Denoising"."""

from torch import Tensor, nn

from weathersyn.detectors.blocks.bound import bound
from weathersyn.detectors.blocks.excitation import SqueezeExcite


class HDRAB(nn.Module):
    """Eight dilated convolutions with nested skips, then channel attention."""

    def __init__(self, channels: int, bounded: bool) -> None:
        super().__init__()
        self.dilated = nn.ModuleList(
            nn.Conv2d(channels, channels, 3, padding=dilation, dilation=dilation)
            for dilation in (1, 2, 3, 4, 3, 2, 1, 1)
        )
        self.bound = bound(bounded)
        self.excite = SqueezeExcite(channels, channels // 8, nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        conv = self.dilated
        # Both skips are taken after the ReLU. The authors' code reads as if before, but its ReLUs work in place.
        outer_skip = conv[0](x).relu()
        first = x + self.bound(conv[1](outer_skip))
        inner_skip = conv[2](first).relu()
        second = first + self.bound(conv[3](inner_skip))
        third = second + self.bound(conv[5](conv[4](second).relu() + inner_skip))
        fourth = third + self.bound(conv[7](conv[6](third + first).relu() + outer_skip))
        attended: Tensor = self.excite(fourth)
        return x + attended
