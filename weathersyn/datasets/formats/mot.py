"""MOTChallenge: a `gt/gt.txt` per sequence, with a row for each object in each frame."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.formats.parsing import lines_of, number, whole
from weathersyn.datasets.formats.yolo_config import read_names_file
from weathersyn.datasets.model import Attributes, Box
from weathersyn.datasets.paths import folder_of, stem_of

_CLASSES = (
    *("pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non-motorized vehicle", "static person"),
    *("distractor", "occluder", "occluder on the ground", "occluder full", "reflection", "crowd"),
)
# The benchmark counts a pedestrian detection on one of these neither way.
_IGNORE_REGIONS = ("person on vehicle", "static person", "distractor", "reflection", "crowd")


def read(labels: Labels) -> Iterator[Entry]:
    by_folder: dict[str, list[str]] = defaultdict(list)
    for name in labels.images.names:
        by_folder[folder_of(name)].append(name)
    return labels.each_set(partial(_parse, labels, by_folder))


def _parse(labels: Labels, by_folder: dict[str, list[str]], data: bytes, file: str) -> Iterator[Entry]:
    folder = folder_of(file).removesuffix("gt").rstrip("/")
    sequence = folder.rpartition("/")[2] or labels.root.name
    own_names = labels.root / folder_of(file) / "labels.txt"  # as CVAT exports them
    names = read_names_file(own_names) if own_names.is_file() else None
    labels.classes += (names or {}).values()
    images = _frames(by_folder, folder, sequence, is_only_sequence=len(labels.files) == 1)
    boxes: dict[int, list[Box]] = {frame: [] for frame in images}
    for line, text in enumerate(lines_of(data), 1):
        if text.strip():
            values = [number(field, "a MOT field", line) for field in text.strip(", \t").split(",")]
            boxes.setdefault(whole(values[0]), []).append(_box(values, names, line))
    for frame, own in sorted(boxes.items()):
        name, skipped = images.get(frame, f"{sequence}/img1/{frame:06d}.jpg"), labels.between_steps(frame)
        yield Entry(name, file, own, group=sequence, attributes={"sequence": sequence}, skipped=skipped)


def _frames(by_folder: dict[str, list[str]], folder: str, sequence: str, is_only_sequence: bool) -> dict[int, str]:
    """The sequence's images by frame number: the one in their names or, without such names, their order."""
    found = [key for key in (f"{folder}/img1".lstrip("/"), folder) if key in by_folder]
    found = found or [key for key in by_folder if sequence in key.split("/") or is_only_sequence]
    names = by_folder[found[0]] if found else []
    numbers = [whole(stem) if (stem := stem_of(name)).isdecimal() else -1 for name in names]
    if min(numbers, default=0) < 0:
        return dict(enumerate(sorted(names, key=lambda name: (len(name), name)), 1))
    first = 0 if 0 in numbers else 1
    return {number + 1 - first: name for number, name in zip(numbers, names, strict=True)}


def _box(values: list[float], own_names: dict[int, str] | None, line: int) -> Box:
    if len(values) < 6:
        raise LabelError("expected 'frame, id, left, top, width, height, counts, class, visibility'", line)
    _, track, x, y, width, height, *rest = values
    # MOT15 has ten fields, of which the last three are a position in the world.
    class_id = max(whole(rest[1]), 1) if len(rest) in (2, 3) else 1
    label = (own_names or dict(enumerate(_CLASSES))).get(class_id - 1)
    if label is None:
        raise LabelError(f"class {class_id} has no name; list the names in labels.txt beside this file", line)
    attributes: Attributes = {"track_id": whole(track)}
    if len(rest) == 3 and 0 <= rest[2] <= 1:
        attributes |= {"visible": rest[2], "occluded": rest[2] < 1}
    ignore = rest[:1] == [0]
    if label in _IGNORE_REGIONS and not own_names:
        attributes["original_class"], label, ignore = label, "pedestrian", True
    return Box(label, x, y, x + width, y + height, ignore, attributes, line)


FORMAT = Format("mot", {".txt": rb"\A\s*\d+(\s*,\s*[-+\d.eE]+){5}"}, read, file_name=r"gt\.txt", originals=(".txt",))
