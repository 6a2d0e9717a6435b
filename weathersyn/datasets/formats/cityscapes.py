"""Cityscapes: a JSON file of polygons per frame. Those of people and vehicles are objects."""

import re
from collections.abc import Iterator
from functools import partial

from msgspec import Struct, field

from weathersyn.datasets.formats.base import Entry, Format, Labels
from weathersyn.datasets.formats.citypersons import in_city
from weathersyn.datasets.formats.parsing import Flag, is_set, parse_json
from weathersyn.datasets.model import Box, Problem
from weathersyn.datasets.paths import stem_of
from weathersyn.datasets.shapes import outlined

_INSTANCES = ("person", "rider", "car", "truck", "bus", "caravan", "trailer", "train", "motorcycle", "bicycle")


class _Object(Struct):
    label: str
    polygon: list[tuple[float, float]]
    deleted: Flag = None


class _Frame(Struct):
    objects: list[_Object]
    width: int = field(default=0, name="imgWidth")
    height: int = field(default=0, name="imgHeight")


def read(labels: Labels) -> Iterator[Entry]:
    for entry in labels.each_image(partial(_parse, labels)):
        entry.image = re.sub(r"_gt(Fine|Coarse)_polygons$", "_leftImg8bit", entry.image)
        yield in_city(entry)


def _parse(labels: Labels, data: bytes, file: str) -> Entry:
    frame = parse_json(data, _Frame)
    entry = Entry(stem_of(file), file, [], frame.width, frame.height)
    drawn = [item for item in frame.objects if not is_set(item.deleted)]
    for item in drawn:
        if (label := item.label.removesuffix("group")) in _INSTANCES and len(item.polygon) > 2:
            shape = outlined(value for point in item.polygon for value in point)
            entry.boxes.append(Box(label, *shape.bounds(), ignore=label != item.label, shape=shape))
    if drawn and {item.label for item in drawn} <= {"ego vehicle", "out of roi", "rectification border"}:
        entry.skipped = "has only the placeholder labels of the test set"
    elif others := len(drawn) - len(entry.boxes):
        message = f"{others} polygons, such as road and sky, are not objects; only the mask images hold them"
        labels.problems.append(Problem("not a box", message, file))
    return entry


_SIGNATURE = rb'(?s)\A(?=.*"imgHeight")(?=.*"polygon"\s*:)'
FORMAT = Format("cityscapes", {".json": _SIGNATURE}, read, file_per_image=True, originals=(".json",))
