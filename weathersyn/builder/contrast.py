"""Labels that stay true: the contrast that each box has left, and the boxes that the weather erased."""

from functools import cache

import numpy as np

from weathersyn.datasets.images import Pixels
from weathersyn.datasets.model import Attributes, Box, with_own_attributes
from weathersyn.visibility import Probe

_OUR_KEYS = "contrast", "erased"


class Gauge:
    """Measures the weathered copies of one image."""

    def __init__(self, clear: Pixels, boxes: list[Box]) -> None:
        self._clear, self._corners = clear, [box.corners for box in boxes]
        self._probe: Probe | None = None

    def percents(self, weathered: Pixels) -> bytes:
        """A byte for each box, since a build holds them for every image until it writes the annotations."""
        if weathered is self._clear or not self._corners:
            return bytes([100]) * len(self._corners)
        self._probe = self._probe or Probe(self._clear, self._corners)
        return (self._probe.contrast_left(weathered) * 100 + 0.5).astype(np.uint8).tobytes()


@cache
def _attributes(percent: int | None, erased: bool) -> Attributes:
    return ({} if percent is None else {"contrast": percent / 100}) | ({"erased": True} if erased else {})


def is_erased(box: Box, percent: int | None, least: float) -> bool:
    return percent is not None and percent / 100 < least and not box.ignore


def weathered_box(box: Box, percent: int | None, least: float) -> Box:
    """With its contrast, if that was measured, and as an ignore region if that is under `least`."""
    erased = is_erased(box, percent, least)
    ours = _attributes(percent, erased)
    attributes = with_own_attributes(box.attributes, ours, _OUR_KEYS) if box.attributes else ours
    return Box(
        box.label,
        box.x0,
        box.y0,
        box.x1,
        box.y1,
        box.ignore or erased,
        attributes or None,
        box.line,
        box.shape,
        box.area,
    )
