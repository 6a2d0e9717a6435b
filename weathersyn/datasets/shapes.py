"""An object's shape beyond its box: polygons, a run-length mask and keypoints, and the geometry on them."""

import re
from array import array
from collections.abc import Iterable, Sequence
from math import cos, isnan, nan, radians, sin
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from pycocotools import mask as coco_masks

Polygon: TypeAlias = "array[float]"
"""The x and y of each corner in turn. An array takes a quarter of a list's memory."""
Points = NDArray[np.float64]
Corners = tuple[float, float, float, float]

_RLE_TEXT = re.compile(r"(?:[P-o]{0,6}[0-O])+")


class Rle(NamedTuple):
    """A mask in COCO's compressed run-length encoding."""

    height: int
    width: int
    counts: str

    def as_coco(self) -> dict[str, Any]:
        return {"size": [self.height, self.width], "counts": self.counts}

    def pixels(self) -> NDArray[np.uint8]:
        return np.ascontiguousarray(coco_masks.decode(self.as_coco()))

    def bounds(self) -> Corners:
        x, y, width, height = coco_masks.toBbox(self.as_coco()).tolist()
        return x, y, x + width, y + height


class Shape(Struct, frozen=True, gc=False):
    """In pixels, like its box. The outline is either `polygons` or `rle`."""

    polygons: tuple[Polygon, ...] = ()
    rle: Rle | None = None
    keypoints: tuple[float, ...] = ()
    """The x, y and visibility of each in turn. As in COCO, a visibility of 0 means that it is not labelled."""
    is_oriented: bool = False
    """Whether its one polygon is an oriented box, which must keep four corners."""

    @property
    def has_outline(self) -> bool:
        return bool(self.polygons or self.rle)

    @property
    def has_keypoints(self) -> bool:
        return any(self.keypoints[2::3])

    def bounds(self) -> Corners:
        """Of the outline."""
        if self.rle:
            return self.rle.bounds()
        values = sum(self.polygons[1:], self.polygons[0])
        return bounds(values[::2], values[1::2])

    def area(self) -> float:
        """Of the outline."""
        if self.rle:
            return float(coco_masks.area(self.rle.as_coco()))
        return sum(abs(_signed_area(points_of(polygon))) for polygon in self.polygons)


def bounds(xs: Sequence[float], ys: Sequence[float]) -> Corners:
    """The corners around a polygon's points. A NaN spoils them, where `min` and `max` would pass over it."""
    return (nan, nan, nan, nan) if isnan(sum(xs) + sum(ys)) else (min(xs), min(ys), max(xs), max(ys))


def polygon_of(points: Points) -> Polygon:
    return array("d", np.round(points, 6).tobytes())


def points_of(polygon: Polygon) -> Points:
    return np.frombuffer(polygon).reshape(-1, 2)


def outlined(values: Iterable[float], is_oriented: bool = False) -> Shape:
    """The shape of one polygon."""
    return Shape((array("d", values),), is_oriented=is_oriented)


def rotated(points: Sequence[tuple[float, float]], centre: tuple[float, float], degrees: float) -> Polygon:
    """Points that are given from `centre`, turned clockwise about it."""
    angle = radians(degrees % 360)
    with np.errstate(invalid="ignore", over="ignore"):  # the caller reports a box that is not finite
        return polygon_of(np.array(points) @ [[cos(angle), sin(angle)], [-sin(angle), cos(angle)]] + centre)


def oriented_box(corners: Corners, degrees: float) -> Shape:
    """An upright box turned clockwise about its centre."""
    x0, y0, x1, y1 = corners
    x, y = (x1 - x0) / 2, (y1 - y0) / 2
    return Shape((rotated([(-x, -y), (x, -y), (x, y), (-x, y)], (x0 + x, y0 + y), degrees),), is_oriented=True)


def encode_rle(mask: NDArray[Any]) -> Rle:
    encoded = coco_masks.encode(np.asfortranarray(mask, np.uint8))
    return Rle(mask.shape[0], mask.shape[1], encoded["counts"].decode())


def checked_rle(height: int, width: int, counts: str | list[int]) -> Rle:
    """Raises a `ValueError` unless the runs fill the mask. pycocotools would make up the rest from stray memory."""
    runs = _runs(counts) if isinstance(counts, str) else counts
    if min(runs, default=0) < 0 or sum(runs) != height * width:
        raise ValueError(f"its runs do not add up to {width}x{height} pixels")
    if not isinstance(counts, str):
        counts = coco_masks.frPyObjects({"size": [height, width], "counts": counts}, height, width)["counts"].decode()
    return Rle(height, width, str(counts))


def _runs(text: str) -> list[int]:
    """Each number is signed, five bits to a letter, and from the fourth on is added to the last but one."""
    if not _RLE_TEXT.fullmatch(text):
        return []
    codes = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(codes < 32)
    lengths = np.diff(ends, prepend=-1)
    starts = ends - lengths + 1
    runs = np.add.reduceat((codes & 31) << 5 * (np.arange(len(codes)) - np.repeat(starts, lengths)), starts)
    runs -= (codes[ends] >> 4) << 5 * lengths
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return list(runs.tolist())


def resampled(mask: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    """A mask at another width and height. Each pixel takes the value under its centre, so that no new value appears."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(np.intp) for old, new in zip(mask.shape, size[::-1], strict=False)
    )
    return np.asarray(mask.take(rows, axis=0).take(columns, axis=1))


def _signed_area(points: Points) -> float:
    x, y = points.T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1] + x[-1] * y[0] - x[0] * y[-1]) / 2


def clipped_polygon(points: Points, width: float, height: float) -> Points:
    """The part inside the image, by Sutherland and Hodgman's method."""
    for axis, limit, side in (0, 0, 1), (0, width, -1), (1, 0, 1), (1, height, -1):
        kept, depths = [], (points[:, axis] - limit) * side
        for index, depth in enumerate(depths):
            if depths[index - 1] * depth < 0:
                kept.append(points[index] + (points[index - 1] - points[index]) * depth / (depth - depths[index - 1]))
            if depth >= 0:
                kept.append(points[index])
        points = np.array(kept).reshape(-1, 2)
    return points.clip(0, (width, height))


def four_corners_inside(corners: Points, width: float, height: float) -> Points:
    """An oriented box whose outer corners have slid along its own sides into the image, which keeps its angle."""
    inside, moved = clipped_polygon(corners, width, height), corners.copy()
    for index, corner in enumerate(corners):  # the clipped outline meets the edge where the sides do
        moved[index] = inside[np.linalg.norm(inside - corner, axis=1).argmin()]
    return moved


def one_polygon(shape: Shape) -> Points:
    """The outline as a single ring. Separate parts and holes are joined to it by cuts without width."""
    if shape.rle:
        parts = _contours(shape.rle.pixels())
    else:  # parts that ran in opposite directions would take from each other's area
        parts = [points_of(polygon) for polygon in shape.polygons]
        parts = [part[::-1] if len(parts) > 1 and _signed_area(part) < 0 else part for part in parts]
    if len(parts) == 1:
        return parts[0]
    from scipy.spatial import KDTree

    outward, back, part = [], [], parts[0]
    for following in parts[1:]:
        distances, nearest = KDTree(part).query(following)
        entry = distances.argmin()
        outward.append(part[: nearest[entry] + 1])
        back.append(np.vstack([part[nearest[entry] :], part[:1]]))
        part = np.roll(following, -entry, axis=0)
    return np.vstack([*outward, part, part[:1], *reversed(back)])


def _contours(mask: NDArray[np.uint8]) -> list[Points]:
    """Along the pixels' edges. OpenCV traces their centres, and at twice the size those round to the edges."""
    x, y, width, height = cv2.boundingRect(mask)
    doubled = mask[y : y + height, x : x + width].repeat(2, axis=0).repeat(2, axis=1)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = [((contour[:, 0] + 1) // 2 + (x, y)).astype(np.float64) for contour in contours]
    return [ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)] for ring in rings]
