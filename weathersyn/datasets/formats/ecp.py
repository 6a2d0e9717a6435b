"""EuroCity Persons: a JSON file per frame."""

import re
from collections.abc import Iterator
from functools import partial

from msgspec import Struct, field

from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.formats.parsing import benchmark_box, parse_json
from weathersyn.datasets.model import Attributes, BenchmarkBox, BenchmarkLabels, Box
from weathersyn.datasets.paths import stem_of

_IGNORE_REGIONS = {"person-group-far-away": "pedestrian", "rider+vehicle-group-far-away": "rider"}
_LEVEL_TAG = re.compile(r"(occluded|truncated)\D*(\d{1,3})")
_LEVEL_NAMES = {"occluded": "occlusion", "truncated": "truncation"}


class _Node(Struct):
    identity: str | None = None
    x0: float | None = None
    y0: float | None = None
    x1: float | None = None
    y1: float | None = None
    tags: list[str] = field(default_factory=list)
    content: "list[_Node] | _Node | None" = field(default=None, name="children")
    imagewidth: int = 0
    imageheight: int = 0

    @property
    def children(self) -> "list[_Node]":
        """The `seqlist` wrapper of older files holds its one child without a list."""
        return [self.content] if isinstance(self.content, _Node) else self.content or []


def read(labels: Labels) -> Iterator[Entry]:
    return labels.each_image(partial(_parse, labels.root.name))


def _parse(root_name: str, data: bytes, file: str) -> Entry:
    frame = parse_json(data, _Node)
    while frame.identity != "frame" and len(frame.children) == 1:  # older files wrap the frame
        frame = frame.children[0]
    if frame.identity != "frame":
        raise LabelError('expected one object with "identity": "frame"')
    stem = stem_of(file)
    attributes: Attributes = {"city": stem.rpartition("_")[0] or stem}
    attributes.update(("timeofday", part) for part in (root_name, *file.split("/")) if part in ("day", "night"))
    if frame.tags:
        attributes["tags"] = frame.tags
    boxes = [_box(node) for node in frame.children if node.identity]
    official = BenchmarkLabels("ecp", "pedestrian", tuple(filter(None, map(_benchmark_box, boxes))))
    return Entry(stem, file, boxes, frame.imagewidth, frame.imageheight, attributes=attributes, benchmark=official)


def _benchmark_box(box: Box) -> BenchmarkBox | None:
    """For pedestrians, a group of riders is nothing at all, and neither is a crowd on a poster."""
    is_group = "original_class" in (box.attributes or {})
    if box.label == "pedestrian":
        return benchmark_box(box, "region" if is_group else "person" if box.ignore else "pedestrian")
    return benchmark_box(box, "person") if box.label == "rider" and not is_group else None


def _box(node: _Node) -> Box:
    """A rider's box is the person's own. The vehicle ridden is a child, and is named in the attributes."""
    if node.x0 is None or node.y0 is None or node.x1 is None or node.y1 is None:
        raise LabelError(f"expected x0, y0, x1 and y1 for a '{node.identity}'")
    label = str(node.identity)
    attributes: Attributes = {"tags": node.tags} if node.tags else {}
    for level in filter(None, map(_LEVEL_TAG.match, node.tags)):
        attributes |= {level[1]: True, _LEVEL_NAMES[level[1]]: int(level[2]) / 100}
    if node.children:
        attributes["rides"] = [child.identity for child in node.children]
    if label in _IGNORE_REGIONS:
        attributes["original_class"] = label
    # The official evaluation scores neither of these as pedestrians, nor as false positives.
    ignore = label in _IGNORE_REGIONS or "sitting-lying" in node.tags or "behind-glass" in node.tags
    if label in _IGNORE_REGIONS and "depiction" in node.tags:  # a crowd on a poster shields no detection
        return Box("depiction", node.x0, node.y0, node.x1, node.y1, True, attributes)
    return Box(_IGNORE_REGIONS.get(label, label), node.x0, node.y0, node.x1, node.y1, ignore, attributes or None)


FORMAT = Format("ecp", {".json": rb'"identity"\s*:'}, read, file_per_image=True, usual_size=(1920, 1024))
