"""After "Compact Bilinear Pooling", by Tensor Sketch and for each pixel on its own."""

import math

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv

from weathersyn.detectors.blocks.pooling import channels_last, channels_second
from weathersyn.detectors.blocks.precision import autocast_off, widened


class TensorSketch(nn.Module):
    """Hash the outer product of two vectors of C values, on the last axis, into C signed sums.

    That is a circular convolution of two count sketches. Its Fourier transforms are written as matrix products,
    since FFTs take no bf16, need powers of two in fp16, and do not export to ONNX.
    """

    buckets: Tensor
    signs: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        # Integers, so that neither the weight average nor saving in fp16 touches them.
        self.register_buffer("buckets", torch.randint(channels, (2, channels)))
        self.register_buffer("signs", torch.randint(2, (2, channels)) * 2 - 1)
        self.channels = channels

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        size = self.channels
        index = torch.arange(size, device=a.device)
        angles = (index[:, None] * index % size).to(a.dtype) * (2 * math.pi / size)
        cos, sin = angles.cos(), angles.sin()
        signs = self.signs.to(a.dtype).unsqueeze(2)
        hashed_cos, hashed_sin = cos[self.buckets] * signs, sin[self.buckets] * signs
        real_a, imaginary_a = a @ hashed_cos[0], a @ hashed_sin[0]
        real_b, imaginary_b = b @ hashed_cos[1], b @ hashed_sin[1]
        real = real_a * real_b - imaginary_a * imaginary_b
        imaginary = real_a * imaginary_b + imaginary_a * real_b
        return real @ (cos / size) + imaginary @ (sin / size)


class CompactBilinear(nn.Module):
    """The normalised sketch of two maps, projected so that it can be added to them."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.sketch = TensorSketch(channels)
        self.project = Conv(channels, channels, 1, act=False)
        nn.init.constant_(self.project.bn.weight, 0.01)  # or it would start as noise as strong as the maps

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        with autocast_off(a):
            sketch = self.sketch(channels_last(widened(a)), channels_last(widened(b)))
            root = sketch * (sketch.abs() + 1e-3).rsqrt()  # a signed square root with a finite slope at 0
            normalised = root * ((root * root).mean(3, keepdim=True) + 1e-6).rsqrt()
        projected: Tensor = self.project(channels_second(normalised.to(a.dtype)))
        return projected
