"""Smooth noise for the physical effects: patches on a coarse grid, and the relief of the ground."""

import numpy as np

from weathersyn._utils.jit import inlined
from weathersyn.effects.kernels.jit import Bytes, Floats, kernel

F = np.float32


@inlined
def _eased(place: np.float32) -> tuple[int, np.float32]:
    """The knot before a place, and the weight of the next, which has no corner at either."""
    part = place - np.floor(place)
    return int(place), part * part * (F(3) - F(2) * part)


@kernel
def fill_patches(knots: Floats, across: Floats, down: Floats, wide: Floats, out: Floats) -> None:
    """Interpolate `knots`, which repeat sideways, at these places among them. `wide` is scratch."""
    for x in range(len(across)):
        left, share = _eased(across[x])
        left, right = left % knots.shape[1], (left + 1) % knots.shape[1]
        for row in range(len(knots)):
            wide[row, x] = knots[row, left] + (knots[row, right] - knots[row, left]) * share
    for y in range(len(down)):
        top, share = _eased(down[y])
        upper, lower, line = wide[top], wide[top + 1], out[y]
        for x in range(len(line)):
            line[x] = upper[x] + (lower[x] - upper[x]) * share


@kernel
def fill_relief(tiles: Bytes, scales: Floats, top: int, left: int, out: Bytes) -> None:
    """Each row mixes the two of the `tiles` that its scale lies between."""
    for y in range(len(out)):
        finer, row, line = min(int(scales[y]), len(tiles) - 2), (y + top) % tiles.shape[1], out[y]
        first, second, weight = (
            tiles[finer, row, left:],
            tiles[finer + 1, row, left:],
            np.uint16((scales[y] - finer) * 256),
        )
        for x in range(len(line)):
            line[x] = np.uint16(first[x] * (256 - weight) + second[x] * weight) >> 8
