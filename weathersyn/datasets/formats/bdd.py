"""BDD100K and Scalabel JSON: a list of frames, or the 2018 release's file per image."""

import sys
from collections.abc import Iterator
from functools import partial

from msgspec import Struct, field

from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.formats.parsing import Flag, is_set, parse_json
from weathersyn.datasets.model import Attributes, Box, Problem
from weathersyn.datasets.paths import stem_of

# The makers' own mapping, so that both generations of labels read alike.
_RENAMED = {"person": "pedestrian", "bike": "bicycle", "motor": "motorcycle", "van": "car", "caravan": "car"}
_IGNORE_REGIONS = {"other person": "pedestrian", "other vehicle": "car", "trailer": "truck"}


class _Corners(Struct, gc=False):
    x1: float
    y1: float
    x2: float
    y2: float


class _Flags(Struct, gc=False):
    occluded: Flag = None
    truncated: Flag = None
    old_occluded: Flag = field(default=None, name="Occluded")
    old_truncated: Flag = field(default=None, name="Truncated")
    crowd: Flag = None
    ignored: Flag = None


class _Label(Struct, gc=False):
    category: str | None = None
    box2d: _Corners | None = None
    attributes: _Flags | None = None


class _Size(Struct, gc=False):
    width: int
    height: int


class _Frame(Struct, gc=False):
    name: str = ""
    video: str | None = field(default=None, name="videoName")
    size: _Size | None = None
    attributes: Attributes | None = None
    labels: list[_Label] | None = None
    objects: list[_Label] | None = None
    frames: list["_Frame"] | None = None


def read(labels: Labels) -> Iterator[Entry]:
    yield from labels.each_image(_parse_one, [file for file in labels.files if labels.images.has_stem(stem_of(file))])
    lists = [file for file in labels.files if not labels.images.has_stem(stem_of(file))]
    yield from labels.each_set(partial(_parse_many, labels), lists)


def _parse_one(data: bytes, file: str) -> Entry:
    frames = _frames(data)
    if len(frames) != 1:
        raise LabelError(f"is named after one image, but holds {len(frames)} frames")
    return _entry(frames[0], file)


def _parse_many(labels: Labels, data: bytes, file: str) -> Iterator[Entry]:
    frames = _frames(data)
    others = sum(not label.box2d for frame in frames for label in frame.labels or ())
    entries = [_entry(frame, file) for frame in frames]
    # The official download keeps lanes and drivable areas beside the boxes, about the same images.
    if len(labels.files) > 1 and len(entries) > 1 and not any(entry.boxes or entry.group for entry in entries):
        labels.problems.append(Problem("not a box", "holds no boxes, so it was not read", file))
        return
    if others:
        labels.problems.append(Problem("not a box", f"{others:,} labels, such as lanes, have no box; left out", file))
    yield from entries


def _frames(data: bytes) -> list[_Frame]:
    content: list[_Frame] | _Frame = parse_json(data, list[_Frame] | _Frame)  # type: ignore[arg-type]
    if isinstance(content, list):
        return content
    if not content.name:
        return content.frames or []
    content.labels = content.labels or [label for frame in content.frames or [] for label in frame.objects or []]
    return [content]


def _entry(frame: _Frame, file: str) -> Entry:
    # Lanes and drivable areas have no box, and are not objects.
    boxes = [_box(label, label.box2d) for label in frame.labels or [] if label.box2d and label.category]
    frame.labels = None  # the train file's records would otherwise stay in memory beside their boxes
    size = (frame.size.width, frame.size.height) if frame.size else (0, 0)
    attributes = (frame.attributes or {}) | ({"sequence": frame.video} if frame.video else {})
    return Entry(frame.name, file, boxes, *size, group=frame.video or None, attributes=attributes)


def _box(label: _Label, corners: _Corners) -> Box:
    category, flags = sys.intern(str(label.category)), label.attributes or _Flags()
    attributes: Attributes = {}
    if is_set(flags.occluded or flags.old_occluded):
        attributes["occluded"] = True
    if is_set(flags.truncated or flags.old_truncated):
        attributes["truncated"] = True
    if category in _IGNORE_REGIONS:
        attributes["original_class"] = category
    ignore = category in _IGNORE_REGIONS or is_set(flags.crowd) or is_set(flags.ignored)
    name = _IGNORE_REGIONS.get(category) or _RENAMED.get(category, category)
    return Box(name, corners.x1, corners.y1, corners.x2, corners.y2, ignore, attributes or None)


_SIGNATURE = rb'"(box2d|videoName)"\s*:|"timeofday"[^\[]{0,999}"(timestamp|labels)"|"timestamp"[\s:\d,]+"objects"'
FORMAT = Format("bdd", {".json": _SIGNATURE}, read, usual_size=(1280, 720), usual_folder="100k")
