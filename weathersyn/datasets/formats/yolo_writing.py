"""Writing YOLO labels. A dataset's rows are all of one task: boxes, polygons, keypoints or oriented boxes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from weathersyn.datasets.model import Box, Dataset, Problem, Sample
from weathersyn.datasets.shapes import Points, one_polygon, points_of
from weathersyn.errors import WeathersynError, unknown
from weathersyn.yamlfile import format_yaml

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
        return [f"The YOLO labels are for the task '{self.task}'; {setting} chooses another."] * (self.task != "detect")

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
