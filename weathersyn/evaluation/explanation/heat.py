"""Heat maps, and how they lie on boxes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.pixels import Pixels
from weathersyn.datasets.boxes import resized
from weathersyn.datasets.images import fitted_size
from weathersyn.datasets.model import Sample
from weathersyn.scoring.tables import Floats

Heat = NDArray[np.float32]
"""Evidence per pixel, from 0 to 1, over the whole image at `heat_size`. All zero where there is none."""
_LONG_SIDE_PX = 640


class Share(NamedTuple):
    share: float
    """Of the heat, inside the true boxes."""
    chance: float
    """Of the area, inside the true boxes: the share that even heat would get."""


def heat_size(image: Pixels) -> tuple[int, int]:
    return fitted_size(image.shape[1], image.shape[0], _LONG_SIDE_PX)


def normalised(values: NDArray[np.floating]) -> Heat:
    positive = np.maximum(values, 0).astype(np.float32)
    return np.asarray(positive / (positive.max() or 1))


def share_inside(heat: Heat, sample: Sample) -> Share | None:
    """Ignore regions count neither way. None without true boxes or without heat."""
    inside, ignored = np.zeros((2, *heat.shape), bool)
    for box in resized(sample.boxes, (sample.width, sample.height), (heat.shape[1], heat.shape[0])):
        x0, y0, x1, y1 = map(round, box.corners)
        (ignored if box.ignore else inside)[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)] = True
    counted = inside | ~ignored
    total = float(heat[counted].sum(dtype=float))
    if not (total > 0 and inside.any()):
        return None
    return Share(float(heat[inside].sum(dtype=float)) / total, float(inside.sum() / counted.sum()))


def areas(corners: NDArray[np.floating]) -> Floats:
    return np.asarray((corners[..., 2:4] - corners[..., :2]).clip(0).prod(-1), float)


def intersections(first: NDArray[np.floating], second: NDArray[np.floating]) -> Floats:
    """Of boxes whose last axis starts with x0, y0, x1, y1. The other axes broadcast."""
    low, high = np.maximum(first[..., :2], second[..., :2]), np.minimum(first[..., 2:4], second[..., 2:4])
    return areas(np.concatenate([low, high], -1))
