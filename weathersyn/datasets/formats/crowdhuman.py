"""CrowdHuman: an `.odgt` file per split, with a line of JSON for each image."""

from collections.abc import Iterator
from functools import partial

from msgspec import Struct, field

from weathersyn.datasets.formats.base import Entry, Format, Labels
from weathersyn.datasets.formats.parsing import Flag, is_set, json_lines, visibility
from weathersyn.datasets.model import Box, Problem

Rectangle = tuple[float, float, float, float]


class _Extra(Struct, gc=False):
    ignore: Flag = None


class _Object(Struct, gc=False):
    tag: str
    fbox: Rectangle
    vbox: Rectangle | None = None
    hbox: Rectangle | None = None
    extra: _Extra = field(default_factory=_Extra)


class _Image(Struct, gc=False):
    name: str = field(name="ID")
    gtboxes: list[_Object]


def read(labels: Labels) -> Iterator[Entry]:
    return labels.each_set(partial(_parse, labels))


def _parse(labels: Labels, data: bytes, file: str) -> Iterator[Entry]:
    heads = 0
    for _, image in json_lines(data, _Image):
        heads += sum(item.tag == "person" and item.hbox is not None for item in image.gtboxes)
        yield Entry(image.name, file, list(map(_box, image.gtboxes)))
    if heads:
        message = f"the boxes are of the full bodies, as in the benchmark; {heads:,} head boxes are left out"
        labels.problems.append(Problem("not selected", message, file))


def _box(item: _Object) -> Box:
    """The tag `mask` marks crowds, reflections and pictures of people."""
    x, y, width, height = item.fbox
    if item.tag == "mask":
        return Box("person", x, y, x + width, y + height, True, {"original_class": item.tag})
    return Box(item.tag, x, y, x + width, y + height, is_set(item.extra.ignore), visibility(item.fbox, item.vbox))


FORMAT = Format("crowdhuman", {".odgt": rb'"gtboxes"\s*:'}, read, originals=(".odgt",))
