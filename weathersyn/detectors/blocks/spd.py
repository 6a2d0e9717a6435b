"""After "No More Strided Convolutions or Pooling: A New CNN Building Block for Low-Resolution Images and Small
Objects"."""

from torch import Tensor, nn
from ultralytics.nn.modules import Conv

from weathersyn.detectors.blocks.pooling import channels_last, channels_second


def space_to_depth(x: Tensor) -> Tensor:
    """Stack the four half-size grids at (row, column) offsets (0, 0), (0, 1), (1, 0) and (1, 1) along the channels."""
    batch, channels, height, width = x.shape
    # With channels last this is one copy each way. Four strided slices would each fill a whole map going backward.
    cells = channels_last(x).reshape(batch, height // 2, 2, width // 2, 2 * channels)
    return channels_second(cells.transpose(2, 3).reshape(batch, height // 2, width // 2, 4 * channels))


class SPD(nn.Module):
    """Halve an even height and width without skipping a pixel."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.unstrided = Conv(channels, width, 3)
        self.reduce = Conv(4 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        halved: Tensor = self.reduce(space_to_depth(self.unstrided(x)))
        return halved
