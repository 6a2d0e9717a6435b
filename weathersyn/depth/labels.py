"""A sample's labels as the objects of its scene."""

from hashlib import blake2b
from pathlib import Path

import cv2
import msgspec
import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.caching import path_sha256
from weathersyn.datasets.masks import mask_ids
from weathersyn.datasets.model import ANY_CLASS, Box, Sample
from weathersyn.depth.objects import LabelledObject, kind_of
from weathersyn.depth.planes import Matte

_SUBPIXELS = 16


def labelled_objects(sample: Sample) -> tuple[LabelledObject, ...]:
    """Ignore regions of a class count too, since a rider or a half-hidden car is there all the same."""
    side, boxes = max(sample.width, sample.height), scene_boxes(sample)
    needs_masks = any(not (box.shape and box.shape.has_outline) for box in boxes)
    layers = [mask_ids(mask) for mask in (sample.masks or {}).values()] if needs_masks else []
    return tuple(
        LabelledObject(box.x0 / side, box.y0 / side, box.x1 / side, box.y1 / side, kind_of(box.label), outline)
        for box in boxes
        for outline in [_outline(box, sample, layers)]
    )


def scene_boxes(sample: Sample) -> list[Box]:
    """In an order of their own, each once: a COCO file repeats an ignore region for every class."""
    boxes = [box for box in sample.boxes if box.label != ANY_CLASS and box.x1 > box.x0 and box.y1 > box.y0]
    by_corners: dict[tuple[float, ...], list[Box]] = {}
    for box in sorted(boxes, key=lambda box: (box.corners, box.ignore, box.label)):
        by_corners.setdefault(box.corners, []).append(box)
    return [same[0] for same in by_corners.values() if len(same) == 1 or not same[0].ignore]


def labels_digest(sample: Sample) -> str:
    """Of the boxes, outlines and mask files that `labelled_objects` reads."""
    used = [(box.corners, kind_of(box.label), box.shape) for box in scene_boxes(sample)]
    masks = [path_sha256(Path(mask.path)) for mask in (sample.masks or {}).values()]
    return blake2b(msgspec.msgpack.encode([used, masks]), digest_size=8).hexdigest()


def _outline(box: Box, sample: Sample, layers: list[NDArray[np.int64]]) -> Matte | None:
    if box.shape and box.shape.rle:
        pixels = box.shape.rle.pixels()
        return np.asarray(pixels[_part(box, sample, pixels)] * 255, np.uint8)
    if box.shape and box.shape.polygons:
        size = np.ceil([box.x1 - box.x0, box.y1 - box.y0]).astype(int)
        matte, scale = np.zeros(size[::-1], np.uint8), size / (box.x1 - box.x0, box.y1 - box.y0)
        for polygon in box.shape.polygons:
            points = ((np.reshape(polygon, (-1, 2)) - (box.x0, box.y0)) * scale - 0.5) * _SUBPIXELS
            cv2.fillPoly(matte, [points.round().astype(np.int32)], (255,), shift=4)
        return matte
    found = [one for ids in layers if (one := _own_id(box, sample, ids))]
    return max(found, key=lambda one: one[0])[1] if found else None


def _part(box: Box, sample: Sample, pixels: NDArray[np.integer], margin: float = 0) -> tuple[slice, slice]:
    """The rows and columns of the box and a margin around it, in a picture of the sample at any size."""

    def span(low: float, high: float, size: int, count: int) -> slice:
        start = min(max(round((low - margin * (high - low)) * count / size), 0), count - 1)
        return slice(start, max(round((high + margin * (high - low)) * count / size), start + 1))

    return span(box.y0, box.y1, sample.height, pixels.shape[0]), span(box.x0, box.x1, sample.width, pixels.shape[1])


def _own_id(box: Box, sample: Sample, ids: NDArray[np.int64]) -> tuple[float, Matte] | None:
    """The pixels of the id that fills the box and little around it, and how well. What an id means is not known."""
    inside, around = ids[_part(box, sample, ids)], ids[_part(box, sample, ids, 0.3)]
    values, counts = np.unique(inside, return_counts=True)
    best = None
    for value in values[counts > 0.15 * inside.size]:
        own = inside == value
        outside = (np.count_nonzero(around == value) - own.sum()) / max(around.size - inside.size, 1)
        spans = min(own.any(axis=0).mean(), own.any(axis=1).mean())
        if spans > 0.7 and (score := float(own.mean() - outside)) > (best[0] if best else 0.12):
            best = score, own.astype(np.uint8) * 255
    return best
