"""CityPersons: a JSON file for each Cityscapes frame."""

from collections.abc import Iterator

from msgspec import Struct, field

from weathersyn.datasets.formats.base import Entry, Format, Labels
from weathersyn.datasets.formats.parsing import parse_json, visibility
from weathersyn.datasets.layout import stem_of
from weathersyn.datasets.model import ANY_CLASS, Box

Rectangle = tuple[float, float, float, float]
_IGNORE_REGIONS = {"ignore": ANY_CLASS, "person group": "pedestrian"}


class _Object(Struct):
    label: str
    bbox: Rectangle
    visible: Rectangle | None = field(default=None, name="bboxVis")


class _Frame(Struct):
    objects: list[_Object]
    width: int = field(default=0, name="imgWidth")
    height: int = field(default=0, name="imgHeight")


def read(labels: Labels) -> Iterator[Entry]:
    for entry in labels.each_image(_parse):
        entry.image = entry.image.replace("_gtBboxCityPersons", "_leftImg8bit")
        yield entry


def _parse(data: bytes, file: str) -> Entry:
    frame, stem = parse_json(data, _Frame), stem_of(file)
    sequence = "_".join(stem.split("_")[:2])
    attributes = {"city": stem.partition("_")[0], "sequence": sequence}
    boxes = list(map(_box, frame.objects))
    return Entry(stem, file, boxes, frame.width, frame.height, group=sequence, attributes=attributes)


def _box(item: _Object) -> Box:
    x, y, width, height = item.bbox
    if item.label in _IGNORE_REGIONS:
        return Box(_IGNORE_REGIONS[item.label], x, y, x + width, y + height, True, {"original_class": item.label})
    return Box(item.label, x, y, x + width, y + height, False, visibility(item.bbox, item.visible))


# Cityscapes' polygon files have the same outer keys, so an object's `bbox`, or no object, tells them apart.
_SIGNATURE = rb'(?s)\A(?=.*"imgHeight")(?=.*("bbox"|"objects"\s*:\s*\[\s*\]))'
FORMAT = Format("citypersons", {".json": _SIGNATURE}, read, file_per_image=True)
