"""labelme: a JSON file per image, as X-AnyLabeling writes it too."""

from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from math import dist
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.formats.parsing import ellipse, is_set, keypoints_by_name, parse_json, placed_mask, whole
from weathersyn.datasets.images import MAX_PIXELS, open_image
from weathersyn.datasets.model import ANY_CLASS, Box, Problem
from weathersyn.datasets.paths import stem_of
from weathersyn.datasets.shapes import Shape, bounds, outlined

_WITHOUT_AREA = "point", "points", "line", "linestrip"


class _Shape(Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    flags: dict[str, Any] | None = None
    difficult: bool | None = None
    mask: str | None = None


class _File(Struct, rename={"width": "imageWidth", "height": "imageHeight", "image": "imagePath"}):
    shapes: list[_Shape]
    flags: dict[str, Any] | None = None
    width: float | None = None
    height: float | None = None
    image: str | None = None


def read(labels: Labels) -> Iterator[Entry]:
    return labels.each_image(partial(_parse, labels))


def _parse(labels: Labels, data: bytes, file: str) -> Entry:
    content = parse_json(data, _File)
    entry = Entry(stem_of(file), file, [], whole(content.width), whole(content.height), drawn_upright=True)
    if content.image and not labels.images.has_stem(
        entry.image
    ):  # the file's own name comes first, as this may be stale
        entry.image = stem_of(content.image.replace("\\", "/"))
    entry.attributes.update(content.flags or {})
    # The points in an object's group are its keypoints.
    groups = {item.group_id for item in content.shapes if item.shape_type not in _WITHOUT_AREA} - {None}
    keypoints: dict[object, dict[str, tuple[float, ...]]] = defaultdict(dict)
    in_parts: dict[tuple[str, int | str], Box] = {}
    for item in content.shapes:
        if item.shape_type == "point" and item.group_id in groups and item.points:
            keypoints[item.group_id][item.label] = *item.points[0], 2
            continue
        if item.shape_type in _WITHOUT_AREA:
            message = f"a '{item.label}' {item.shape_type} is not a box; left out"
            labels.problems.append(Problem("not a box", message, file, boxes=1))
            continue
        box = _box(item, entry)
        # Polygons of one label and group are the parts of one object.
        is_part = item.group_id is not None and item.shape_type in ("polygon", None) and box.shape
        first = in_parts.setdefault((item.label, item.group_id or 0), box) if is_part else box
        if first is not box and first.shape and box.shape:
            first.shape = Shape(first.shape.polygons + box.shape.polygons)
            first.x0, first.y0, first.x1, first.y1 = first.shape.bounds()
        else:
            entry.boxes.append(box)
    for box in entry.boxes:
        if points := keypoints.pop((box.attributes or {}).get("group_id"), None):
            box.shape = replace(box.shape or Shape(), keypoints=keypoints_by_name(points, box.label, labels.metadata))
    return entry


def _box(item: _Shape, entry: Entry) -> Box:
    if len(item.points) < 2:
        raise LabelError(f"expected at least two points for '{item.label}'")
    corners, shape = bounds(*zip(*item.points, strict=True)), None
    if item.shape_type == "circle":
        radius = dist(*item.points[:2])
        corners, shape = ellipse(item.points[0], radius, radius, 0)
    elif item.shape_type == "mask":
        shape = placed_mask(_mask(item.mask or ""), whole(corners[0]), whole(corners[1]), entry)
        corners = shape.bounds() if shape else corners
    elif item.shape_type != "rectangle" and len(item.points) > 2:
        is_oriented = item.shape_type in ("rotation", "oriented_rectangle") and len(item.points) == 4
        shape = outlined((value for point in item.points for value in point), is_oriented)
    flags = {name: True for name, value in {"difficult": item.difficult, **(item.flags or {})}.items() if is_set(value)}
    attributes = flags | ({} if item.group_id is None else {"group_id": item.group_id})
    ignore = item.label == "__ignore__" or "iscrowd" in flags or "ignore" in flags
    return Box(
        ANY_CLASS if item.label == "__ignore__" else item.label, *corners, ignore, attributes or None, None, shape
    )


def _mask(encoded: str) -> Any:
    try:
        image = open_image(BytesIO(b64decode(encoded)))
        if image.width * image.height > MAX_PIXELS:
            raise ValueError("it is too large")
        return np.asarray(image.convert("L")) > 0
    except (ValueError, OSError, SyntaxError) as error:
        raise LabelError(f"a mask cannot be read: {error}") from None


FORMAT = Format(
    "labelme",
    {".json": rb'(?s)\A(?!\s*\[)(?=.*"shapes"\s*:\s*\[)(?=.*"(imagePath|shape_type|points)"\s*:)'},
    read,
    file_per_image=True,
    skips_empty_files=True,
    originals=(".json",),
)
