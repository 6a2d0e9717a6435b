"""Telling detections in other coordinates than the images', which would score close to zero without a word."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from weathersyn.errors import WeathersynError
from weathersyn.scoring.matching import Rules, match, ranked
from weathersyn.scoring.tables import Detections, Floats, GroundTruth

_MOST_JUDGED = 300
_LEAST_FITTING = 0.3
"""Of the most confident detections, at an IoU of 0.7, which chance hardly gives."""
_SCALES = 1.03 ** np.arange(-70, 71)
_INPUT_SIDES = range(128, 2049, 32)
_INPUT_RATIOS = 1, 3 / 4, 3 / 5, 9 / 16, 1 / 2
"""Height over width."""


def check_boxes(detections: Detections, expected: str) -> None:
    """The mistakes that show without the labels."""
    box = detections.box
    if not (np.isfinite(box).all() and np.isfinite(detections.score).all()) or (box[:, 2:] < 0).any():
        raise WeathersynError(f"{expected}, but a box has a negative size, or a value that is not a number")
    if len(box) and box.max() <= 1.5:
        raise WeathersynError(f"{expected}, but the boxes are fractions")


def check_coordinates(detections: Detections, truth: GroundTruth, sizes: Floats, expected: str) -> None:
    """`sizes` has each image's width and height. The labels only tell a mistake: no box is ever changed."""
    objects = truth[~truth.ignore]
    objects = objects[np.argsort(objects.image, kind="stable")]
    judged = detections[np.argsort(-detections.score, kind="stable")[: min(len(objects), _MOST_JUDGED)]]
    judged, _ = ranked(replace(judged, label=0 * judged.label))
    if not len(judged):
        return
    never = np.zeros(len(objects), bool)

    def hits(boxes: Floats, overlap: float) -> int:
        moved, rules = replace(judged, box=boxes), Rules(never, never, never)
        return np.count_nonzero(match(moved, objects, rules, np.array([overlap]), np.zeros(len(boxes), bool)).hit)

    as_given, own_sizes = hits(judged.box, 0.7), sizes[judged.image]
    if as_given < len(judged) / 3:
        fits = (
            (hits(boxes, 0.8) + hits(boxes, 0.7), boxes, cause) for cause, boxes in _readings(judged.box, own_sizes)
        )
        _, boxes, cause = max(fits, key=lambda fit: fit[0])
        if hits(boxes, 0.7) >= max(_LEAST_FITTING * len(judged), 4 * as_given, 2):
            raise WeathersynError(f"{expected}, but the boxes {cause}")
    box, limits = detections.box, sizes[detections.image]
    passes_edge = (box[:, :2] + box[:, 2:] > 1.1 * limits).any(axis=1)
    could_be_corners = len(box) >= 20 and (box[:, 2:] >= box[:, :2]).all()
    if could_be_corners and passes_edge.mean() > 0.1 and as_given < len(judged) / 3:
        raise WeathersynError(f"{expected}, but the boxes look like corners")
    if (box[:, :2] >= limits).any(axis=1).mean() > 0.3 and not as_given:
        raise WeathersynError(f"{expected}, but many boxes lie outside the images, as if those had another size")


def _readings(boxes: Floats, sizes: Floats) -> Iterator[tuple[str, Floats]]:
    """Each usual mistake, and the boxes without it. Of those that fit equally, the first is named."""
    starts, sides = boxes[:, :2], boxes[:, 2:]
    yield "look like corners", np.hstack([starts, np.abs(sides - starts)])
    yield "look like centres and sizes", np.hstack([starts - sides / 2, sides])
    yield "look like top left corners given as centres", np.hstack([starts + sides / 2, sides])
    yield "look like percentages", boxes * np.tile(sizes / 100, 2)
    yield "have x and y swapped", boxes[:, [1, 0, 3, 2]].copy()
    for side in _INPUT_SIDES:
        scale = sizes.max(axis=1, keepdims=True) / side
        yield f"fit images whose long side is about {side} px", boxes * scale
        for height in sorted({round(side * ratio / step) * step for ratio in _INPUT_RATIOS for step in (1, 32)}):
            yield f"fit images that are stretched to about {side}x{height}", boxes * np.tile(sizes / (side, height), 2)
        for padded in side, np.ceil(sizes / scale / 32) * 32:
            bars = (padded - sizes / scale) / 2
            yield f"fit images that are letterboxed to about {side} px", np.hstack([starts - bars, sides]) * scale
    for scale in _SCALES:
        yield f"fit images of about {scale:.2f} times the built size", boxes / scale
