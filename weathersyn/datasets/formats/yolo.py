"""YOLO labels, read and written: a text file per image and a row per object, in fractions of the image's size."""

from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from weathersyn._utils.yamlfile import format_yaml
from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.formats.parsing import rows_of
from weathersyn.datasets.formats.yolo_columns import Columns, LongRow, infer_columns
from weathersyn.datasets.formats.yolo_config import Config, apply_config, read_names_file
from weathersyn.datasets.model import Box, Dataset, Problem, Sample, Skeleton
from weathersyn.datasets.paths import stem_of
from weathersyn.datasets.shapes import Points, one_polygon, points_of
from weathersyn.errors import WeathersynError, unknown

MAX_CLASS_ID = 100_000
_NAMES_FILES = (".names", "/classes.txt", "/labels.txt", "/names.txt", "darknet.labels")
_NOT_PIXELS = "expected fractions of the image's size, not pixels"


def read(labels: Labels) -> Iterator[Entry]:
    config = apply_config(labels)
    names = (config and config.names) or _names_from_text_file(labels)
    lists = {place for _, _, place in config.places if place and place.is_file()} if config else set()
    files = [file for file in labels.files if labels.root / file not in lists] if lists else labels.files
    long_rows: list[LongRow] = []
    entries = list(labels.each_image(partial(_parse, {str(id): n for id, n in names.items()}, long_rows), files))
    columns = _read_long_rows(long_rows, config, labels) if long_rows else Columns()
    if not names:
        last = max((int(box.label) for entry in entries for box in entry.boxes), default=-1)
        names = {id: str(id) for id in range(last + 1)}
        labels.problems.append(Problem("no class names", "no data.yaml or classes.txt, so ids serve as names", "."))
    labels.classes += names.values()
    for id, name in names.items() if columns.keypoints else ():
        given = config.keypoint_names.get(id, ()) if config else ()
        point_names = given if len(given) == columns.keypoints else tuple(map(str, range(columns.keypoints)))
        mirrored = config.flip_idx if config and sorted(config.flip_idx) == list(range(columns.keypoints)) else ()
        labels.metadata.skeletons[name] = Skeleton(point_names, (), mirrored, columns.dimensions == 3)
    return iter(entries)


def _read_long_rows(rows: list[LongRow], config: Config | None, labels: Labels) -> Columns:
    first = rows[0]
    if config and config.kpt_shape:
        columns = Columns(keypoints=config.kpt_shape[0], dimensions=config.kpt_shape[1])
    else:
        try:
            columns = infer_columns(rows, config.task if config else None)
        except LabelError as fault:
            raise WeathersynError(f"{labels.root / first.entry.file}:{first.box.line}: {fault}") from None
        if columns.keypoints:
            message = (
                f"no data.yaml gives 'kpt_shape', and the rows fit a box and {columns.keypoints} keypoints, so they "
                "were read as that. If they are polygons, add 'task: segment' to data.yaml"
            )
            labels.problems.append(Problem("further columns", message, first.entry.file, first.box.line))
    for entry, box, values in rows:
        try:
            columns.fill(box, values)
            if box.x1 > 2 or box.y1 > 2:
                raise LabelError(_NOT_PIXELS, box.line)
        except LabelError as fault:
            entry.fault = entry.fault or fault.with_traceback(None)
    if extended := [row for row in rows if row.box.attributes]:
        entry, box, _ = extended[0]
        message = f"{len(extended):,} rows have further columns, kept as {' and '.join(box.attributes or ())}"
        labels.problems.append(Problem("further columns", message, entry.file, box.line))
    return columns if any(not row.entry.fault for row in rows) else Columns()


def _names_from_text_file(labels: Labels) -> dict[int, str]:
    files = [file for file in labels.all_files if f"/{file}".lower().endswith(_NAMES_FILES)]
    found = [read_names_file(labels.root / file) for file in files]
    for file, names in zip(files, found, strict=True):
        if names != found[0]:
            raise WeathersynError(f"{labels.root}: {files[0]} and {file} name the classes differently")
    return found[0] if found else {}


def _parse(names: dict[str, str], long_rows: list[LongRow], data: bytes, file: str) -> Entry:
    """Rows of more than five columns get their corners later, once all of them have been seen."""
    entry, waiting = Entry(stem_of(file), file, [], fractions=True), []
    for line, fields in rows_of(data):
        try:
            if len(fields) > 5:
                box = Box(names.get(fields[0]) or _label(fields[0], names, line), 0, 0, 0, 0, False, None, line)
                waiting.append(LongRow(entry, box, array("d", map(float, fields[1:]))))
            else:
                id, x_text, y_text, width, height = fields
                x, y, half_width, half_height = float(x_text), float(y_text), float(width) / 2, float(height) / 2
                label = names.get(id) or _label(id, names, line)
                box = Box(label, x - half_width, y - half_height, x + half_width, y + half_height, False, None, line)
        except ValueError:
            raise LabelError(f"expected 'class cx cy w h' or a polygon, got {' '.join(fields)[:80]!r}", line) from None
        if box.x1 > 2 or box.y1 > 2:
            raise LabelError(f"{_NOT_PIXELS}, in {' '.join(fields)[:80]!r}", line)
        entry.boxes.append(box)
    long_rows += waiting
    return entry


def _label(text: str, names: dict[str, str], line: int) -> str:
    value = float(text)
    if not 0 <= value <= MAX_CLASS_ID or value % 1:
        raise LabelError(f"expected a class id from 0 to {MAX_CLASS_ID}, got {text}", line)
    id = str(int(value))
    if names and id not in names:
        raise LabelError(f"class id {id} has no name: there are {len(names)} classes, counted from 0", line)
    return names.get(id, id)


FORMAT = Format(
    "yolo",
    {".txt": rb"(?m)^[ \t]*\d[\d.e+]*([ \t]+[-+\d.][-+\d.,eE]*){4}"},
    read,
    file_per_image=True,
    skips_empty_files=True,
)


TASKS = ("detect", "segment", "pose", "obb")


@dataclass(frozen=True)
class YoloWriter:
    ids: dict[str, int]
    task: str
    kpt_shape: tuple[int, int]
    settings: dict[str, Any]
    """The keys of `data.yaml` other than its folders."""

    @classmethod
    def for_dataset(cls, dataset: Dataset, task: str | None = None) -> Self:
        """By default, for the task that keeps the shapes of the most objects."""
        if task not in (None, *TASKS):
            raise WeathersynError(unknown("YOLO task", task, TASKS))
        shaped = [box for sample in dataset.samples for box in sample.boxes if box.shape and not box.ignore]
        poses = [box.shape.keypoints for box in shaped if box.shape and box.shape.keypoints]
        if task is None:
            outlines = list(filter(_has_own_outline, shaped))
            if poses and len(poses) >= len(outlines):
                task = "pose"
            elif outlines:
                task = "obb" if all(map(_has_four_corners, outlines)) else "segment"
        if task == "pose" and not poses:
            raise WeathersynError("the YOLO task 'pose' needs keypoints, and the dataset has none")
        ids = {name: id for id, name in enumerate(dataset.classes)}
        settings: dict[str, Any] = {"nc": len(ids), "names": dict(enumerate(ids))}
        count, dimensions = 0, 3
        if task == "pose":
            skeletons = {ids[name]: one for name, one in dataset.metadata.skeletons.items() if name in ids}
            count = max(map(len, poses)) // 3
            # Only a third column can mark a keypoint as not labelled.
            is_complete = len(poses) == len(shaped) and all(len(p) == 3 * count and all(p[2::3]) for p in poses)
            if is_complete and skeletons and not any(one.has_visibility for one in skeletons.values()):
                dimensions = 2
            settings["kpt_shape"] = [count, dimensions]
            if len(flips := {one.mirrored for one in skeletons.values()}) == 1 and len(min(flips)) == count:
                settings["flip_idx"] = list(min(flips))
            settings["kpt_names"] = {id: list(one.names) for id, one in skeletons.items()}
        elif task in ("segment", "obb"):
            settings["task"] = task
        if dataset.metadata.label_mapping:
            settings["label_mapping"] = dataset.metadata.label_mapping
        return cls(ids, task or "detect", (count, dimensions), settings)

    def label_text(self, sample: Sample) -> bytes:
        """The rows of one image. YOLO has no ignore regions, so they are not written."""
        ids, objects = self.ids, [box for box in sample.boxes if not box.ignore]
        if self.task in ("segment", "obb"):
            return b"".join(b"%d%b\n" % (ids[b.label], _numbers(self._outline(b), sample)) for b in objects)
        x, y = 1 / sample.width, 1 / sample.height
        half_x, half_y = x / 2, y / 2
        rows = [
            b"%d %.6f %.6f %.6f %.6f\n"
            % (ids[b.label], (b.x0 + b.x1) * half_x, (b.y0 + b.y1) * half_y, (b.x1 - b.x0) * x, (b.y1 - b.y0) * y)
            for b in objects
        ]
        if self.task == "pose":
            rows = [b"%b%b\n" % (row[:-1], self._keypoints(b, sample)) for row, b in zip(rows, objects, strict=True)]
        return b"".join(rows)

    def _outline(self, box: Box) -> Points:
        if not (box.shape and _has_outline(box)):
            return np.array([(box.x0, box.y0), (box.x1, box.y0), (box.x1, box.y1), (box.x0, box.y1)])
        points = one_polygon(box.shape)
        if self.task == "obb" and not _has_four_corners(box):
            return np.array(cv2.boxPoints(cv2.minAreaRect(points.astype(np.float32))), float)
        return points

    def _keypoints(self, box: Box, sample: Sample) -> bytes:
        count, dimensions = self.kpt_shape
        table = np.zeros((count, 3))
        given = box.shape.keypoints if box.shape else ()
        table.ravel()[: len(given)] = given
        if dimensions == 2:
            return _numbers(table[:, :2], sample)
        return b" %.6f %.6f %g" * count % tuple((table / (sample.width, sample.height, 1)).ravel().tolist())

    def losses(self, sample: Sample) -> Iterator[Problem]:
        """What the rows cannot hold of the sample's objects."""
        if self.task == "detect" and not any(box.shape for box in sample.boxes):
            return
        counts = Counter(loss for box in sample.boxes if not box.ignore for loss in self._losses(box))
        for (kind, what), count in counts.items():
            yield Problem(kind, f"in YOLO labels for '{self.task}', {what}: {count} of its objects", sample.name)

    def _losses(self, box: Box) -> Iterator[tuple[str, str]]:
        shape = box.shape
        if shape and shape.has_keypoints and self.task != "pose":
            yield "keypoints not written", "there is no place for keypoints"
        if self.task in ("detect", "pose"):
            if _has_own_outline(box):
                yield "outline not written", "there is no place for an outline"
        elif not (shape and _has_outline(box)):
            if self.task == "segment":
                yield "box as outline", "an object without an outline gets its box as one"
        elif self.task == "obb" and not _has_four_corners(box):
            yield "outline not written", "an outline becomes the smallest oriented box around it"
        elif shape.rle or len(shape.polygons) > 1:
            yield "outline as one polygon", "a mask or an outline of several parts is joined into one polygon"
        elif not shape.is_oriented and _differ(shape.bounds(), box):
            yield "box not written", "a box that differs from its outline's bounds is replaced by them"

    def notes(self, setting: str) -> list[str]:
        if self.task == "detect":
            return []
        return [f"The YOLO labels are for the task '{self.task}'; {setting} chooses another."]

    def write_config(self, path: Path, folders: Mapping[str, str], heading: str = "") -> None:
        """No `path` key: Ultralytics would resolve it against the working directory. Without it, it uses the file's."""
        path.write_text(heading + format_yaml({**folders, **self.settings}), "utf-8")


def _numbers(points: Points, sample: Sample) -> bytes:
    values = (points / (sample.width, sample.height)).clip(0, 1).ravel().tolist()
    return b" %.6f" * len(values) % tuple(values)


def _has_outline(box: Box) -> bool:
    return bool(box.shape and (box.shape.polygons or (box.shape.rle and box.shape.area())))


def _has_four_corners(box: Box) -> bool:
    return bool(box.shape and len(box.shape.polygons) == 1 and len(box.shape.polygons[0]) == 8)


def _has_own_outline(box: Box) -> bool:
    """Many converters give each box its own four corners as a segmentation, which says nothing more."""
    if not (box.shape and _has_outline(box)):
        return False
    if box.shape.is_oriented or len(box.shape.polygons) != 1 or len(box.shape.polygons[0]) > 10:
        return True
    points = points_of(box.shape.polygons[0])
    sides = np.abs(points - np.roll(points, 1, axis=0))
    return bool(sides.min(axis=1).max() > 0.01)


def _differ(bounds: tuple[float, ...], box: Box) -> bool:
    tolerance = 2 + 0.05 * max(box.x1 - box.x0, box.y1 - box.y0)
    return any(abs(one - other) > tolerance for one, other in zip(bounds, box.corners, strict=True))


def split_folders(root: Path, present: list[str]) -> dict[str, str]:
    """The folders of a `data.yaml`, which needs `train` and `val` even where the dataset has neither.

    Ultralytics chooses the best epoch on `val`, so that names the test images only if there is nothing to train on.
    """
    (root / "images" / "train").mkdir(parents=True, exist_ok=True)
    test = {"test": "images/test"} if "test" in present else {}
    validated_on = next(split for split in ("val", "train", "test") if split in present)
    return {"train": "images/train", "val": f"images/{validated_on}", **test}
