"""The coarse grid on which an image's scene is found and its light is worked out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.pixels import Pixels

Plane = NDArray[np.float32]
Matte = NDArray[np.uint8]
"""The share of each pixel or cell that is covered, from 0 to 255."""

CELLS = 160


class Grid:
    """An image at `CELLS` along its long side. Positions are in long sides, so that they hold at any image size."""

    def __init__(self, image: Pixels, shape: tuple[int, ...] | None = None) -> None:
        height, width = image.shape[:2]
        self.height, self.width = height / max(height, width), width / max(height, width)
        self.cells = max(shape) if shape else min(CELLS, max(height, width))
        rows, columns = shape or (max(round(self.cells * side), 1) for side in (self.height, self.width))
        self.shape = rows, columns
        self.x = ((np.arange(columns) + 0.5) * (self.width / columns)).astype(np.float32)
        self.y = ((np.arange(rows) + 0.5) * (self.height / rows)).astype(np.float32)
        self.small = self.reduced(image)
        self.colours: Plane = np.ascontiguousarray(self.small.transpose(2, 0, 1)).astype(np.float32)
        """Red, green and blue planes, in grey levels."""

    def reduced(self, pixels: Pixels) -> Pixels:
        """An image or a matte on this grid. Averaging every pixel would take longer than finding the scene."""
        import cv2

        rows, columns = self.shape
        double = cv2.resize(pixels, (2 * columns, 2 * rows), interpolation=cv2.INTER_LINEAR_EXACT)
        return np.asarray(cv2.resize(double, (columns, rows), interpolation=cv2.INTER_AREA), np.uint8)

    def row(self, y: float) -> int:
        """How many rows lie above `y`."""
        return min(max(round(y / self.height * self.shape[0]), 0), self.shape[0])

    def column(self, x: float) -> int:
        return min(max(round(x / self.width * self.shape[1]), 0), self.shape[1])

    def odd(self, length: float) -> int:
        """A length as an odd number of cells."""
        return 2 * int(length * self.cells / 2) + 1

    def blurred(self, plane: NDArray[Any], across: float, down: float | None = None) -> Plane:
        import cv2

        size = self.odd(across), self.odd(across if down is None else down)
        return np.asarray(cv2.blur(plane.astype(np.float32, copy=False), size), np.float32)


def smoothstep(values: NDArray[np.floating] | float) -> Plane:
    """0 up to 0 and 1 from 1, with no corner at either."""
    clipped = np.minimum(np.maximum(values, 0), 1).astype(np.float32, copy=False)
    return np.asarray(clipped * clipped * (3 - 2 * clipped), np.float32)


def as_matte(shares: NDArray[np.floating]) -> Matte:
    return np.asarray(shares * np.float32(255) + np.float32(0.5), np.uint8)
