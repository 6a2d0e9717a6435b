"""Caltech Pedestrians: the toolbox's bbGt text per frame, or a .vbb per video beside extracted frames."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.formats.matlab import read_variable
from weathersyn.datasets.formats.parsing import number, rows_of, visibility
from weathersyn.datasets.model import ANY_CLASS, BenchmarkBox, BenchmarkLabels, Box, Problem
from weathersyn.datasets.paths import stem_of

_VIDEO = re.compile(r"set(\d\d)(?:\W|_|images)*V(\d{3})", re.I)
_FRAME = re.compile(rf"{_VIDEO.pattern}\D+(\d{{1,9}})\.\w+$", re.I)
_IGNORE_REGIONS = {"people": "person", "person?": "person", "person-fa": "person", "ignore": ANY_CLASS}
_FIRST_TEST_SET = 6


def read(labels: Labels) -> Iterator[Entry]:
    videos = [file for file in labels.files if file.lower().endswith(".vbb")]
    for entry in labels.each_image(_parse_text, [file for file in labels.files if file.lower().endswith(".txt")]):
        frame = _FRAME.search(entry.file)
        yield _placed(entry, frame[1], frame[2], int(frame[3]), labels) if frame else replace(entry, benchmark=None)
    extracted: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for frame in filter(None, map(_FRAME.search, labels.images.names if videos else [])):
        extracted[frame[1], frame[2]][int(frame[3])] = frame.string
    yield from labels.each_set(partial(_parse_video, labels, dict(extracted)), videos)


def _placed(entry: Entry, set_: str, video: str, frame: int, labels: Labels) -> Entry:
    """Frames count from 0, so a step of 30 gives the benchmark's I00029, I00059 and so on."""
    entry.group = entry.attributes["sequence"] = f"set{set_}_V{video}"
    entry.split = "train" if int(set_) < _FIRST_TEST_SET else "test"
    entry.skipped = labels.between_steps(frame + 1)
    return entry


class _Labelled(NamedTuple):
    label: str
    whole: Sequence[float]
    seen: Sequence[float]
    """All zeros where it was not drawn."""
    occluded: bool
    ignore: bool = False
    line: int | None = None

    def box(self) -> Box:
        (x, y, width, height), label, ignore = self.whole, self.label, self.ignore
        shown = any(self.seen) and visibility(self.whole, self.seen)
        attributes = {"occluded": True, **(shown or {})} if self.occluded else {}
        if label in _IGNORE_REGIONS:
            attributes["original_class"], label, ignore = label, _IGNORE_REGIONS[label], True
        return Box(label, x, y, x + width, y + height, ignore, attributes or None, self.line)

    def benchmark_box(self) -> BenchmarkBox:
        """The toolbox reads a .vbb without its flag of occlusion. In text, a visible part that is the whole is none."""
        x, y, width, height = self.whole
        visible = self.seen[2] * self.seen[3] / (width * height) if any(self.seen) and width * height else 1
        if self.line is not None:
            visible = 1 if not self.occluded else 0 if self.seen == self.whole else visible
        role: Literal["pedestrian", "region"] = "pedestrian" if self.label == "person" and not self.ignore else "region"
        return BenchmarkBox(x, y, width, height, role, visible)


def _entry(image: str, file: str, objects: list[_Labelled]) -> Entry:
    boxes = tuple(one.benchmark_box() for one in objects if one.label in ("person", "person?", "people", "ignore"))
    return Entry(image, file, [one.box() for one in objects], benchmark=BenchmarkLabels("caltech", "person", boxes))


def _parse_text(data: bytes, file: str) -> Entry:
    objects = []
    for line, (label, *fields) in rows_of(data):
        if len(fields) not in (9, 10, 11):  # versions 2 and 3 added `ignore` and `angle`
            raise LabelError("expected 'label x y w h occluded xv yv wv hv ignore angle'", line)
        values = [number(text, "a bbGt field", line) for text in fields]
        objects.append(_Labelled(label, values[:4], values[5:9], bool(values[4]), any(values[9:10]), line))
    return _entry(stem_of(file), file, objects)


def _parse_video(
    labels: Labels, extracted: dict[tuple[str, str], dict[int, str]], data: bytes, file: str
) -> Iterator[Entry]:
    video = _VIDEO.search((labels.root / file).as_posix().rpartition("annotations")[2])
    if video is None:
        raise LabelError("expected it at setNN/VNNN.vbb, which tells its frames from other videos'")
    images = extracted.get((video[1], video[2]), {})
    unused_frames = unused_boxes = 0
    for frame, boxes in enumerate(_frames(data)):
        if frame in images or not (extracted or labels.between_steps(frame + 1)):
            name = images.get(frame, f"set{video[1]}_V{video[2]}_I{frame:05d}")
            yield _placed(_entry(name, file, boxes), video[1], video[2], frame, labels)
        else:
            unused_frames, unused_boxes = unused_frames + 1, unused_boxes + len(boxes)
    if unused_frames:
        message = f"{unused_frames} frames were not extracted or lie between frame steps; left out"
        labels.problems.append(Problem("not selected", message, file, images=unused_frames, boxes=unused_boxes))


class _Object(msgspec.Struct):
    """MATLAB holds a single number as an array of one."""

    id: tuple[int]
    pos: tuple[float, float, float, float]
    posv: list[float]
    occl: tuple[float]


class _Video(msgspec.Struct):
    frames: list[list[_Object]] = msgspec.field(name="objLists")
    names: list[str | tuple[()]] = msgspec.field(name="objLbl")
    """An id that is no longer in use has an empty array."""


def _frames(data: bytes) -> list[list[_Labelled]]:
    try:
        (video,) = msgspec.convert(read_variable(data, "A"), tuple[_Video], strict=False)
    except msgspec.ValidationError as error:
        raise LabelError(f"not a video's annotations: {error}") from None

    def box(item: _Object) -> _Labelled:
        (id,), (occluded,) = item.id, item.occl
        if not 1 <= id <= len(video.names):
            raise LabelError(f"object id {id} has no label: there are {len(video.names)}, counted from 1")
        seen = item.posv if len(item.posv) == 4 else ()
        return _Labelled(video.names[id - 1] or "", item.pos, seen, bool(occluded))

    return [list(map(box, frame)) for frame in video.frames]


FORMAT = Format(
    "caltech", {".txt": rb"\A\s*% bbGt", ".vbb": rb"\AMATLAB"}, read, file_per_image=True, usual_size=(640, 480)
)
