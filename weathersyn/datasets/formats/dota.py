"""DOTA: a text file per aerial image, and a row for each oriented box."""

from collections.abc import Iterator

from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.formats.parsing import number, rows_of
from weathersyn.datasets.model import Box
from weathersyn.datasets.paths import stem_of
from weathersyn.datasets.shapes import bounds, outlined

_ROW = rb"^[ \t]*([-+]?[\d.]+[ \t]+){8}(?!nan|inf)[A-Za-z]\S*( [A-Za-z]\S*)*([ \t]+\d)?[ \t\r]*$"


def read(labels: Labels) -> Iterator[Entry]:
    return labels.each_image(_parse)


def _parse(data: bytes, file: str) -> Entry:
    entry = Entry(stem_of(file), file, [])
    for line, fields in rows_of(data):
        key, colon, value = " ".join(fields).partition(":")
        if colon and key.isalpha():  # such as `gsd:0.26`
            entry.attributes[key] = value.strip()
            continue
        if len(fields) < 9:
            raise LabelError("expected 'x1 y1 x2 y2 x3 y3 x4 y4 class difficult'", line)
        values = [number(text, "a corner", line) for text in fields[:8]]
        difficulty = fields.pop() if len(fields) > 9 and fields[-1].isdecimal() else "0"
        flags, label = None if difficulty == "0" else {"difficult": True}, " ".join(fields[8:])
        entry.boxes.append(Box(label, *bounds(values[::2], values[1::2]), False, flags, line, outlined(values, True)))
    return entry


FORMAT = Format(
    "dota",
    {".txt": rb"(?m)\A\s*imagesource:|" + _ROW},
    read,
    file_per_image=True,
    originals=(".txt",),
)
