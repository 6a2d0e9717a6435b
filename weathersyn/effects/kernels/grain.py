"""Dim, tint and add sensor noise in one pass over the image."""

from collections.abc import Sequence

import numpy as np

from weathersyn.effects.kernels.jit import Bytes, Floats, Indices, kernel, read_only
from weathersyn.effects.kernels.noise import fill_normal, normal_row, random_bits


def add_grain(image: Bytes, gain: float, offset: Sequence[float], sd: float, grain_size: float, seed: int) -> Bytes:
    """gain * image + an RGB offset + normal noise, clipped. One draw covers a square of `grain_size` >= 1 pixels."""
    height, width = image.shape[:2]
    out = np.empty(image.shape, np.uint8)
    grains = (np.arange(width if grain_size > 1 else 0) / grain_size).astype(np.uint32)
    _add_grain(
        read_only(image).reshape(height, -1),
        np.float32(gain),
        np.tile(np.array(offset, np.float32) + np.float32(0.5), width),
        np.float32(sd),
        float(grain_size),
        grains,
        seed,
        normal_row(3 * (int((width - 1) / grain_size) + 1)),
        np.empty(3 * len(grains), np.float32),
        out.reshape(height, -1),
    )
    return out


@kernel
def _add_grain(
    image: Bytes,
    gain: np.float32,
    offsets: Floats,
    sd: np.float32,
    grain_size: float,
    grains: Indices,
    seed: int,
    drawn: Floats,
    widened: Floats,
    out: Bytes,
) -> None:
    noise = widened if len(grains) else drawn
    drawn_row = -1
    for y in range(len(image)):
        if int(y / grain_size) != drawn_row:
            drawn_row = int(y / grain_size)
            fill_normal(drawn, random_bits(seed, drawn_row))
            for x in range(len(grains)):
                for channel in range(3):
                    widened[3 * x + channel] = drawn[3 * grains[x] + channel]
        row, line = image[y], out[y]
        for x in range(len(row)):
            level = np.int32(np.float32(row[x]) * gain + offsets[x] + noise[x] * sd)
            line[x] = min(max(level, np.int32(0)), np.int32(255))
