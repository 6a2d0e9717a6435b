"""Text, JSON and XML for the readers, with every failure turned into a `LabelError`."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from math import cos, hypot, inf, radians, sin, tau
from typing import Any, Literal, TypeVar
from xml.etree import ElementTree

import msgspec
import numpy as np
from numpy.typing import NDArray

from weathersyn.datasets.formats.base import Entry, LabelError
from weathersyn.datasets.images import MAX_PIXELS
from weathersyn.datasets.model import BenchmarkBox, Box, Metadata, Skeleton
from weathersyn.datasets.shapes import Corners, Shape, encode_rle, rotated

Record = TypeVar("Record")
Flag = bool | int | float | str | None
_NOT_UTF8 = "not UTF-8 text; save it as UTF-8"
_SIDE = re.compile(r"(?i)left|right|(?<![a-z])[lr](?![a-z])")


def lines_of(data: bytes) -> list[str]:
    try:
        return data.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise LabelError(_NOT_UTF8) from None


def rows_of(data: bytes) -> list[tuple[int, list[str]]]:
    """The number and fields of each line that is neither blank nor a comment."""
    return [
        (line, row) for line, text in enumerate(lines_of(data), 1) if (row := text.split()) and row[0][0] not in "#%"
    ]


def parse_json(data: bytes, record: type[Record]) -> Record:
    """Decode into typed records, which skips the fields that we do not use. Numbers may be in quotes."""
    start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    try:
        return msgspec.json.decode(memoryview(data)[start:], type=record, strict=False)
    except msgspec.ValidationError as error:
        raise LabelError(str(error)) from None
    except UnicodeDecodeError:
        raise LabelError(_NOT_UTF8) from None
    except (msgspec.DecodeError, RecursionError) as error:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        line = data.count(b"\n", 0, int(offset[1])) + 1 if offset else None
        raise LabelError(_NOT_UTF8 if b"\0" in data[:4] else f"not valid JSON: {error}", line) from None


def json_lines(data: bytes, record: type[Record]) -> Iterator[tuple[int, Record]]:
    """The number and record of each line that is not blank."""
    for line, text in enumerate(data.splitlines(), 1):
        try:
            yield from [(line, parse_json(text, record))] if text.strip() else []
        except LabelError as fault:
            raise LabelError(str(fault), line) from None


def parse_xml(data: bytes) -> ElementTree.Element:
    if b"<!ENTITY" in data.replace(b"\0", b""):
        raise LabelError("declares XML entities, which are never expanded")
    try:
        return ElementTree.fromstring(data.lstrip())
    except ElementTree.ParseError as error:
        raise LabelError(f"not valid XML, or not in the encoding it declares: {error}", error.position[0]) from None
    except (ValueError, LookupError) as error:
        raise LabelError(f"{error}; save it as UTF-8") from None


def element_lines(data: bytes, tag: bytes) -> Iterator[int | None]:
    """The line of each `tag` element in turn, which ElementTree does not keep. Then None for ever."""
    line, position = 1, 0
    for match in re.finditer(rb"<" + tag + rb"[\s>]", data):
        line += data.count(b"\n", position, match.start())
        position = match.start()
        yield line
    while True:
        yield None


def number(text: str | None, what: str, line: int | None = None) -> float:
    try:
        return float(text or "")
    except ValueError:
        raise LabelError(f"expected a number for {what}, got {text!r}", line) from None


def whole(value: str | float | None) -> int:
    """A stated size or index, or zero where there is none to speak of."""
    try:
        return int(float(value or 0))
    except (ValueError, OverflowError):
        return 0


def is_set(flag: Any) -> bool:
    """A flag as tools write it: 1, "1", true or "True"."""
    return bool(flag) and str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def visibility(whole: Sequence[float], seen: Sequence[float] | None) -> dict[str, Any] | None:
    """The attributes of an object from its whole and its visible box, each as x, y, width and height."""
    if seen is None or not (0 < whole[2] * whole[3] < inf and seen[2] * seen[3] >= 0):
        return None
    share = min(seen[2] * seen[3] / (whole[2] * whole[3]), 1.0)
    return {"visible": share, "occluded": share < 1}


def benchmark_box(box: Box, role: Literal["pedestrian", "person", "region"]) -> BenchmarkBox:
    about = box.attributes or {}
    visible = about.get("visible", 1 - about.get("occlusion", 0))
    return BenchmarkBox(box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0, role, visible, about.get("truncation", 0))


def truncation(share: float) -> dict[str, Any]:
    """The attributes of an object from the share of it that lies outside the image."""
    return {"truncated": True, "truncation": min(share, 1.0)} if share > 0 else {}


def ellipse(centre: tuple[float, float], across: float, down: float, degrees: float) -> tuple[Corners, Shape]:
    """The box around an ellipse with these radii that is turned clockwise, and a polygon for it."""
    (x, y), angle = centre, radians(degrees % 360)
    wide, high = hypot(across * cos(angle), down * sin(angle)), hypot(across * sin(angle), down * cos(angle))
    points = [(across * cos(tau * step / 48), down * sin(tau * step / 48)) for step in range(48)]
    return (x - wide, y - high, x + wide, y + high), Shape((rotated(points, centre, degrees),))


def keypoints_by_name(points: Mapping[str, Sequence[float]], label: str, metadata: Metadata) -> tuple[float, ...]:
    """In the order of the class's skeleton, which grows by the names that it lacks."""
    known = metadata.skeletons[label].names if label in metadata.skeletons else ()
    names = tuple(dict.fromkeys((*known, *points)))
    if names != known:
        metadata.skeletons[label] = Skeleton(names, (), mirrored_order(names))
    return tuple(value for name in names for value in points.get(name, (0, 0, 0)))


def mirrored_order(names: tuple[str, ...]) -> tuple[int, ...]:
    """Pairs such as `left_eye` and `right_eye` change places. Nothing if the names tell no sides."""
    pairs: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        pairs.setdefault(_SIDE.sub("*", name), []).append(index)
    partner = {one: other for pair in pairs.values() if len(pair) == 2 for one, other in (pair, pair[::-1])}
    return tuple(partner.get(index, index) for index in range(len(names))) if partner else ()


def placed_mask(patch: NDArray[Any], left: int, top: int, entry: Entry) -> Shape | None:
    """The shape of a mask that covers only a part of the entry's image. None if the image's size is not stated."""
    if not 0 < entry.width * entry.height <= MAX_PIXELS or entry.width < 0:
        return None
    mask = np.zeros((entry.height, entry.width), np.uint8, order="F")
    patch = patch[max(-top, 0) :, max(-left, 0) :]
    place = mask[max(top, 0) :, max(left, 0) :][: patch.shape[0], : patch.shape[1]]
    place[:] = patch[: place.shape[0], : place.shape[1]]
    return Shape(rle=encode_rle(mask))
