"""What is known of an image before its pixels are looked at, in a form that holds at any image size."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from weathersyn.depth.geometry import Geometry
from weathersyn.depth.objects import LabelledObject
from weathersyn.depth.planes import Plane
from weathersyn.errors import WeathersynError

_MAP_CELLS = 480
_NEAREST_M = 0.1
_FARTHEST_M = 100_000


class Moment(NamedTuple):
    """Where a frame lies in its video."""

    frame: int
    seconds: float


@dataclass(frozen=True, eq=False)
class View:
    """The camera, the labelled objects and any depth map. With no arguments, all is estimated from the image."""

    geometry: Geometry = field(default_factory=Geometry)
    objects: tuple[LabelledObject, ...] = ()
    measured: Plane | None = None
    """One over the distance in metres, at any resolution, with NaN in its holes."""
    is_relative: bool = False
    """Whether `measured` has an unknown scale and offset, as disparity and most depth models have."""
    moment: Moment | None = None
    """For a frame of a video. With the same seed, its weather then carries on from the other frames'."""

    @classmethod
    def from_map(cls, depth_m: ArrayLike, geometry: Geometry | None = None) -> Self:
        """From metres per pixel, at any resolution. Infinity is sky; zero and NaN are holes, which get filled."""
        depth = np.asarray(depth_m)
        depth = depth[..., 0] if depth.shape[2:] == (1,) else depth
        if depth.ndim != 2 or not depth.size or depth.dtype.kind not in "fiu":
            raise WeathersynError(f"depth: expected an H x W array of metres, got {depth.dtype} {depth.shape}")
        known = depth > 0
        if not known.any():
            raise WeathersynError("depth: the map holds no distance above zero")
        inverse_depth = 1 / np.where(known, depth, np.nan).astype(np.float32).clip(_NEAREST_M, _FARTHEST_M)
        return cls(geometry or Geometry(), measured=reduced_map(inverse_depth, _MAP_CELLS))

    @classmethod
    def from_relative(cls, disparity: Plane, geometry: Geometry | None = None) -> Self:
        """From values that rise in a straight line with one over the distance. NaN is a hole."""
        return cls(geometry or Geometry(), measured=reduced_map(disparity, _MAP_CELLS), is_relative=True)


def reduced_map(values: Plane, long_side: int) -> Plane:
    """Each cell is the mean of the values in it that are not NaN."""
    import cv2

    size = [max(round(side / max(max(values.shape) / long_side, 1)), 1) for side in values.shape[::-1]]
    known = ~np.isnan(values)
    total, share = (
        np.asarray(cv2.resize(plane.astype(np.float32), size, interpolation=cv2.INTER_AREA))
        for plane in (np.where(known, values, 0), known)
    )
    return np.asarray(total / np.where(share > 0, share, np.nan), np.float32)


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
