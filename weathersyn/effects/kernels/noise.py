"""Counter-based noise: each value is a hash of the seed and its place, so a row is computed many values at a time."""

import numpy as np

from weathersyn._utils.jit import inlined
from weathersyn.effects.kernels.jit import Floats


@inlined
def random_bits(seed: int | np.uint64, counter: int) -> np.uint64:
    """The `counter`th output of SplitMix64."""
    bits = np.uint64(seed) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def _normal(bits: np.int16) -> np.float32:
    """A rational fit to the normal quantile function: within 0.05 up to 3 sd, with tails that end at 3.7 sd."""
    centred = (np.float32(bits) + np.float32(0.5)) * np.float32(1 / 32768)
    tail = np.float32(1) - centred * centred
    above = np.float32(0.00683993) + tail * (np.float32(0.698912) + tail * np.float32(0.951625))
    below = np.float32(0.00184502) + tail * (np.float32(0.299328) + tail)
    return centred * above / below


def normal_row(length: int) -> Floats:
    """Room for `fill_normal` to put at least `length` values in."""
    return np.empty(length + length % 2, np.float32)


@inlined
def fill_normal(row: Floats, key: np.uint64) -> None:
    """Fill a row of even length with standard normal noise."""
    half = len(row) // 2
    first, second = row[:half], row[half:]
    # Both halves of the key enter the hash. With 32 bits of it, rows of one dataset would repeat each other.
    start, twist = np.uint32(key), np.uint32(key >> np.uint64(32))
    for i in range(half):
        bits = np.uint32(start + np.uint32(i))
        bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x21F0AAAD))
        bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(15)) ^ twist) * np.uint32(0x735A2D97))
        bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(15))) * np.uint32(0x9E3779B1))
        bits = np.uint32(bits ^ (bits >> np.uint32(16)))
        first[i] = _normal(np.int16(bits))
        second[i] = _normal(np.int16(bits >> np.uint32(16)))
