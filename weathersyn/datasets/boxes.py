"""Bringing boxes onto their image: scaling, turning, clipping, and dropping those that say nothing."""

from math import isfinite

from msgspec.structs import replace

from weathersyn.datasets.images import Header, ImageError
from weathersyn.datasets.model import Box, Dataset, Problem

_ROUNDING_PX = 0.005
_LEAST_SIDE_PX = 0.01


def scaled(boxes: list[Box], x: float, y: float) -> list[Box]:
    return [Box(b.label, b.x0 * x, b.y0 * y, b.x1 * x, b.y1 * y, b.ignore, b.attributes, b.line) for b in boxes]


def onto_real_size(boxes: list[Box], stated: tuple[int, int], header: Header) -> tuple[list[Box], str]:
    """Boxes of an image whose labels state another size than it has, and what was done about it."""
    real = header.width, header.height
    if header.orientation in (5, 6, 7, 8) and stated == real[::-1]:
        return [
            _turned(box, header) for box in boxes
        ], "the boxes were drawn before its EXIF rotation and now follow it"
    if not boxes:
        return boxes, "it has no boxes"
    fits_real, fits_stated = _fit(boxes, *real), _fit(boxes, *stated)
    if fits_real and not fits_stated:
        return boxes, "the boxes fit only the real size and were kept"
    x, y = real[0] / stated[0], real[1] / stated[1]
    same_shape = abs(x / y - 1) < 0.01
    if stated != real[::-1] and (same_shape or (fits_stated and not fits_real)):
        return scaled(boxes, x, y), "it was resized after labelling, so the boxes were scaled"
    raise ImageError("either it was resized or turned after labelling, or the stated size is wrong")


def _fit(boxes: list[Box], width: int, height: int) -> bool:
    return all(max(box.x0, box.x1) <= width * 1.02 + 1 and max(box.y0, box.y1) <= height * 1.02 + 1 for box in boxes)


def _turned(box: Box, header: Header) -> Box:
    x0, y0, x1, y1 = box.y0, box.x0, box.y1, box.x1
    if header.orientation in (6, 7):
        x0, x1 = header.width - x1, header.width - x0
    if header.orientation in (7, 8):
        y0, y1 = header.height - y1, header.height - y0
    return replace(box, x0=x0, y0=y0, x1=x1, y1=y1)


def cleaned(boxes: list[Box], width: float, height: float, file: str, image: str, problems: list[Problem]) -> list[Box]:
    """The boxes that have an area inside the image. Every change is added to `problems`."""
    least = _LEAST_SIDE_PX if width > 1 else 1e-9  # boxes without an image may still be fractions
    kept = []
    for box in boxes:
        x0, y0, x1, y1 = box.x0, box.y0, box.x1, box.y1
        if not (0 <= x0 <= x1 - least and x1 <= width and 0 <= y0 <= y1 - least and y1 <= height):
            if not isfinite(x0 + y0 + x1 + y1):
                problems.append(_problem("bad box", "is not a number; left out", box, file, image, 1))
                continue
            if x0 > x1 or y0 > y1:
                problems.append(_problem("swapped corners", "had its corners swapped", box, file, image))
                (x0, x1), (y0, y1) = sorted((x0, x1)), sorted((y0, y1))
            overhang = max(-x0, -y0, x1 - width, y1 - height)
            x0, y0, x1, y1 = max(x0, 0.0), max(y0, 0.0), min(x1, width), min(y1, height)
            if x1 - x0 < least or y1 - y0 < least:
                problems.append(_problem("empty box", "has no area inside the image; left out", box, file, image, 1))
                continue
            if overhang > _ROUNDING_PX:
                problems.append(_problem("clipped box", "passed the edge and was clipped", box, file, image))
            box = replace(box, x0=x0, y0=y0, x1=x1, y1=y1)
        kept.append(box)
    return kept


def drop_repeats(dataset: Dataset) -> None:
    """A box given twice is one object that no detector can find twice."""
    for sample in dataset.samples:
        if len({box.x0 for box in sample.boxes}) == len(sample.boxes):  # the usual case, told cheaply
            continue
        kept: dict[object, Box] = {}
        for box in sample.boxes:
            if kept.setdefault(box.key, box) is not box:
                what = "is given twice and is written once"
                dataset.problems.append(_problem("repeated box", what, box, sample.label_file, sample.name, 1))
        sample.boxes = list(kept.values())


def _problem(kind: str, what: str, box: Box, file: str, image: str, lost: int = 0) -> Problem:
    corners = f"({box.x0:g}, {box.y0:g}, {box.x1:g}, {box.y1:g})"
    subject = "ignore region" if box.ignore else f"'{box.label}' box"
    return Problem(kind, f"the {subject} {corners} of {image} {what}", file, box.line, boxes=lost)
