"""KITTI: a text file per frame and 15 fields per object, of which the 3D ones are not used."""

from collections.abc import Iterator

from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.formats.parsing import number, rows_of, truncation
from weathersyn.datasets.model import ANY_CLASS, Box
from weathersyn.datasets.paths import stem_of

_OCCLUSION = {1.0: "partly", 2.0: "largely", 3.0: "unknown"}


def read(labels: Labels) -> Iterator[Entry]:
    return labels.each_image(_parse)


def _parse(data: bytes, file: str) -> Entry:
    return Entry(stem_of(file), file, [_box(fields, line) for line, fields in rows_of(data)])


def _box(fields: list[str], line: int) -> Box:
    if len(fields) not in (15, 16):  # results add a score
        raise LabelError(f"expected 15 fields, got {len(fields)}", line)
    outside, occlusion, _, x0, y0, x1, y1 = (number(text, "a KITTI field", line) for text in fields[1:8])
    if fields[0].lower() == "dontcare":
        return Box(ANY_CLASS, x0, y0, x1, y1, True, {"original_class": fields[0]}, line)
    attributes = truncation(outside)
    if occlusion in _OCCLUSION:
        attributes |= {"occluded": occlusion != 3, "occlusion_level": _OCCLUSION[occlusion]}
    return Box(fields[0], x0, y0, x1, y1, False, attributes or None, line)


FORMAT = Format(
    "kitti",
    {".txt": rb"(?m)^[ \t]*[A-Za-z]\S*([ \t]+[-+\d.][-+\d.eE]*){14}"},
    read,
    file_per_image=True,
    usual_folder="data_object_image_2",
)
