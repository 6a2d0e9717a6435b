"""Keeping residual branches that have no normalisation from blowing up."""

from torch import Tensor, nn

from weathersyn.detectors.blocks.precision import widened


class Bound(nn.Module):
    """Leaves small values nearly as they are, and holds each position's root mean square below 1.

    The denoising blocks were made to end in an image, which anchors their scale. In a detector a BatchNorm follows and
    nothing does: unbounded, RSAB's output passes 100,000 within a dozen epochs, which fp16 cannot hold.
    """

    def forward(self, x: Tensor) -> Tensor:
        return x * (1 + widened(x).square().mean(1, keepdim=True)).rsqrt().to(x.dtype)


def bound(bounded: bool) -> nn.Module:
    return Bound() if bounded else nn.Identity()
