"""After "Rotate to Attend: Convolutional Triplet Attention Module"."""

from torch import Tensor, nn

from weathersyn.detectors.blocks.gate import SpatialGate
from weathersyn.detectors.blocks.pooling import CHANNELS, HEIGHT, WIDTH, channels_last, channels_second, max_and_mean


class TripletAttention(nn.Module):
    """The mean of the input gated three times: over height and width, channels and width, height and channels."""

    def __init__(self) -> None:
        super().__init__()
        self.height_width = SpatialGate()
        self.channel_width = SpatialGate()
        self.height_channel = SpatialGate()

    def forward(self, x: Tensor) -> Tensor:
        # The paper rotates the input for each gate. Rotating the gates gives the same, and they are a plane each.
        height_width = self.height_width(max_and_mean(x, CHANNELS)).permute(0, 2, 3, 1)
        channel_width = self.channel_width(max_and_mean(x, HEIGHT)).transpose(2, 3).contiguous()
        height_channel = self.height_channel(max_and_mean(x, WIDTH).transpose(2, 3)).transpose(1, 2)
        return channels_second(channels_last(x) * (height_channel / 3 + channel_width / 3 + height_width / 3))
