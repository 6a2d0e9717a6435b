"""Weighted sums of shifted rows: the step that blurs and smears share. Values are in 256ths of a grey level."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import inlined
from weathersyn.effects.kernels.jit import Bytes, Offsets, Words, share


def to_taps(weights: NDArray[Any]) -> Words:
    """The weights scaled to sum to 65535, then zeros to fill the last pass of `sum_taps`."""
    running = np.cumsum(weights)
    edges = np.rint(running * (65535 / running[-1])).astype(np.uint16)
    taps = np.zeros(1 + 4 * max(math.ceil((len(weights) - 1) / 4), 1), np.uint16)
    taps[: len(weights)] = edges
    taps[1 : len(weights)] -= edges[:-1]
    return taps


@inlined
def sum_of_four(a: Words, b: Words, c: Words, d: Words, taps: tuple[np.uint16, ...], x: int) -> np.uint16:
    first, second = share(a[x], taps[0]) + share(b[x], taps[1]), share(c[x], taps[2]) + share(d[x], taps[3])
    return np.uint16(np.uint16(first) + np.uint16(second))


@inlined
def sum_taps(source: Words, starts: Offsets, taps: Words, total: Words) -> None:
    """total[x] = the sum of taps[i] * source[starts[i] + x]: five taps in the first pass, and four in each other."""
    for i in range(1, len(taps), 4):
        a, b, c, d = source[starts[i] :], source[starts[i + 1] :], source[starts[i + 2] :], source[starts[i + 3] :]
        four = taps[i], taps[i + 1], taps[i + 2], taps[i + 3]
        if i == 1:
            first, first_tap = source[starts[0] :], taps[0]
            for x in range(len(total)):
                total[x] = share(first[x], first_tap) + sum_of_four(a, b, c, d, four, x)
        else:
            for x in range(len(total)):
                total[x] += sum_of_four(a, b, c, d, four, x)


@inlined
def round_to_bytes(total: Words, out: Bytes) -> None:
    for x in range(len(out)):
        out[x] = np.uint16(total[x] + 130) >> 8  # a little over a half, for what `share` rounds down


@inlined
def mirrored(index: int, size: int) -> int:
    """Where an index past an edge lands, as in OpenCV's default border: 2 1 | 0 1 2."""
    period = max(2 * size - 2, 1)
    index %= period
    return index if index < size else period - index


@inlined
def mirror_margins(row: Words, width: int, margin: int, channels: int) -> None:
    """Fill the `margin` pixels on either side of the `width` that lie between them."""
    for distance in range(1, margin + 1):
        for x in (-distance, width - 1 + distance):
            for channel in range(channels):
                row[(margin + x) * channels + channel] = row[(margin + mirrored(x, width)) * channels + channel]
