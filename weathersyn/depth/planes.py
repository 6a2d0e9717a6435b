"""Arrays with one value for each pixel or cell."""

import numpy as np
from numpy.typing import NDArray

Plane = NDArray[np.float32]
Matte = NDArray[np.uint8]
"""The share of each pixel or cell that is covered, from 0 to 255."""


def smoothstep(values: NDArray[np.floating] | np.floating | float) -> Plane:
    """0 up to 0 and 1 from 1, with no corner at either."""
    clipped = np.minimum(np.maximum(values, 0), 1).astype(np.float32, copy=False)
    return np.asarray(clipped * clipped * (3 - 2 * clipped), np.float32)


def as_matte(shares: NDArray[np.floating]) -> Matte:
    return np.asarray(shares * np.float32(255) + np.float32(0.5), np.uint8)
