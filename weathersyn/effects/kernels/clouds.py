"""Diamond-square clouds."""

import math

import numpy as np

from weathersyn._utils.jit import inlined
from weathersyn.effects.kernels.jit import Bytes, Floats, Shape, kernel, read_only
from weathersyn.effects.kernels.noise import random_bits
from weathersyn.effects.kernels.resample import interpolate

_FAINTEST_STEP = 1 / 128
"""Levels whose random step is a smaller part of the first one move a pixel by less than a grey level."""


def clouds(shape: Shape, side: int, scale: float, decay: float, seed: int) -> Bytes:
    """The corner of a wrapping height map from 0 to 255, of `side` (a power of two) cells that are `scale` px wide."""
    shrink = 1 / (decay * decay)
    levels = max(math.ceil(math.log(_FAINTEST_STEP) / math.log(shrink)), 7)  # fewer would blunt the peaks
    cells = min(side, 2**levels, 2048)
    heights, coarse = np.zeros((cells, cells), np.float32), np.empty((cells + 1, cells + 1), np.uint8)
    _diamond_square(heights, shrink, seed)
    _to_levels(heights, heights.min(), heights.max(), coarse)
    step = cells / side / scale
    return interpolate(coarse, shape, (step, step))


def brightest(image: Bytes) -> int:
    return int(_brightest(read_only(image).reshape(len(image), -1)))


@kernel
def _brightest(rows: Bytes) -> np.uint8:
    peak = np.uint8(0)
    for y in range(len(rows)):
        row = rows[y]
        for x in range(len(row)):
            peak = max(peak, row[x])
        if peak == 255:  # most photos reach it early
            break
    return peak


@inlined
def _displace(heights: Floats, y: int, x: int, neighbours: float, step: float, seed: int) -> None:
    heights[y, x] = neighbours / 4 + step * np.int32(random_bits(seed, y * len(heights) + x)) / 2**31


@kernel
def _diamond_square(heights: Floats, shrink: float, seed: int) -> None:
    side = len(heights)
    wrap, half, step = side - 1, side // 2, 1.0
    while half:
        for y in range(half, side, 2 * half):
            above, below = heights[y - half], heights[(y + half) & wrap]
            for x in range(half, side, 2 * half):
                left, right = x - half, (x + half) & wrap
                _displace(heights, y, x, above[left] + above[right] + below[left] + below[right], step, seed)
        for y in range(0, side, half):
            above, row, below = heights[(y - half) & wrap], heights[y], heights[(y + half) & wrap]
            for x in range(0 if y & half else half, side, 2 * half):
                beside = row[(x - half) & wrap] + row[(x + half) & wrap]
                _displace(heights, y, x, beside + above[x] + below[x], step, seed)
        half //= 2
        step *= shrink


@kernel
def _to_levels(heights: Floats, lowest: np.float32, highest: np.float32, out: Bytes) -> None:
    """`out` has one more row and column, which wrap around."""
    side, gain = len(heights), np.float32(255 / (highest - lowest + 1e-9))
    for y in range(side + 1):
        row, line = heights[y % side], out[y]
        for x in range(side):
            line[x] = np.int32((row[x] - lowest) * gain + np.float32(0.5))
        line[side] = line[0]
