"""The coarse grid on which an image's scene is found and its light is worked out."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.pixels import Pixels
from weathersyn.depth.edges import cell_colours
from weathersyn.depth.planes import Plane

_CELLS = 160


class Grid:
    """So many cells along an image's long side. Positions are in long sides, so that they hold at any image size."""

    def __init__(self, image: Pixels, cells: int) -> None:
        height, width = image.shape[:2]
        self.height, self.width, self.cells = height / max(height, width), width / max(height, width), cells
        self.shape = rows, columns = max(round(cells * self.height), 1), max(round(cells * self.width), 1)
        self.x = ((np.arange(columns) + 0.5) * (self.width / columns)).astype(np.float32)
        self.y = ((np.arange(rows) + 0.5) * (self.height / rows)).astype(np.float32)

    def colours_of(self, image: Pixels, samples: int) -> Plane:
        """Red, green and blue planes, in grey levels. Averaging every pixel would take as long as all the rest."""
        return cell_colours(image, (0, 0, self.width, self.height), *self.shape, samples)

    def row(self, y: float) -> int:
        """How many rows lie above `y`."""
        return min(max(round(y / self.height * self.shape[0]), 0), self.shape[0])

    def column(self, x: float) -> int:
        return min(max(round(x / self.width * self.shape[1]), 0), self.shape[1])

    def odd(self, length: float) -> int:
        """A length as an odd number of cells."""
        return 2 * int(length * self.cells / 2) + 1

    def blurred(self, plane: NDArray[Any], across: float, down: float | None = None) -> Plane:
        size = self.odd(across), self.odd(across if down is None else down)
        return np.asarray(cv2.blur(plane.astype(np.float32, copy=False), size), np.float32)


class Picture(Grid):
    """An image's colours on the grid on which its scene is found."""

    def __init__(self, image: Pixels) -> None:
        side = max(image.shape[:2])
        super().__init__(image, min(_CELLS, max(side // 2, min(side, 64))))
        self.colours = self.colours_of(image, samples=3)
