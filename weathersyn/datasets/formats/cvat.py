"""CVAT's own XML: one file for a task, with either images or a video's tracks."""

import re
from collections.abc import Iterator
from functools import partial
from xml.etree.ElementTree import Element

import numpy as np

from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.formats.parsing import (
    ellipse,
    is_set,
    keypoints_by_name,
    number,
    parse_xml,
    placed_mask,
    whole,
)
from weathersyn.datasets.images import MAX_PIXELS
from weathersyn.datasets.model import Attributes, Box, Problem
from weathersyn.datasets.paths import split_named_in, stem_of
from weathersyn.datasets.shapes import Corners, Shape, bounds, oriented_box, outlined

_WITHOUT_AREA = ("polyline", "points", "cuboid")
_FRAME = re.compile(r"frame_([0-9]{6}|[1-9][0-9]{6,})", re.I)


def read(labels: Labels) -> Iterator[Entry]:
    frames = filter(None, map(_FRAME.fullmatch, map(stem_of, labels.images.names)))
    return labels.each_set(partial(_parse, labels, sorted({int(frame[1]) for frame in frames})))


def _parse(labels: Labels, on_disk: list[int], data: bytes, file: str) -> Iterator[Entry]:
    root = parse_xml(data)
    declared = [label for label in root.iterfind("meta//labels/label") if label.findtext("type") != "tag"]
    declared = [label for label in declared if not label.findtext("parent")]  # the others name keypoints
    labels.classes += (label.findtext("name", "").strip() for label in declared)
    tasks = [*root.iterfind("meta//task"), *root.iterfind("meta/job")]
    videos = {task.findtext("id"): _video(task, file) for task in tasks if task.findtext("mode") == "interpolation"}
    for image in root.iterfind("image"):
        size = whole(image.get("width")), whole(image.get("height"))
        entry = Entry(image.get("name", ""), file, [], *size, split=split_named_in(image.get("subset", "")))
        if video := videos.get(tasks[0].findtext("id") if len(tasks) == 1 else image.get("task_id")):
            _place_in_video(entry, video, whole(image.get("id")), labels)
        for shape in image:
            if shape.tag == "tag":
                entry.attributes.setdefault("tags", []).append(shape.get("label"))
                entry.attributes.update(_attributes(shape))
            else:
                _add_shape(entry, shape, shape.get("label", ""), labels)
        yield entry
    if root.find("track") is not None:
        yield from _frames(root, tasks, on_disk, file, labels)


def _video(task: Element, file: str) -> str:
    return f"{file}:{task.findtext('name') or task.findtext('id', '')}"


def _place_in_video(entry: Entry, video: str, index: int, labels: Labels) -> None:
    entry.group = entry.attributes["sequence"] = video
    entry.skipped = labels.between_steps(index + 1)


def _frames(root: Element, tasks: list[Element], on_disk: list[int], file: str, labels: Labels) -> Iterator[Entry]:
    if len(tasks) > 1:
        raise LabelError("holds several videos, whose frame numbers clash; export each task, or 'CVAT for images'")
    size = whole(root.findtext("meta//original_size/width")), whole(root.findtext("meta//original_size/height"))
    video = _video(tasks[0], file) if tasks else file
    frames: dict[int, Entry] = {}

    def frame(index: int) -> Entry:
        if index not in frames:
            frames[index] = Entry(f"frame_{index:06d}", file, [], *size)
            _place_in_video(frames[index], video, index, labels)
        return frames[index]

    first, last = whole(root.findtext("meta//start_frame")), whole(root.findtext("meta//stop_frame"))
    for index in on_disk:
        if first <= index <= last:  # a frame that no track crosses is background
            frame(index)
    for track in root.iterfind("track"):
        for shape in track:
            if not is_set(shape.get("outside")):
                _add_shape(frame(whole(shape.get("frame"))), shape, track.get("label", ""), labels)
    return iter(frames.values())


def _add_shape(entry: Entry, shape: Element, label: str, labels: Labels) -> None:
    if shape.tag in _WITHOUT_AREA:
        message = f"a '{label}' {shape.tag} in {entry.image} is not a box; left out"
        labels.problems.append(Problem("not a box", message, entry.file, boxes=1))
        return
    attributes = _attributes(shape) | ({"occluded": True} if is_set(shape.get("occluded")) else {})
    ignore = any(is_set(attributes.get(flag)) for flag in ("iscrowd", "is_crowd", "ignore"))
    try:
        corners, outline = (
            _skeleton(shape, label.strip(), labels) if shape.tag == "skeleton" else _geometry(shape, entry)
        )
        entry.boxes.append(Box(label.strip(), *corners, ignore, attributes or None, None, outline))
    except LabelError as fault:
        entry.fault = fault.with_traceback(None)


def _attributes(shape: Element) -> Attributes:
    texts = ((child.get("name", ""), (child.text or "").strip()) for child in shape.iterfind("attribute"))
    return {name: {"true": True, "false": False}.get(text.lower(), text) for name, text in texts}


def _skeleton(shape: Element, label: str, labels: Labels) -> tuple[Corners, Shape | None]:
    """It has no box of its own, so it gets the one around its points, as in CVAT's other exports."""
    points = {}
    for point in shape.iterfind("points"):
        x, _, y = point.get("points", "").partition(",")
        visibility = 0 if is_set(point.get("outside")) else 1 if is_set(point.get("occluded")) else 2
        points[point.get("label", "")] = (
            (number(x, "a point"), number(y, "a point"), visibility) if visibility else (0, 0, 0)
        )
    xs, ys, _ = zip(*[point for point in points.values() if point[2]] or [(0, 0, 0)], strict=True)
    return bounds(xs, ys), Shape(keypoints=keypoints_by_name(points, label, labels.metadata))


def _geometry(shape: Element, entry: Entry) -> tuple[Corners, Shape | None]:
    def numbers(*names: str) -> list[float]:
        return [number(shape.get(name), f"'{name}' of a <{shape.tag}>") for name in names]

    if shape.tag == "polygon":
        values = [number(text, "a polygon's point") for text in shape.get("points", "").replace(";", ",").split(",")]
        if len(values) < 4 or len(values) % 2:
            raise LabelError("expected a polygon of several points")
        return bounds(values[::2], values[1::2]), outlined(values) if len(values) > 4 else None
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        runs = [whole(text) for text in shape.get("rle", "").split(",")]  # row by row, from the background on
        if min(*runs, whole(width) - 1) < 0 or not 0 < sum(runs) == whole(width) * whole(height) <= MAX_PIXELS:
            raise LabelError("expected a mask whose runs fill its width and height")
        patch = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(whole(height), -1)
        return (left, top, left + width, top + height), placed_mask(patch, whole(left), whole(top), entry)
    degrees = number(shape.get("rotation", "0"), "'rotation'") % 360
    if shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        return ellipse((x, y), across, down, degrees)
    x0, y0, x1, y1 = numbers("xtl", "ytl", "xbr", "ybr")
    if not degrees:
        return (x0, y0, x1, y1), None
    turned = oriented_box((x0, y0, x1, y1), degrees)
    return turned.bounds(), turned


FORMAT = Format("cvat", {".xml": rb"<annotations[\s>]"}, read)
