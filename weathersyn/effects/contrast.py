"""How much of each box's contrast the weather has left."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weathersyn.errors import WeathersynError

THRESHOLD = 0.05
"""The contrast at which meteorologists call a thing invisible."""

_LEAST_STEP = 2.0
"""In grey levels. A box that is flatter than this in the clear has no contrast to lose."""


class ContrastMeter:
    """The darkest and the brightest quarter of each box in a clear image, to find again in its weathered copies.

    Comparing the same places gives streaks, noise and lamps no credit, as a standard deviation would.
    """

    def __init__(self, clear: NDArray[np.uint8], boxes: ArrayLike) -> None:
        """`clear` is H x W x 3, and `boxes` are rows of x0, y0, x1, y1 in pixels."""
        from weathersyn.effects.kernels.contrast import QUARTER, SIDE, find_quarters

        corners = np.array(boxes, np.float64, order="C").reshape(-1, 4)
        self._shape = height, width, _ = (*clear.shape[:2], 3)
        self._places = np.empty((len(corners), 2, QUARTER), np.int64)
        scratch = np.empty(SIDE**2, np.int32), np.empty(SIDE**2, np.int64)
        find_quarters(self._flat(clear), width, height, corners, *scratch, self._places)
        steps = self._steps_in(clear)
        self._steps = np.where(steps < _LEAST_STEP, np.nan, steps)

    def contrast_left(self, weathered: NDArray[np.uint8]) -> NDArray[np.float64]:
        """For each box, the share from 0 to 1, in grey levels and rounded to hundredths."""
        return np.asarray(np.rint(np.fmin(self._steps_in(weathered) / self._steps, 1) * 100) / 100)

    def _steps_in(self, image: NDArray[np.uint8]) -> NDArray[np.float64]:
        from weathersyn.effects.kernels.contrast import QUARTER, measure_steps

        steps = np.empty(len(self._places))
        measure_steps(self._flat(image), self._places, np.empty(QUARTER, np.int32), steps)
        return steps

    def _flat(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        from weathersyn.effects.kernels.jit import read_only

        if image.shape != self._shape or image.dtype != np.uint8 or not image.size:  # the kernels check no bounds
            raise WeathersynError(f"expected a uint8 image of shape {self._shape}, got {image.dtype} {image.shape}")
        return read_only(image).reshape(-1)
