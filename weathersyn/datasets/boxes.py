"""Bringing boxes and their shapes onto their image: scaling, turning, clipping, and dropping what says nothing."""

from collections.abc import Mapping
from math import isfinite

import numpy as np
from msgspec.structs import replace

from weathersyn.datasets.images import Header, ImageError, turned
from weathersyn.datasets.model import Box, Dataset, Problem, Sample, Skeleton
from weathersyn.datasets.shapes import (
    Rle,
    Shape,
    clipped_polygon,
    encode_rle,
    four_corners_inside,
    points_of,
    polygon_of,
    resampled,
)

Size = tuple[int, int]
_ROUNDING_PX = 0.005
_LEAST_SIDE_PX = 0.01
_FAR_PX = 1e12


def resized(boxes: list[Box], old: Size, new: Size) -> list[Box]:
    """The boxes of an image that goes from the `old` width and height to the `new`."""
    x, y = new[0] / old[0], new[1] / old[1]
    scaled = []
    for b in boxes:
        box = Box(b.label, b.x0 * x, b.y0 * y, b.x1 * x, b.y1 * y, b.ignore, b.attributes, b.line)
        if b.shape:
            box.shape = _moved(b.shape, [[x, 0], [0, y]], (0, 0), b.shape.rle and _resized_rle(b.shape.rle, new))
        if b.area:
            box.area = b.area * x * y
        scaled.append(box)
    return scaled


def _moved(shape: Shape, matrix: list[list[float]], offset: tuple[float, float], rle: Rle | None) -> Shape:
    with np.errstate(invalid="ignore", over="ignore"):  # what is not finite is reported afterwards
        polygons = tuple(polygon_of(points_of(polygon) @ matrix + offset) for polygon in shape.polygons)
        if not shape.keypoints:
            return Shape(polygons, rle, (), shape.is_oriented)
        keypoints = np.array(shape.keypoints, float).reshape(-1, 3)
        keypoints[:, :2] = np.where(keypoints[:, 2:] > 0, (keypoints[:, :2] @ matrix + offset).round(6), 0)
    return Shape(polygons, rle, tuple(keypoints.ravel().tolist()), shape.is_oriented)


def _resized_rle(rle: Rle, size: Size) -> Rle:
    return rle if (rle.width, rle.height) == size else encode_rle(resampled(rle.pixels(), size))


def were_drawn_unturned(boxes: list[Box], stated: Size, header: Header, drawn_upright: bool) -> bool:
    """Whether the boxes of an image with an EXIF quarter turn lie on its pixels as they are stored.

    Labels that fit only one way decide, then a tool that is known to show images upright, and then the stated size.
    """
    upright = header.width, header.height
    if header.turn < 5 or stated not in ((0, 0), upright, upright[::-1]):
        return False
    if upright != upright[::-1] and (rle := next((b.shape.rle for b in boxes if b.shape and b.shape.rle), None)):
        return (rle.width > rle.height) != (header.width > header.height)
    fits_stored = _fit(boxes, *upright[::-1])
    if fits_stored != _fit(boxes, *upright):
        return fits_stored
    return not drawn_upright and stated == upright[::-1] != upright


def turned_upright(box: Box, header: Header, skeletons: Mapping[str, Skeleton]) -> Box:
    """A box that was drawn on the stored pixels of an image with an EXIF quarter turn."""
    x_sign, y_sign = -1 if header.turn in (6, 7) else 1, -1 if header.turn in (7, 8) else 1
    left, top = header.width if x_sign < 0 else 0, header.height if y_sign < 0 else 0
    x0, x1 = (left + x_sign * y for y in (box.y0, box.y1)[::x_sign])
    y0, y1 = (top + y_sign * x for x in (box.x0, box.x1)[::y_sign])
    if shape := box.shape:
        rle = shape.rle and encode_rle(turned(shape.rle.pixels(), header.turn))
        shape = _moved(shape, [[0, y_sign], [x_sign, 0]], (left, top), rle)
        mirrored = skeletons[box.label].mirrored if box.label in skeletons else ()
        if x_sign == y_sign and 3 * len(mirrored) == len(shape.keypoints):  # these turns mirror, so left becomes right
            shape = replace(shape, keypoints=tuple(v for k in mirrored for v in shape.keypoints[3 * k : 3 * k + 3]))
    return replace(box, x0=x0, y0=y0, x1=x1, y1=y1, shape=shape)


def onto_real_size(boxes: list[Box], stated: Size, real: Size) -> tuple[list[Box], str]:
    """Boxes of an image whose labels state another size than it has, and what was done about it."""
    if not boxes:
        return boxes, "it has no boxes"
    fits_real, fits_stated = _fit(boxes, *real), _fit(boxes, *stated)
    if fits_real and not fits_stated:
        return boxes, "the boxes fit only the real size and were kept"
    same_shape = abs(real[0] / stated[0] / (real[1] / stated[1]) - 1) < 0.01
    if stated != real[::-1] and (same_shape or (fits_stated and not fits_real)):
        return resized(boxes, stated, real), "it was resized after labelling, so the boxes were scaled"
    raise ImageError("either it was resized or turned after labelling, or the stated size is wrong")


def _fit(boxes: list[Box], width: int, height: int) -> bool:
    return all(max(box.x0, box.x1) <= width * 1.02 + 1 and max(box.y0, box.y1) <= height * 1.02 + 1 for box in boxes)


def cleaned(sample: Sample, width: float, height: float, problems: list[Problem]) -> list[Box]:
    """The sample's boxes that have an area inside `width` and `height`. Every change is added to `problems`."""
    least = _LEAST_SIDE_PX if width > 1 else 1e-9  # boxes without an image may still be fractions
    kept = []
    for given in sample.boxes:
        box, x0, y0, x1, y1 = given, given.x0, given.y0, given.x1, given.y1
        if not (0 <= x0 <= x1 - least and x1 <= width and 0 <= y0 <= y1 - least and y1 <= height):
            if not isfinite(x0 + y0 + x1 + y1):
                problems.append(problem_with(box, sample, "bad box", "is not a number; left out", 1))
                continue
            if x0 > x1 or y0 > y1:
                problems.append(problem_with(box, sample, "swapped corners", "had its corners swapped"))
                (x0, x1), (y0, y1) = sorted((x0, x1)), sorted((y0, y1))
            overhang = max(-x0, -y0, x1 - width, y1 - height)
            x0, y0, x1, y1 = max(x0, 0.0), max(y0, 0.0), min(x1, width), min(y1, height)
            if x1 - x0 < least or y1 - y0 < least:
                problems.append(problem_with(box, sample, "empty box", "has no area inside the image; left out", 1))
                continue
            if overhang > _ROUNDING_PX:
                problems.append(problem_with(box, sample, "clipped box", "passed the edge and was clipped"))
            # A stated area may be the box's own, rounded. An outline keeps its area, or gets a new one below.
            box = replace(box, x0=x0, y0=y0, x1=x1, y1=y1, area=box.area if box.shape else None)
        if box.shape:
            box = _with_keypoints_inside(
                _with_outline_inside(box, given, sample, width, height, problems), sample, width, height, problems
            )
        kept.append(box)
    return kept


def _with_outline_inside(
    box: Box, given: Box, sample: Sample, width: float, height: float, problems: list[Problem]
) -> Box:
    """`box` has been clipped already, and was `given` before."""
    shape = box.shape or Shape()

    def without_outline(reason: str) -> Box:
        problems.append(problem_with(box, sample, "bad outline", f"has an outline that {reason}; only the box is kept"))
        return replace(box, shape=Shape(keypoints=shape.keypoints) if shape.keypoints else None)

    if rle := shape.rle:
        if sample.width and not sample.has_shape_of(rle.width, rle.height):
            return without_outline(f"is {rle.width}x{rle.height}, unlike the image")
        rle = _resized_rle(rle, (sample.width, sample.height)) if sample.width else rle
        return replace(box, shape=replace(shape, rle=rle))
    if not shape.polygons:
        return box
    x0, y0, x1, y1 = bounds = shape.bounds()
    if not all(abs(value) < _FAR_PX for value in bounds):
        return without_outline("is not a number")
    if max(-x0, -y0, x1 - width, y1 - height) <= (_ROUNDING_PX if width > 1 else 0):
        return box
    parts = [clipped_polygon(points_of(polygon), width, height) for polygon in shape.polygons]
    inside = replace(shape, polygons=tuple(polygon_of(part) for part in parts if len(part) >= 3))
    if not (inside.polygons and inside.area()):
        return without_outline("lies outside the image")
    if box.corners == given.corners:
        problems.append(problem_with(box, sample, "clipped box", "had an outline past the edge, which was clipped"))
    x0, y0, x1, y1 = inside.bounds() if np.allclose(bounds, given.corners, rtol=0, atol=0.02) else box.corners
    area = box.area and box.area * inside.area() / (shape.area() or inside.area())
    if shape.is_oriented:
        inside = replace(
            shape, polygons=(polygon_of(four_corners_inside(points_of(shape.polygons[0]), width, height)),)
        )
    return replace(box, x0=x0, y0=y0, x1=x1, y1=y1, shape=inside, area=area)


def _with_keypoints_inside(box: Box, sample: Sample, width: float, height: float, problems: list[Problem]) -> Box:
    if not (box.shape and box.shape.keypoints):
        return box
    values, lost = list(box.shape.keypoints), 0
    for start in range(0, len(values), 3):
        x, y, visibility = values[start : start + 3]
        if not (0 <= x <= width and 0 <= y <= height and 0 <= visibility < _FAR_PX):
            values[start : start + 3] = 0, 0, 0
            lost += visibility > 0
    if lost:
        what = f"has {lost} of its keypoints outside the image, which are now unlabelled"
        problems.append(problem_with(box, sample, "clipped keypoint", what))
    return replace(box, shape=replace(box.shape, keypoints=tuple(values)))


def drop_repeats(dataset: Dataset) -> None:
    """A box given twice is one object that no detector can find twice. Other shapes make it another object."""
    for sample in dataset.samples:
        if len({box.x0 for box in sample.boxes}) == len(sample.boxes):  # the usual case, told cheaply
            continue
        kept: dict[object, Box] = {}
        for box in sample.boxes:
            if kept.setdefault((box.key, repr(box.shape)), box) is not box:
                dataset.problems.append(
                    problem_with(box, sample, "repeated box", "is given twice and is written once", 1)
                )
        sample.boxes = list(kept.values())


def problem_with(box: Box, sample: Sample, kind: str, what: str, lost: int = 0) -> Problem:
    corners = f"({box.x0:g}, {box.y0:g}, {box.x1:g}, {box.y1:g})"
    subject = "ignore region" if box.ignore else f"'{box.label}' box"
    return Problem(kind, f"the {subject} {corners} of {sample.name} {what}", sample.label_file, box.line, boxes=lost)
