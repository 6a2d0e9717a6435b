"""Weighted sums of shifted rows: the step that blurs and smears share. Values are in 256ths of a grey level."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from weathersyn.effects.kernels.jit import Words, helper, share

Offsets = NDArray[np.int64]


def to_taps(weights: NDArray[Any]) -> Words:
    """The weights scaled to sum to 65535, then zeros up to a multiple of four."""
    running = np.cumsum(weights)
    edges = np.rint(running * (65535 / running[-1])).astype(np.uint16)
    taps = np.zeros(-(-len(weights) // 4) * 4, np.uint16)
    taps[: len(weights)] = edges
    taps[1 : len(weights)] -= edges[:-1]
    return taps


@helper
def sum_taps(source: Words, starts: Offsets, taps: Words, total: Words) -> None:
    """total[x] = the sum of taps[i] * source[starts[i] + x]. Four taps a pass spare most stores."""
    for i in range(0, len(taps), 4):
        a, b, c, d = source[starts[i] :], source[starts[i + 1] :], source[starts[i + 2] :], source[starts[i + 3] :]
        tap_a, tap_b, tap_c, tap_d = taps[i], taps[i + 1], taps[i + 2], taps[i + 3]
        kept = np.uint16(65535 if i else 0)
        for x in range(len(total)):
            four = share(a[x], tap_a) + share(b[x], tap_b) + share(c[x], tap_c) + share(d[x], tap_d)
            total[x] = (total[x] & kept) + four


@helper
def round_to_bytes(total: Words, out: NDArray[np.uint8]) -> None:
    for x in range(len(out)):
        out[x] = np.uint16(total[x] + 130) >> 8  # a little over a half, for what `share` rounds down


@helper
def mirrored(index: int, size: int) -> int:
    """Where an index past an edge lands, as in OpenCV's default border: 2 1 | 0 1 2."""
    period = max(2 * size - 2, 1)
    index %= period
    return index if index < size else period - index


@helper
def mirror_margins(row: Words, width: int, margin: int, channels: int) -> None:
    """Fill the `margin` pixels on either side of the `width` that lie between them."""
    for distance in range(1, margin + 1):
        for x in (-distance, width - 1 + distance):
            for channel in range(channels):
                row[(margin + x) * channels + channel] = row[(margin + mirrored(x, width)) * channels + channel]
