"""A pinhole camera that paints flat surfaces, far to near, and remembers which one each pixel shows.

Coordinates are metres: x to the right of the road's centre, y up from the ground, z ahead of the camera.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from weathersyn._utils.pixels import Pixels

Floats = NDArray[np.float64]
Box = tuple[float, float, float, float]

SCENERY = -1
"""The owner of every surface that is not part of a labelled object."""

_SAMPLES = 3  # a pixel each way; odd, so that one sample lies on the pixel's centre
_FRACTION_BITS = 4


@dataclass(frozen=True)
class PinholeCamera:
    """Level and looking along the road. The lens is shifted, so the road vanishes at (`centre_x`, `horizon_y`)."""

    width: int
    height: int
    focal_px: float
    centre_x: float
    horizon_y: float
    x_m: float
    height_m: float

    def project(self, points: ArrayLike) -> Floats:
        """Pixel coordinates (..., 2) of points (..., 3)."""
        seen = np.subtract(points, (self.x_m, self.height_m, 0.0))
        pixels: Floats = seen[..., :2] / seen[..., 2:] * (self.focal_px, -self.focal_px)
        pixels += (self.centre_x, self.horizon_y)
        return pixels


def points(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Floats:
    """Broadcast three coordinates into points (..., 3)."""
    stacked = np.empty((*np.broadcast(x, y, z).shape, 3))
    stacked[..., 0], stacked[..., 1], stacked[..., 2] = x, y, z
    return stacked


def rectangles(left: ArrayLike, right: ArrayLike, low: ArrayLike, high: ArrayLike) -> tuple[Floats, Floats]:
    """The two coordinates (N, 4) of the corners of every rectangle that the four edges broadcast to."""
    edges = np.empty((*np.broadcast(left, right, low, high).shape, 4))
    edges[..., 0], edges[..., 1], edges[..., 2], edges[..., 3] = left, right, low, high
    edges = edges.reshape(-1, 4)
    return edges[:, [0, 1, 1, 0]], edges[:, [2, 2, 3, 3]]


def ellipses(x: ArrayLike, y: ArrayLike, radius_x: ArrayLike, radius_y: ArrayLike) -> tuple[Floats, Floats]:
    """The two coordinates (N, 20) of points around each ellipse."""
    turn = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    across = np.reshape(x, (-1, 1)) + np.reshape(radius_x, (-1, 1)) * np.cos(turn)
    return across, np.reshape(y, (-1, 1)) + np.reshape(radius_y, (-1, 1)) * np.sin(turn)


class Canvas:
    def __init__(self, camera: PinholeCamera, sky: Pixels, light: Floats) -> None:
        """`sky` is stretched over the frame; `light` is an RGB gain on every colour painted afterwards."""
        self.camera = camera
        self.owner = SCENERY
        self._light = light
        size = (camera.width * _SAMPLES, camera.height * _SAMPLES)
        self._colour = cv2.resize(sky, size, interpolation=cv2.INTER_LINEAR)
        self._surface = np.zeros(size[::-1], np.uint16)
        # Per surface: 1 / depth as a plane over the pixels, which it is exactly, and the surface's span of depths.
        self._planes = [(0.0, 0.0, 0.0, 1.0, np.inf)]
        self._owners = [SCENERY]

    def solid(self, polygons: Floats, colour: ArrayLike) -> None:
        """Paint convex polygons (..., corners, 3), all in one plane, that hide whatever is behind them."""
        pixels, depths = self.camera.project(polygons), polygons[..., 2].ravel()
        nearest, farthest = depths.min(), depths.max()
        plane: Any = (0.0, 0.0, 1 / nearest)
        if nearest != farthest:
            corners: Any = points(pixels[..., 0], pixels[..., 1], 1).reshape(-1, 3)
            plane = np.linalg.lstsq(corners, 1 / depths)[0]
        self._planes.append((*plane, nearest, farthest))
        self._owners.append(self.owner)
        self._fill(self._surface, pixels, [len(self._planes) - 1])
        self._fill(self._colour, pixels, np.multiply(self._light, colour).tolist())

    def decal(self, polygons: Floats, colour: ArrayLike) -> None:
        """Paint convex polygons that lie on a surface already painted."""
        self._fill(self._colour, self.camera.project(polygons), np.multiply(self._light, colour).tolist())

    def shade_ground(self, shadows: list[Floats], darkness: float) -> None:
        """Darken soft-edged polygons of the ground. Call it before anything stands there."""
        mask = np.zeros(self._surface.shape, np.uint8)
        for polygons in shadows:
            self._fill(mask, self.camera.project(polygons), [255 * darkness])
        below = slice(int(self.camera.horizon_y * _SAMPLES), None)
        gain = cv2.cvtColor(255 - cv2.blur(mask[below], (15, 5)), cv2.COLOR_GRAY2RGB)
        cv2.multiply(self._colour[below], gain, self._colour[below], scale=1 / 255)

    def develop(self) -> tuple[Pixels, NDArray[np.float32], NDArray[np.int8]]:
        """The anti-aliased image, and the depth along the optical axis and the owner at each pixel's centre."""
        width, height = self.camera.width, self.camera.height
        image = cv2.resize(self._colour, (width, height), interpolation=cv2.INTER_AREA)
        surface = self._surface[_SAMPLES // 2 :: _SAMPLES, _SAMPLES // 2 :: _SAMPLES].astype(np.intp)
        per_x, per_y, offset, nearest, farthest = (row.take(surface) for row in np.array(self._planes, np.float32).T)
        rows, columns = (np.arange(length, dtype=np.float32) + 0.5 for length in (height, width))
        with np.errstate(divide="ignore"):
            depth = 1 / np.maximum(per_x * columns + per_y * rows[:, None] + offset, 0)
        # An edge pixel of a surface seen almost edge-on would otherwise extrapolate far beyond that surface.
        depth = np.minimum(np.maximum(depth, nearest), farthest)
        return np.asarray(image, np.uint8), depth, np.array(self._owners, np.int8).take(surface)

    @staticmethod
    def _fill(layer: NDArray[Any], pixels: Floats, value: list[float]) -> None:
        corners = np.rint((pixels * _SAMPLES - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
        for polygon in corners.reshape(-1, *corners.shape[-2:]):
            cv2.fillConvexPoly(layer, polygon, value, cv2.LINE_8, _FRACTION_BITS)
