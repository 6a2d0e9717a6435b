"""Means and maxima over axes of an (N, C, H, W) map, in the forms that are fast when channels lie last in memory.

A reduction lays out its result and its gradient in the order of the axes that it is given. With the channels second,
every sum of gradients after it would be a transposing one.
"""

import torch
from torch import Tensor
from torch.nn import functional

from weathersyn.detectors.blocks.cpu import runs_eagerly_on_cpu

CHANNELS, HEIGHT, WIDTH = 1, 2, 3
_AXIS_IN_MEMORY = {HEIGHT: 1, WIDTH: 2, CHANNELS: 3}


def channels_last(x: Tensor) -> Tensor:
    """A view of (N, C, H, W) as (N, H, W, C)."""
    return x.permute(0, 2, 3, 1)


def channels_second(x: Tensor) -> Tensor:
    """A view of (N, H, W, C) as (N, C, H, W). On MPS a copy, since some kernels there misread that layout."""
    return x.permute(0, 3, 1, 2).contiguous() if x.is_mps else x.permute(0, 3, 1, 2)


def mean_over(x: Tensor, *axes: int) -> Tensor:
    """The axes stay, with length 1."""
    return channels_second(channels_last(x).mean([_AXIS_IN_MEMORY[axis] for axis in axes], keepdim=True))


def max_over(x: Tensor, *axes: int) -> Tensor:
    """The axes stay, with length 1. `CHANNELS` cannot be combined with another."""
    if not runs_eagerly_on_cpu(x):
        return x.amax(axes, keepdim=True)
    # On the CPU, `amax` and its gradient take 2 to 20 times as long as these, which remember where the maximum was.
    if axes == (CHANNELS,):
        return channels_second(channels_last(x).max(3, keepdim=True).values)
    return functional.max_pool2d(x, [x.shape[axis] if axis in axes else 1 for axis in (HEIGHT, WIDTH)])


def max_and_mean(x: Tensor, axis: int) -> Tensor:
    """Pool one axis away. The maximum and the mean are the two channels of a plane over the two axes left."""
    return channels_second(torch.stack([max_over(x, axis).squeeze(axis), mean_over(x, axis).squeeze(axis)], dim=3))
