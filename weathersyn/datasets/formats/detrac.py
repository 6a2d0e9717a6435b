"""UA-DETRAC: an XML file for each traffic video."""

from collections.abc import Iterator
from functools import partial
from xml.etree.ElementTree import Element

from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.formats.parsing import element_lines, number, parse_xml, truncation, whole
from weathersyn.datasets.model import ANY_CLASS, Attributes, Box
from weathersyn.datasets.paths import stem_of


def read(labels: Labels) -> Iterator[Entry]:
    return labels.each_set(partial(_parse, labels))


def _parse(labels: Labels, data: bytes, file: str) -> Iterator[Entry]:
    root = parse_xml(data)
    sequence = root.get("name") or stem_of(file)
    attributes: Attributes = {"sequence": sequence}
    for element in root.iterfind("sequence_attribute"):
        attributes.update(("weather" if key == "sence_weather" else key, value) for key, value in element.items())
    regions = [_corners(box, None) for box in root.iterfind("ignored_region/box")]
    lines = element_lines(data, b"target")
    for frame in root.iterfind("frame"):
        index = whole(frame.get("num"))
        boxes = list(map(_vehicle, frame.iterfind("target_list/target"), lines))
        boxes += (Box(ANY_CLASS, *corners, ignore=True) for corners in regions)
        name, skipped = f"{sequence}/img{index:05d}", labels.between_steps(index)
        yield Entry(name, file, boxes, group=sequence, attributes=attributes, skipped=skipped)


def _corners(box: Element, line: int | None) -> tuple[float, float, float, float]:
    x, y, width, height = (number(box.get(key), f"'{key}'", line) for key in ("left", "top", "width", "height"))
    return x, y, x + width, y + height


def _vehicle(target: Element, line: int | None) -> Box:
    box, details = target.find("box"), target.find("attribute")
    if box is None or details is None:
        raise LabelError("expected <box> and <attribute> in every <target>", line)
    attributes = truncation(number(details.get("truncation_ratio", "0"), "'truncation_ratio'", line))
    if target.find("occlusion") is not None:
        attributes["occluded"] = True
    return Box(details.get("vehicle_type", "vehicle"), *_corners(box, line), False, attributes or None, line)


FORMAT = Format("detrac", {".xml": rb"<sequence[\s>]"}, read, usual_size=(960, 540))
