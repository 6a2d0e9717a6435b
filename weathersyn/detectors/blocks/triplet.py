"""After "Rotate to Attend: Convolutional Triplet Attention Module"."""

from torch import Tensor, nn

from weathersyn.detectors.blocks.gate import SpatialGate, max_and_mean


class TripletAttention(nn.Module):
    """The mean of the input gated three times: over height and width, channels and width, height and channels."""

    def __init__(self) -> None:
        super().__init__()
        self.height_width = SpatialGate()
        self.channel_width = SpatialGate()
        self.height_channel = SpatialGate()

    def forward(self, x: Tensor) -> Tensor:
        # The paper rotates the input for each gate. Rotating the gates gives the same, and they are a plane each.
        height_width: Tensor = self.height_width(max_and_mean(x, 1))
        channel_width: Tensor = self.channel_width(max_and_mean(x, 2)).transpose(1, 2)
        height_channel: Tensor = self.height_channel(max_and_mean(x, 3).transpose(2, 3)).transpose(1, 3)
        return x * (height_channel / 3 + channel_width / 3 + height_width / 3)
