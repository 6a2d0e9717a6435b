"""PASCAL's first text format, in which Penn-Fudan and the original INRIA Person come."""

import re
from collections.abc import Iterator

from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.model import Box
from weathersyn.datasets.paths import stem_of

_BOX = re.compile(rb'"(?:PAS)?([a-z]+)\w*".*:\s*\((-?\d{1,9}), *(-?\d{1,9})\) *- *\((-?\d{1,9}), *(-?\d{1,9})\)')


def read(labels: Labels) -> Iterator[Entry]:
    return labels.each_image(_parse)


def _parse(data: bytes, file: str) -> Entry:
    """As bytes, since INRIA's comments are not UTF-8. `PASpersonWalking` is a person."""
    if b"PASCAL Annotation" not in data:
        raise LabelError("expected '# PASCAL Annotation Version 1.00'", 1)
    boxes = []
    for line, text in enumerate(data.splitlines(), 1):
        if text.startswith(b"Bounding box"):
            if not (found := _BOX.search(text)):
                raise LabelError("expected a class in quotes, and then '(Xmin, Ymin) - (Xmax, Ymax)'", line)
            x0, y0, x1, y1 = map(float, found.groups()[1:])
            boxes.append(Box(found[1].decode(), x0 - 1, y0 - 1, x1, y1, line=line))  # its pixels count from 1
    return Entry(stem_of(file), file, boxes)


FORMAT = Format("pascal1", {".txt": rb"\A\s*#.*PASCAL Annotation"}, read, file_per_image=True, originals=(".txt",))
