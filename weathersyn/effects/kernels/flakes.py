"""Snowflakes, and the pale scene that they fall on."""

import math

import numpy as np

from weathersyn.effects.kernels.jit import Bytes, Floats, Offsets, Shape, Words, kernel, read_only, share, to_fraction
from weathersyn.effects.kernels.noise import fill_normal, normal_row, random_bits
from weathersyn.effects.kernels.resample import interpolate
from weathersyn.effects.kernels.taps import round_to_bytes, sum_taps, to_taps

_CODES_PER_SD = 32
"""Noise is held in bytes, which at this step span all of its 3.7 sd on either side."""


def flake_layer(
    shape: Shape,
    *,
    mean: float,
    sd: float,
    zoom: float,
    threshold: float,
    radius: int,
    sigma: float,
    angle: float,
    seed: int,
) -> Bytes:
    """Enlarged normal noise, cut at `threshold` and smeared at `angle` degrees, plus its own half turn."""
    taps, rows, columns = _smear(radius, sigma, angle)
    height, width = shape[0] + int(rows.max()), shape[1] + int(columns.max())

    # Codes are shifted so that the threshold falls between two of them; rounding then moves no flake across it.
    cut = (threshold - mean) / sd * _CODES_PER_SD + 128
    first_lit = math.ceil(cut)
    code_of_mean = 128 + first_lit - 0.5 - cut
    noise = np.empty((math.ceil(height / zoom), math.ceil(width / zoom)), np.uint8)
    _fill_codes(noise, np.float32(code_of_mean + 0.5), seed, normal_row(noise.shape[1]))
    # Corner to corner, as imgaug enlarges. Samples then drift between the noise's pixels, which thins the flakes.
    step_y, step_x = ((size - 1) / max(round(size * zoom) - 1, 1) for size in noise.shape)
    codes = interpolate(noise, (height, width), (step_y, step_x))

    slope = 255 * 256 * sd / _CODES_PER_SD
    brightness = np.float32(slope), np.float32(255 * 256 * mean - slope * code_of_mean)
    recent_rows = np.empty((int(rows.max()) + 1) * width, np.uint16)
    layer, starts, total = np.empty(shape, np.uint8), np.zeros(len(taps), np.int64), np.empty(shape[1], np.uint16)
    _light_and_smear(codes, np.int32(first_lit), *brightness, taps, rows, columns, recent_rows, starts, total, layer)
    both = codes.reshape(-1)[: layer.size]  # done with, and still in the CPU's cache
    _add_half_turn(layer.reshape(-1), both)
    return both.reshape(shape)


def whiten(image: Bytes, flakes: Bytes, keep: float, luma_gain: float, luma_offset: float) -> Bytes:
    """keep * x + (1 - keep) * max(x, luma_gain * luma + 255 * luma_offset) + flakes, clipped. `luma_gain` <= 2."""
    out = np.empty(image.shape, np.uint8)
    red, green, blue = (to_fraction(part * luma_gain / 4) for part in (0.299, 0.587, 0.114))
    lift, paling = np.uint16(round(luma_offset * 255 * 64)), to_fraction(1 - keep)
    _whiten(read_only(image).reshape(-1), flakes.reshape(-1), (red, green, blue), lift, paling, out.reshape(-1))
    return out


def _smear(radius: int, sigma: float, angle: float) -> tuple[Words, Offsets, Offsets]:
    """The taps of a trail below each flake, and the row and column that each one reads, counted from 0."""
    distances = np.arange(2 * radius + 1)
    weights = np.exp(distances**2 / (-2 * sigma**2))
    visible = np.cumsum(weights[::-1])[::-1] > weights.sum() / 255  # the rest adds less than a grey level
    rows, columns = (
        np.rint(distances[visible] * -part(math.radians(angle))).astype(np.int64) for part in (math.cos, math.sin)
    )
    return to_taps(weights[visible]), rows - rows.min(), columns - columns.min()


@kernel
def _fill_codes(noise: Bytes, offset: np.float32, seed: int, drawn: Floats) -> None:
    for y in range(len(noise)):
        fill_normal(drawn, random_bits(seed, y))
        row = noise[y]
        for x in range(len(row)):
            row[x] = np.int32(drawn[x] * np.float32(_CODES_PER_SD) + offset)


@kernel
def _light_and_smear(
    codes: Bytes,
    first_lit: np.int32,
    slope: np.float32,
    intercept: np.float32,
    taps: Words,
    rows: Offsets,
    columns: Offsets,
    recent_rows: Words,
    starts: Offsets,
    total: Words,
    out: Bytes,
) -> None:
    height, width = codes.shape
    kept = height - len(out) + 1
    for y in range(height):
        row, lit = codes[y], recent_rows[y % kept * width :]
        for x in range(width):
            level = min(max(np.int32(np.float32(row[x]) * slope + intercept), np.int32(0)), np.int32(255 * 256))
            lit[x] = level if np.int32(row[x]) >= first_lit else np.int32(0)
        top = y - kept + 1
        if top >= 0:
            for i in range(len(rows)):
                starts[i] = (top + rows[i]) % kept * width + columns[i]
            sum_taps(recent_rows, starts, taps, total)
            round_to_bytes(total, out[top])


@kernel
def _add_half_turn(layer: Bytes, out: Bytes) -> None:
    for i in range(len(layer)):
        out[i] = min(np.uint16(layer[i] + layer[np.uint64(len(layer) - 1 - i)]), np.uint16(255))


@kernel
def _whiten(
    image: Bytes, flakes: Bytes, luma: tuple[np.uint16, ...], lift: np.uint16, paling: np.uint16, out: Bytes
) -> None:
    """In 64ths of a grey level, so that four times white fits 16 bits. The result is rounded down, as imgaug's is."""
    for i in range(len(flakes)):
        red, green, blue = image[3 * i] << 8, image[3 * i + 1] << 8, image[3 * i + 2] << 8
        pale = np.uint16(share(red, luma[0]) + share(green, luma[1]) + share(blue, luma[2]) + lift)
        for channel in range(3):
            level = np.uint16(image[3 * i + channel] << 6)
            level = np.uint16(level + share(max(pale, level) - level, paling))
            out[3 * i + channel] = min(np.uint16((level >> 6) + flakes[i]), np.uint16(255))
