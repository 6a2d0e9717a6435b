"""Raindrops smeared into long streaks, at a cost that does not grow with their length.

The canvas is sheared so that streaks run down its columns, and has one row for each row of drops. A streak whose
weights fall linearly is then two running sums per column. Each row of the image is read from the canvas at its own
sideways shift.
"""

import math
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import inlined
from weathersyn.effects.kernels.jit import Bytes, Floats, Indices, Words, kernel, share
from weathersyn.effects.kernels.noise import random_bits
from weathersyn.effects.kernels.taps import sum_of_four

WIDEST_DROP = 2.25
"""In pixels: what three taps can shape. Larger drops are drawn on a smaller layer."""

_GATE_SIDE = 64
_OPAQUE = 65531
"""As near 65535 as leaves room for what four taps may round up."""


def add_rain(
    cover: Bytes,
    *,
    drop_width: float,
    length: float,
    angle: float,
    density: float,
    dimmest: float,
    opacity: float,
    patches: NDArray[np.float64],
    seed: int,
) -> None:
    """Lay one more layer of rain over `cover`, the opacity so far. Sizes are in its pixels, and `angle` in degrees.

    `patches` is a square grid over the image that scales the drops' brightness.
    """
    height, width = cover.shape
    lean, pitch = math.tan(math.radians(angle)), max(drop_width, 1.0)
    streak_rows = max(round(length * math.cos(math.radians(angle)) / pitch), 1)
    columns = width + math.ceil(abs(lean) * height) + 4

    # imgaug enlarges its dots bicubically in bytes. That clips the dark ring around each, and so adds 28% of light to
    # a lone dot and less to a crowd (the power is fitted).
    light = density * (1 + 0.28 * (1 - density) ** 4)
    # Its dots take a cell each, while ours fall independently. More and fainter ones have the same variance.
    drops_per_pixel = density / max(1 - density, 0.1) / drop_width**2
    drops_per_row = max(round(min(drops_per_pixel * pitch, 2) * columns), 1)
    flank = 0.13 * drop_width**2.3  # the light beside a drop's centre, fitted to that cubic
    spread = (1 + 2 * flank) * streak_rows * (streak_rows + 1) / 2
    gain = _OPAQUE * opacity * light * columns / drops_per_row / spread / 255

    # The arcsine distribution, Beta(0.5, 0.5), folded about its middle.
    brightness = np.rint(255 * (dimmest + (1 - dimmest) * np.cos((np.arange(256) + 0.5) * (math.pi / 512))))
    _add_rain(
        cover,
        _gate(patches),
        brightness.astype(np.uint16),
        (lean, pitch),
        (np.float32(gain), np.float32(gain * flank)),
        seed,
        np.zeros((streak_rows, drops_per_row), np.uint32),
        np.zeros((2, columns), np.float32),
        np.zeros((2, columns - 2), np.uint16),
    )


def _gate(patches: NDArray[np.float64]) -> Bytes:
    """The grid enlarged with OpenCV's cubic, in integers, and clipped to 0..255."""
    side = len(patches)
    weights = _cubic_weights(side)
    enlarged = weights @ np.rint(patches * 255).astype(np.int64) @ weights.T
    return np.asarray(((enlarged + 2**19) >> 20).clip(0, 255), np.uint8)


@cache
def _cubic_weights(side: int) -> NDArray[np.int64]:
    enlarged = cv2.resize(np.eye(side), (side, _GATE_SIDE), interpolation=cv2.INTER_CUBIC)
    return np.asarray(np.rint(enlarged * 1024), np.int64)


@inlined
def _advance(
    drops: Indices,
    sums: Floats,
    streak_rows: int,
    brightness: Words,
    gate: Bytes,
    to_gate: tuple[int, int],
    key: np.uint64,
) -> None:
    """Move the running sums up a row: fade every streak, end those in `drops`, and start new ones in their place."""
    streaks, fading = sums[0], sums[1]
    for x in range(len(streaks)):
        streaks[x] -= fading[x]
    gate_origin, gate_step = to_gate
    for i in range(len(drops)):
        fading[drops[i] >> 8] -= np.float32(drops[i] & 255)
        bits = random_bits(key, i)
        column = (bits >> np.uint64(32)) * np.uint64(len(streaks)) >> np.uint64(32)
        patch = min(max(int(gate_origin + np.int64(column) * gate_step) >> 24, 0), _GATE_SIDE - 1)
        level = (np.int64(brightness[bits & np.uint64(255)]) * gate[patch] + 255) >> 8
        drops[i] = np.int64(column) << 8 | level
        fading[column] += np.float32(level)
        streaks[column] += np.float32(level * streak_rows)


@inlined
def _shape_drops(streaks: Floats, centre: np.float32, flank: np.float32, line: Words) -> None:
    middle, right = streaks[1:], streaks[2:]
    for x in range(len(line)):
        opacity = middle[x] * centre + (streaks[x] + right[x]) * flank
        line[x] = np.int32(min(max(opacity, np.float32(0)), np.float32(_OPAQUE)))


@inlined
def _lay_over(cover: Bytes, lower: Words, upper: Words, up: float, shift: float) -> None:
    """Read a row between two lines and `shift` along them, and let it cover its share of what is still clear."""
    start = int(shift)
    right = shift - start
    a, b, c, d = lower[start:], lower[start + 1 :], upper[start:], upper[start + 1 :]
    low, high = 65535 * (1 - up), 65535 * up
    taps = np.uint16(low * (1 - right)), np.uint16(low * right), np.uint16(high * (1 - right)), np.uint16(high * right)
    for x in range(len(cover)):
        added = share(np.uint16(255 - cover[x]) << 8, sum_of_four(a, b, c, d, taps, x))
        cover[x] += np.uint16(added + 128) >> 8


@kernel
def _add_rain(
    cover: Bytes,
    gate: Bytes,
    brightness: Words,
    slant: tuple[float, float],
    profile: tuple[np.float32, np.float32],
    seed: int,
    falling: Indices,
    sums: Floats,
    lines: Words,
) -> None:
    """From the bottom up, since a streak is brightest at its foot. `falling` holds each drop's column and level."""
    height, width = cover.shape
    lean, pitch = slant
    streak_rows, top_shift = len(falling), max(lean, 0.0) * height
    gate_step = (_GATE_SIDE << 24) // width
    row = -streak_rows  # streaks that start below the image reach into it
    for rise in range(height):
        place = rise / pitch
        while row <= int(place) + 1:
            middle = height - 1 - (row + streak_rows / 2) * pitch  # the y of the streaks that start on this row
            patches = gate[min(max(int(middle * _GATE_SIDE / height), 0), _GATE_SIDE - 1)]
            to_gate = int((lean * middle - top_shift - 1) * gate_step), gate_step
            key = random_bits(seed, row + streak_rows)
            _advance(falling[row % streak_rows], sums, streak_rows, brightness, patches, to_gate, key)
            if row >= 0:
                _shape_drops(sums[0], profile[0], profile[1], lines[row & 1])
            row += 1
        y = height - 1 - rise
        _lay_over(cover[y], lines[row & 1], lines[(row - 1) & 1], place - int(place), top_shift - lean * y)
