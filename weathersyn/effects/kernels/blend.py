"""Combine an image with a one-channel layer of its size."""

from collections.abc import Sequence

import numpy as np

from weathersyn.effects.kernels.jit import Bytes, kernel, read_only, share, to_fraction


def veil(image: Bytes, opacity: Bytes, level: float) -> Bytes:
    """Move each pixel towards the grey `level`, all the way where `opacity` is 255."""
    out = np.empty(image.shape, np.uint8)
    _veil(read_only(image).reshape(-1), opacity.reshape(-1), to_fraction(level / 255), out.reshape(-1))
    return out


def mix(image: Bytes, gain: float, layer: Bytes, weight: float, offset: Sequence[float] = (0, 0, 0)) -> Bytes:
    """gain * image + weight * layer + an RGB offset, clipped. `gain` and `weight` sum to at most 1."""
    out = np.empty(image.shape, np.uint8)
    red, green, blue = (np.int16(round(64 * min(max(level, -255), 255)) + 33) for level in offset)
    pixels = read_only(image).reshape(-1)
    _mix(pixels, to_fraction(gain), layer.reshape(-1), to_fraction(weight), (red, green, blue), out.reshape(-1))
    return out


@kernel
def _veil(image: Bytes, opacity: Bytes, level: np.uint16, out: Bytes) -> None:
    for i in range(len(opacity)):
        clear, added = np.uint16(np.uint16(255 - opacity[i]) * 257), np.uint16(share(opacity[i] << 8, level) + 129)
        for channel in range(3):
            out[3 * i + channel] = np.uint16(share(image[3 * i + channel] << 8, clear) + added) >> 8


@kernel
def _mix(
    image: Bytes, gain: np.uint16, layer: Bytes, weight: np.uint16, offset: tuple[np.int16, ...], out: Bytes
) -> None:
    """In 64ths of a grey level, which leaves 16 bits room for the offset."""
    for i in range(len(layer)):
        added = share(layer[i] << 6, weight)
        for channel in range(3):
            level = np.int16(share(image[3 * i + channel] << 6, gain) + added + offset[channel])
            out[3 * i + channel] = min(max(np.int16(level >> 6), np.int16(0)), np.int16(255))
