"""What the columns of YOLO rows with more than five mean. A dataset's rows together tell, where one alone cannot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from weathersyn.datasets.formats.base import Entry, LabelError
from weathersyn.datasets.model import Box
from weathersyn.datasets.shapes import Shape, bounds, outlined

_MOST_EXTRAS = 2
_JUDGED_ROWS = 500


class LongRow(NamedTuple):
    entry: Entry
    box: Box
    """Still without corners."""
    values: Sequence[float]
    """After the class."""


@dataclass(frozen=True)
class Columns:
    """After the class come a box, a box and `keypoints`, or a polygon. Further columns are a confidence or an id."""

    is_polygon: bool = False
    is_oriented: bool = False
    keypoints: int = 0
    dimensions: int = 3
    extras: int = 0
    """After a polygon, whose own length does not tell."""
    id_comes_first: bool = False
    """As in the labels of the JDE and FairMOT trackers."""

    def fill(self, box: Box, values: Sequence[float]) -> None:
        if self.id_comes_first:
            values = [*values[1:], values[0]]
        end = len(values) - self.extras if self.is_polygon else 4 + self.keypoints * self.dimensions
        if self.is_polygon and end >= 6 and end % 2 == 0:
            box.shape = outlined(values[:end], self.is_oriented and end == 8)
            box.x0, box.y0, box.x1, box.y1 = bounds(values[:end:2], values[1:end:2])
        elif not self.is_polygon and end <= len(values) <= end + _MOST_EXTRAS:
            x, y, width, height = values[:4]
            box.x0, box.y0, box.x1, box.y1 = x - width / 2, y - height / 2, x + width / 2, y + height / 2
            box.shape = Shape(keypoints=self._keypoints(values[4:end])) if self.keypoints else None
        else:
            expected = "a polygon" if self.is_polygon else f"a box and {self.keypoints} keypoints"
            raise LabelError(f"expected 'class cx cy w h' or {expected}, got {len(values) + 1} columns", box.line)
        extras = [value for value in values[end:] if np.isfinite(value)]
        ids, scores = ([value for value in extras if (value % 1 == 0) == is_id] for is_id in (True, False))
        if extras:
            box.attributes = ({"score": scores[-1]} if scores else {}) | ({"track_id": int(ids[-1])} if ids else {})

    def _keypoints(self, values: Sequence[float]) -> tuple[float, ...]:
        if self.dimensions == 3:
            return tuple(values)
        points = zip(values[::2], values[1::2], strict=True)
        return tuple(v for x, y in points for v in ((x, y, 2) if min(x, y) >= 0 and (x or y) else (0, 0, 0)))


def infer_columns(rows: list[LongRow], task: str | None) -> Columns:
    """`task` is what the configuration says, if anything. Raises a `LabelError` where the rows do not decide."""
    lengths = {len(row.values) for row in rows}
    judged = [row.values for row in rows[:: 1 + len(rows) // _JUDGED_ROWS]]

    def fraction(test: Callable[[Sequence[float]], bool]) -> float:
        return sum(map(test, judged)) / len(judged)

    def is_id(column: int) -> bool:
        return fraction(lambda values: values[column] % 1 == 0) == 1

    if lengths == {5} and is_id(0) and not is_id(4):
        return Columns(id_comes_first=True)
    are_boxes = fraction(_is_box) >= 0.7
    if task == "detect" and max(lengths) <= 4 + _MOST_EXTRAS:
        return Columns()
    if max(lengths) == 5:
        if are_boxes:
            return Columns()
        raise LabelError("the rows have six columns, but do not start with 'class cx cy w h'")
    if task not in ("segment", "obb"):
        has_ids = max(lengths) == 6 and (is_id(4) or (5 not in lengths and is_id(5)))
        if max(lengths) == 6 and (5 in lengths or (has_ids and (are_boxes or fraction(lambda v: max(v[4:]) > 1)))):
            return Columns()
        layouts = _poses(judged, lengths)
        if layouts and _has_flags(judged, layouts[0]) and any(2 in values[6::3] for values in judged):
            return layouts[0]  # no corner of a polygon lies at 2
        poses = {pose: fraction(partial(_is_pose, pose=pose)) for pose in layouts} if are_boxes else {}
        best = max(poses.values(), default=0)
        if (best >= 0.5 and max(lengths) > 6) or (poses and task == "pose"):
            return next(pose for pose, fit in poses.items() if fit >= 0.9 * best)
        if best > 0.25 or (poses and fraction(_may_be_close_keypoints) >= 0.8):
            raise LabelError(
                "the rows could be polygons, or boxes with further columns. Say which in data.yaml, with "
                "'task: segment', 'task: detect' or, for keypoints, 'kpt_shape'"
            )
    extras = 0
    if all(length % 2 for length in lengths):
        extras = 1
    elif is_id(-1) and fraction(lambda values: values[-1] > 2):
        extras = 2
    is_oriented = task == "obb" or (task is None and lengths == {8 + extras})
    return Columns(is_polygon=True, is_oriented=is_oriented, extras=extras)


def _poses(rows: list[Sequence[float]], lengths: set[int]) -> list[Columns]:
    """The layouts of keypoints that rows of this length could have, the likeliest first."""
    if len(lengths) > 1:
        return []
    spare = min(lengths) - 4
    layouts = [(dimensions, extras) for extras in range(_MOST_EXTRAS + 1) for dimensions in (3, 2)]
    poses = [
        Columns(keypoints=(spare - extras) // dimensions, dimensions=dimensions)
        for dimensions, extras in layouts
        if spare > extras and (spare - extras) % dimensions == 0 and (not extras or spare > 6)
    ]
    return sorted(poses, key=lambda pose: (not _has_flags(rows, pose), pose.dimensions))


def _has_flags(rows: list[Sequence[float]], pose: Columns) -> bool:
    """Whether every keypoint has a visibility."""
    end = 4 + 3 * pose.keypoints
    return pose.dimensions == 3 and all(value in (0, 1, 2) for values in rows for value in values[6:end:3])


def _may_be_close_keypoints(values: Sequence[float]) -> bool:
    """Whether the points lie together in the box, as eyes do, and far from the two corners that the box would be."""
    points = np.array(values[: len(values) // 2 * 2]).reshape(-1, 2)
    is_inside = (np.abs(points[2:] - points[0]) <= points[1] / 2).all()
    return bool(is_inside and np.ptp(points[2:], axis=0).max() < 0.5 * np.ptp(points[:2], axis=0).max())


def _is_box(values: Sequence[float]) -> bool:
    x, y, width, height = values[:4]
    return min(width, height) > 0 and max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) <= 0.52


def _is_pose(values: Sequence[float], pose: Columns) -> bool:
    """Whether the points spread over the box. A small polygon's lie inside its first four numbers too, but together."""
    table = np.array(values[4 : 4 + pose.keypoints * pose.dimensions]).reshape(-1, pose.dimensions)
    if not (_is_box(values) and np.isfinite(table).all() and np.abs(table).max() <= 2):
        return False
    points = table[(table[:, :2] > 0).any(axis=1) & (table[:, -1] > 0), :2]
    if not len(points):
        return True
    in_box = (points - values[:2]) / np.maximum(values[2:4], 1e-6)
    if (np.abs(in_box).max(axis=1) <= 0.6).mean() < 0.8:
        return False
    if pose.dimensions == 3 and np.isin(table[:, 2], (0, 1, 2)).all():
        return True
    return len(points) == 1 or (np.ptp(in_box, axis=0).max() >= 0.3 and not _is_outline(values))


def _is_outline(values: Sequence[float]) -> bool:
    """Whether the row, taken as a polygon, is convex or goes once around in short steps, as a drawn outline does."""
    ring = np.array(values[: len(values) // 2 * 2]).reshape(-1, 2)
    sides = np.roll(ring, -1, axis=0) - ring
    following = np.roll(sides, -1, axis=0)
    turns = sides[:, 0] * following[:, 1] - sides[:, 1] * following[:, 0]
    lengths = np.hypot(*sides.T)
    is_smooth = len(ring) >= 12 and lengths[:2].max() <= 2 * np.median(lengths)
    return bool(is_smooth or (turns >= 0).all() or (turns <= 0).all())
