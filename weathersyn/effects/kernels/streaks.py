"""Short straight lines, blurred sideways."""

import math

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import inlined
from weathersyn.effects.kernels.jit import Bytes, Offsets, Shape, Words, kernel
from weathersyn.effects.kernels.taps import mirror_margins, round_to_bytes, sum_taps, to_taps

_WHITE = 255 * 256


def streak_layer(
    shape: Shape,
    scale: float,
    starts: NDArray[np.float64],
    lengths: NDArray[np.int64],
    angles: NDArray[np.float64],
    thickness: float,
    blur_width: float,
) -> Bytes:
    """White lines on black. Sizes are in pixels of a canvas that the layer shows at `scale` <= 1.

    `starts` holds a row of x and a row of y, as fractions of the layer. `angles` are radians from straight down.
    """
    height, width = shape
    runs, rises = (lengths * np.sin(angles)).astype(np.int64), (lengths * np.cos(angles)).astype(np.int64)
    lefts, tops = (starts * [[width / scale], [height / scale]]).astype(np.int64)
    # The overlap of each pixel with a box of the blur's width.
    reach = max(blur_width * scale, 1) / 2
    radius = math.ceil(reach - 0.5)
    taps = to_taps(np.minimum(reach + 0.5 - np.abs(np.arange(-radius, radius + 1)), 1))
    canvas, out = np.zeros((height, width + 2 * radius), np.uint16), np.empty(shape, np.uint8)
    _draw_lines(canvas, radius, float(scale), lefts, tops, runs, rises, float(thickness))
    _blur_rows(canvas, radius, np.minimum(np.arange(len(taps)), 2 * radius), taps, np.empty(width, np.uint16), out)
    return out


@inlined
def _cover(row: Words, left: float, right: float, level: float) -> None:
    """Add `level` between two places on a row, and a share of it to pixels that they cut."""
    left, right = max(left, 0.0), min(right, len(row))
    x = int(left)
    while x < right:
        row[x] = min(row[x] + int(level * (min(right, x + 1) - max(left, x))), _WHITE)
        x += 1


@kernel
def _draw_lines(
    canvas: Words,
    margin: int,
    scale: float,
    lefts: Offsets,
    tops: Offsets,
    runs: Offsets,
    rises: Offsets,
    thickness: float,
) -> None:
    cap = int(thickness / 2)
    for i in range(len(lefts)):
        slope = runs[i] / max(rises[i], 1)
        # OpenCV outlines a line thicker than 1 px, which makes each of its rows 0.73 px wider on average.
        reach = (thickness * math.sqrt(1 + slope * slope) + 0.73 * min(thickness - 1, 1)) / 2
        for row in range(max(-cap, -tops[i]), rises[i] + cap + 1):
            y = int((tops[i] + row + 0.5) * scale)
            if y < len(canvas):
                along = min(max(row, 0), rises[i])
                centre = lefts[i] + along * slope + 1
                half = reach if row == along else math.sqrt(thickness**2 / 4 - (row - along) ** 2) + 0.5  # round ends
                left, right = np.floor(centre - half) * scale, np.floor(centre + half) * scale
                _cover(canvas[y], margin + left, margin + right, _WHITE * scale)


@kernel
def _blur_rows(canvas: Words, margin: int, starts: Offsets, taps: Words, total: Words, out: Bytes) -> None:
    for y in range(len(out)):
        mirror_margins(canvas[y], len(total), margin, 1)
        sum_taps(canvas[y], starts, taps, total)
        round_to_bytes(total, out[y])
