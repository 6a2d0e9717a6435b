"""Brighten and blur in one pass over the image."""

import math
from functools import lru_cache

import cv2
import numpy as np

from weathersyn.effects.kernels.jit import Bytes, Offsets, Words, kernel, read_only, share, to_fraction
from weathersyn.effects.kernels.taps import mirror_margins, mirrored, round_to_bytes, sum_taps, to_taps

_LARGEST_RADIUS = 49


def glare(image: Bytes, gain: float, offset: float, blur_radius: int, scale: float) -> Bytes:
    """min(gain * image + offset, 255), then OpenCV's Gaussian blur of `blur_radius`, made `scale` times as wide."""
    height, width = image.shape[:2]
    if (reduction := blur_radius * scale / _LARGEST_RADIUS) > 1:
        # The cost grows with the blur's width, and so wide a blur leaves nothing that a smaller image cannot hold.
        size = math.ceil(width / reduction), math.ceil(height / reduction)
        small = cv2.resize(glare(image, gain, offset, 0, 1), size, interpolation=cv2.INTER_AREA)
        blurred = _glare(np.asarray(small, np.uint8), 1, 0, *_gaussian(2 * blur_radius + 1, scale / reduction))
        return np.asarray(cv2.resize(blurred, (width, height), interpolation=cv2.INTER_LINEAR_EXACT), np.uint8)
    return _glare(image, gain, offset, *_gaussian(2 * blur_radius + 1, scale))


@lru_cache(maxsize=64)
def _gaussian(size: int, scale: float) -> tuple[Words, int]:
    """The taps and their radius."""
    weights = np.asarray(cv2.getGaussianKernel(size, 0)[:, 0], np.float64)
    if scale != 1:
        variance = float((weights * (np.arange(size) - size // 2) ** 2).sum()) * scale**2
        if variance < 0.5:  # sampling so narrow a bell would blur too little
            weights = np.array([variance / 2, 1 - variance, variance / 2])
        else:
            radius = math.ceil(2.8 * math.sqrt(variance))
            weights = np.exp(np.arange(-radius, radius + 1) ** 2 / (-2 * variance))
    return to_taps(weights), len(weights) // 2


def _glare(image: Bytes, gain: float, offset: float, taps: Words, radius: int) -> Bytes:
    height, width = image.shape[:2]
    out = np.empty(image.shape, np.uint8)
    _brighten_and_blur(
        read_only(image).reshape(height, -1),
        to_fraction(gain),
        np.uint16(round(offset * 256)),
        taps,
        radius,
        np.empty(3 * (width + 2 * radius), np.uint16),
        np.empty((2 * radius + 1) * 3 * width, np.uint16),
        np.zeros(len(taps), np.int64),
        out.reshape(height, -1),
    )
    return out


@kernel
def _brighten_and_blur(
    image: Bytes,
    gain: np.uint16,
    offset: np.uint16,
    taps: Words,
    radius: int,
    padded: Words,
    recent_rows: Words,
    starts: Offsets,
    out: Bytes,
) -> None:
    height, length = image.shape
    size, headroom = 2 * radius + 1, np.uint16(255 * 256 - offset)
    line = padded[3 * radius : 3 * radius + length]
    for y in range(height + radius):
        if y < height:
            row = image[y]
            for x in range(length):
                line[x] = min(share(row[x] << 8, gain), headroom) + offset
            mirror_margins(padded, length // 3, radius, 3)
            for i in range(size):
                starts[i] = 3 * i
            sum_taps(padded, starts, taps, recent_rows[y % size * length :][:length])
        if y >= radius:
            for i in range(size):
                starts[i] = mirrored(y - 2 * radius + i, height) % size * length
            sum_taps(recent_rows, starts, taps, line)
            round_to_bytes(line, out[y - radius])
