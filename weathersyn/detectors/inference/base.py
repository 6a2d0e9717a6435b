"""What evaluation and explanation ask of a detector."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.pixels import Pixels

LEAST_SCORE = 0.001
NMS_IOU = 0.7
_LEAST_TIMINGS, _MOST_TIMINGS = 3, 25
Rows = NDArray[np.float32]
"""One image's detections: x0, y0, x1, y1 in its pixels, score, and the index of the class."""
FeatureMap = NDArray[np.float32]
"""Channels, rows and columns, over the whole canvas."""


@dataclass(frozen=True)
class Inference:
    imgsz: int | None = None
    device: str | None = None
    full_precision: bool = False
    classes: tuple[str, ...] = ()
    """The dataset's, for weights that come without names."""


class Placement(NamedTuple):
    """Where an image lies on the network's input. Each pair is width and height, or x and y."""

    original: tuple[int, int]
    size: tuple[int, int]
    offset: tuple[int, int]
    canvas: tuple[int, int]


class Detector:
    classes: list[str]
    knows_classes = True
    batch_size = 1

    def detect(self, images: list[Pixels]) -> list[Rows]:
        """The images are RGB, and all of one size."""
        raise NotImplementedError

    def placement(self, image: Pixels) -> Placement:
        size = image.shape[1], image.shape[0]
        return Placement(size, size, (0, 0), size)

    def choose_layers(self, image: Pixels, names: Sequence[str] = ()) -> list[str]:
        """The full names of these layers, or of the family's default ones. Only if the model `has_layers`."""
        raise NotImplementedError

    def activations(self, image: Pixels, layers: Sequence[str]) -> tuple[Rows, list[FeatureMap]]:
        """The detections, and what each of the chosen layers gave on the way to them."""
        raise NotImplementedError

    def facts(self, image: Pixels) -> dict[str, Any]:
        """Whichever it knows of parameters, gflops, size_mb, device, imgsz, and the sources and effects it has seen."""
        return {}

    def describe(self, image: Pixels) -> dict[str, Any]:
        """Speed is the median on one image, since a library's first pass at each new size is slow."""
        facts = self.facts(image)
        seconds: list[float] = []
        while len(seconds) < _LEAST_TIMINGS or (len(seconds) < _MOST_TIMINGS and sum(seconds) < 0.5):
            start = perf_counter()
            self.detect([image])
            seconds.append(perf_counter() - start)
        return facts | {"classes": self.classes, "knows_classes": self.knows_classes, "fps": 1 / median(seconds)}
