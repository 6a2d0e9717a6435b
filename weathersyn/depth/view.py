"""What is known of one image's depth, in a form that holds at any image size."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weathersyn.depth.geometry import Geometry
from weathersyn.errors import WeathersynError

Plane = NDArray[np.float32]

_GRID_CELLS = 128
_MAP_CELLS = 480
_PIXELS_A_CELL = 3
_NEAREST_M = 0.1
_FARTHEST_M = 100_000


class LocatedObject(NamedTuple):
    """Something that stands on the ground. Its corners are in long sides of the image."""

    x0: float
    y0: float
    x1: float
    y1: float
    distance_m: float
    is_vehicle: bool = False


@dataclass(frozen=True, eq=False)
class View:
    """With no arguments, the default ground plane."""

    geometry: Geometry = field(default_factory=Geometry)
    objects: tuple[LocatedObject, ...] = ()
    measured: Plane | None = None
    """One over the distance in metres, at any resolution. It takes the place of the ground plane and the things."""

    @classmethod
    def from_map(cls, depth_m: ArrayLike, geometry: Geometry | None = None) -> Self:
        """From metres per pixel, at any resolution. Infinity is sky; zero and NaN are holes, which get filled."""
        import cv2

        depth = np.asarray(depth_m)
        depth = depth[..., 0] if depth.shape[2:] == (1,) else depth
        if depth.ndim != 2 or not depth.size or depth.dtype.kind not in "fiu":
            raise WeathersynError(f"depth: expected an H x W array of metres, got {depth.dtype} {depth.shape}")
        known = depth > 0
        if not known.any():
            raise WeathersynError("depth: the map holds no distance above zero")
        inverse_depth = 1 / np.where(known, depth, np.inf).astype(np.float32).clip(_NEAREST_M, _FARTHEST_M)
        size = [max(round(side / max(max(depth.shape) / _MAP_CELLS, 1)), 1) for side in depth.shape[::-1]]
        if known.all():
            return cls(
                geometry or Geometry(),
                measured=np.asarray(cv2.resize(inverse_depth, size, interpolation=cv2.INTER_AREA)),
            )
        total, share = (
            cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
            for plane in (inverse_depth * known, known.astype(np.float32))
        )
        return cls(geometry or Geometry(), measured=_filled(np.asarray(total), np.asarray(share)))

    def grid(self, height: int, width: int) -> tuple[int, int]:
        """The rows and columns at which the light of an image of this size is worked out."""
        long_side = max(height, width)
        cells = min(_GRID_CELLS, max(long_side // _PIXELS_A_CELL, min(long_side, 32)))
        if self.measured is not None:
            cells = min(max(cells, *self.measured.shape), long_side)
        return max(round(cells * height / long_side), 1), max(round(cells * width / long_side), 1)

    def inverse_depth(self, x: Plane, y: Plane, horizon: float) -> Plane:
        """One over the distance in metres, at the columns `x` and rows `y`. All three are in long sides."""
        if self.measured is not None:
            import cv2

            return np.asarray(cv2.resize(self.measured, (len(x), len(y)), interpolation=cv2.INTER_AREA), np.float32)
        geometry = self.geometry
        ground = (y[:, None] - horizon) / (geometry.focal * geometry.camera_height_m)
        return np.asarray(np.maximum(ground, self._upright(x, y)), np.float32)

    def _upright(self, x: Plane, y: Plane) -> Plane:
        """The backdrop, which comes forward around each thing in a bulge several times its size, with no outline."""
        # Fourth roots: a slope that is even in distance or in nearness would put all its change into one visible rim.
        far = np.float32(self.geometry.backdrop_m**-0.25)
        bulges = np.zeros((len(y), len(x)), np.float32)
        if self.objects:
            x0, y0, x1, y1, distance = np.array([thing[:5] for thing in self.objects], np.float32).T[..., None]
            shoulder = 1.5 * np.maximum(x1 - x0, y1 - y0) + np.float32(0.1)
            across = smoothstep(1 - np.maximum(x0 - x, x - x1) / shoulder)
            upward = smoothstep(1 - (y0 - y) / shoulder) * (1 / np.sqrt(np.sqrt(distance)) - far)
            reached = across > 0
            starts, widths, tops = reached.argmax(axis=1), reached.sum(axis=1), (upward > 0).argmax(axis=1)
            for row, column, start, width, top in zip(
                across, upward, starts.tolist(), widths.tolist(), tops.tolist(), strict=True
            ):
                part = bulges[top:, start : start + width]
                np.maximum(part, column[top:, None] * row[start : start + width], out=part)
        roots = bulges + far
        roots *= roots
        return roots * roots


def view_for(depth: View | Geometry | ArrayLike, height: int, width: int) -> View:
    """What a caller gave as the depth of an image of this size."""
    if isinstance(depth, View | Geometry):
        return depth if isinstance(depth, View) else View(depth)
    view, values = View.from_map(depth), np.asarray(depth)
    if values.dtype in (np.uint8, np.uint16) or not (values > 1).any():
        raise WeathersynError("depth: expected metres, got what looks like grey levels, millimetres or relative depth")
    rows, columns = values.shape[:2]
    if values.size > 1 and abs(columns * height / (rows * width) - 1) > 0.02 + 1 / min(rows, columns):
        raise WeathersynError(
            f"depth: the map is {columns}x{rows}, which is not the shape of the {width}x{height} image"
        )
    return view


def smoothstep(values: NDArray[np.floating]) -> Plane:
    """0 up to 0 and 1 from 1, with no corner at either."""
    clipped = np.minimum(np.maximum(values, 0), 1).astype(np.float32, copy=False)
    return np.asarray(clipped * clipped * (3 - 2 * clipped), np.float32)


def _filled(total: Plane, share: Plane) -> Plane:
    """Each hole takes the nearest measured value. Above the highest one, as in a lidar's map, things go on upward."""
    from scipy.ndimage import distance_transform_edt

    nearest = tuple(distance_transform_edt(share == 0, return_distances=False, return_indices=True))
    return np.asarray(total[nearest] / share[nearest], np.float32)
