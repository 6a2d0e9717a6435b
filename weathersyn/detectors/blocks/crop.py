"""For images that are not a multiple of the coarsest map's stride.

Ultralytics pads an image to the stride of the coarsest output. A coarser map inside the network is then rounded up, and
is a row or a column too large once it has been doubled.
"""

import torch
from torch import Tensor, nn


def crop_like(x: Tensor, reference: Tensor) -> Tensor:
    return x[:, :, : reference.shape[2], : reference.shape[3]]


class CroppedConcat(nn.Module):
    """Concatenate a resized map and a map that sets the size."""

    def __init__(self, axis: int) -> None:
        super().__init__()
        self.axis = axis

    def forward(self, maps: list[Tensor]) -> Tensor:
        resized, reference = maps
        return torch.cat([crop_like(resized, reference), reference], self.axis)
