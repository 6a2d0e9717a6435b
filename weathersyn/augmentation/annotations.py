"""The boxes, classes and outlines that come with an image, as arrays."""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pycocotools import mask as coco_masks

from weathersyn.datasets.model import Box
from weathersyn.datasets.shapes import Rle, Shape
from weathersyn.errors import WeathersynError

PerBox = Sequence[Any] | NDArray[Any]


@dataclass(frozen=True)
class Annotations:
    """They are checked for every image, and turned into `Box` objects only for one whose scene is needed."""

    corners: NDArray[np.float64]
    labels: PerBox | None
    polygons: PerBox | None
    masks: PerBox | None

    @classmethod
    def checked(
        cls, boxes: ArrayLike | None, labels: PerBox | None, polygons: PerBox | None, masks: PerBox | None
    ) -> Self:
        expected = "`boxes`: expected N rows of x0, y0, x1, y1 in pixels"
        try:
            corners = np.asarray(() if boxes is None else boxes, np.float64)
        except (TypeError, ValueError):
            raise WeathersynError(f"{expected}, got a {type(boxes).__name__} that is no table of numbers") from None
        if corners.size and corners.shape[1:] != (4,):
            raise WeathersynError(f"{expected}, got the shape {corners.shape}")
        corners = corners.reshape(-1, 4)
        is_sound = np.isfinite(corners).all(axis=1) & (corners[:, 2:] >= corners[:, :2]).all(axis=1)
        if not is_sound.all():
            raise WeathersynError(f"{expected}, with x0 <= x1 and y0 <= y1, got {corners[~is_sound][0].tolist()}")
        if len(corners) and corners.max() <= 1 and (corners % 1).any():
            raise WeathersynError(f"{expected}, got fractions from 0 to 1. Multiply them by the width and the height")
        for argument, values in (("labels", labels), ("polygons", polygons), ("masks", masks)):
            if values is not None and (isinstance(values, str) or len(values) != len(corners)):
                got = "one string" if isinstance(values, str) else len(values)
                raise WeathersynError(f"`{argument}`: expected one for each of the {len(corners)} boxes, got {got}")
        return cls(corners, labels, polygons, masks)

    def boxes(self, class_names: Mapping[str, str], width: int, height: int) -> list[Box]:
        """Clip the boxes to the image, and give each its class's name and its outline."""
        clipped = self.corners.clip(0, (width, height, width, height)).tolist()
        return [
            Box(self._name(index, class_names), x0, y0, x1, y1, shape=self._shape(index))
            for index, (x0, y0, x1, y1) in enumerate(clipped)
        ]

    def _name(self, index: int, class_names: Mapping[str, str]) -> str:
        if self.labels is None:
            return ""
        label = self.labels[index]
        if isinstance(label, str):
            return label
        number = str(int(np.asarray(label).item()))
        if class_names and number not in class_names:
            raise WeathersynError(f"`labels`: `class_names` has no name for the class {number}")
        return class_names.get(number, "")

    def _shape(self, index: int) -> Shape | None:
        if self.masks is not None and self.masks[index] is not None:
            mask = np.asarray(self.masks[index])
            if mask.ndim != 2:
                raise WeathersynError(f"`masks`: expected an H x W array for each box, got the shape {mask.shape}")
            if mask.any():
                encoded = coco_masks.encode(np.asfortranarray(mask > 0, np.uint8))
                return Shape(rle=Rle(mask.shape[0], mask.shape[1], encoded["counts"].decode()))
        if self.polygons is not None and self.polygons[index] is not None:
            values = np.asarray(self.polygons[index], np.float64).ravel()
            if values.size % 2 or not np.isfinite(values).all():
                raise WeathersynError(f"`polygons`: expected the x and y of each corner, which number {index} lacks")
            if values.size >= 6:
                return Shape(polygons=(array("d", values.tobytes()),))
        return None
