"""The loops of `ContrastMeter`. In NumPy they would hold the GIL for a twentieth of a build of small images."""

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import inlined
from weathersyn.effects.kernels.jit import Bytes, Offsets, kernel

SIDE = 12
"""A box is sampled on a grid of this many rows and columns."""
QUARTER = SIDE * SIDE // 4
_MARGIN = 0.15  # since a plain object shows only by its outline
_TRIMMED = QUARTER // 4

Keys = NDArray[np.int32]


@inlined
def _key(pixels: Bytes, place: int, sample: int) -> int:
    """The sum of the channels, above the sample's number, which breaks ties."""
    return (np.int32(pixels[place]) + pixels[place + 1] + pixels[place + 2]) << 8 | sample  # type: ignore[no-any-return]


@inlined
def _rank(keys: Keys, sample: int) -> int:
    """Counting vectorises, and so beats sorting at this size."""
    below, key = np.int32(0), keys[sample]
    for other in range(len(keys)):
        below = np.int32(below + np.int32(keys[other] < key))
    return int(below)


@inlined
def _position(low: float, high: float, step: int, size: int) -> int:
    share = (step + 0.5) / SIDE * (1 + 2 * _MARGIN) - _MARGIN
    position = low + (high - low) * share
    return int(min(position, size - 1)) if position > 0 else 0  # also for NaN


@kernel
def find_quarters(
    pixels: Bytes, width: int, height: int, boxes: NDArray[np.float64], keys: Keys, grid: Offsets, places: Offsets
) -> None:
    """Fill `places` with the offsets of each box's darkest and brightest quarter. `keys` and `grid` are scratch."""
    for box in range(len(boxes)):
        for sample in range(len(keys)):
            column = _position(boxes[box, 0], boxes[box, 2], sample % SIDE, width)
            grid[sample] = 3 * (_position(boxes[box, 1], boxes[box, 3], sample // SIDE, height) * width + column)
            keys[sample] = _key(pixels, grid[sample], sample)
        for sample in range(len(keys)):
            rank = _rank(keys, sample)
            if rank < QUARTER:
                places[box, 0, rank] = grid[sample]
            elif rank >= 3 * QUARTER:
                places[box, 1, rank - 3 * QUARTER] = grid[sample]


@kernel
def measure_steps(pixels: Bytes, places: Offsets, keys: Keys, steps: NDArray[np.float64]) -> None:
    """Fill `steps` with the grey levels between each box's quarters, each the mean of its middle half."""
    for box in range(len(places)):
        total = 0
        for side in range(2):
            for sample in range(len(keys)):
                keys[sample] = _key(pixels, places[box, side, sample], sample)
            for sample in range(len(keys)):
                total += (2 * side - 1) * (keys[sample] >> 8) * (_TRIMMED <= _rank(keys, sample) < QUARTER - _TRIMMED)
        steps[box] = abs(total) / (3 * (QUARTER - 2 * _TRIMMED))
