"""Hugging Face's image folders: a `metadata.jsonl` beside the images, with a line for each."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from weathersyn._utils.yamlfile import MAX_BYTES, parse_yaml
from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.formats.coco import box_from
from weathersyn.datasets.formats.parsing import json_lines
from weathersyn.datasets.images import ImageError, read_header
from weathersyn.datasets.model import Box, Problem
from weathersyn.datasets.paths import folder_of
from weathersyn.errors import WeathersynError

_BOX_KEYS = "bbox", "bboxes", "boxes"
_CLASS_KEYS = "category", "categories", "category_id", "label", "labels", "class"
_OUR_KEYS = "file_name", "objects", "width", "height", "image_id"


def read(labels: Labels) -> Iterator[Entry]:
    names = _names_in_card(labels)
    entries = list(labels.each_set(partial(_parse, labels, names)))
    used = {box.label for entry in entries for box in entry.boxes}
    if not names and used and all(label.isdecimal() and len(label) < 5 for label in used):
        names = {str(id): str(id) for id in range(max(map(int, used)) + 1)}
        labels.problems.append(Problem("no class names", "no README.md names the classes, so ids serve as names", "."))
    labels.classes += names.values()
    _refuse_corners(labels, entries)
    return iter(entries)


def _names_in_card(labels: Labels) -> dict[str, str]:
    """The dataset card's front matter has them in the `class_label` of the objects' category."""

    def search(node: Any, path: tuple[Any, ...] = ()) -> Iterator[Any]:
        if isinstance(node, dict):
            path = (*path, node["name"]) if "name" in node else path
            is_ours = path and path[-1] in _CLASS_KEYS and "objects" in path
            if is_ours and isinstance(node.get("class_label"), dict):
                yield node["class_label"].get("names")
        for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            yield from search(child, path)

    text = ""
    if "README.md" in labels.all_files:
        with suppress(LabelError):
            text = labels.read("README.md")[:MAX_BYTES].decode("utf-8-sig", "replace")
    front = text.split("---", 2)[1] if text.startswith("---") else ""
    names = next(search(parse_yaml(front, str(labels.root / "README.md"))), None)
    pairs = names.items() if isinstance(names, dict) else enumerate(names if isinstance(names, list) else ())
    return {str(id): str(name) for id, name in pairs}


def _parse(labels: Labels, names: dict[str, str], data: bytes, file: str) -> Iterator[Entry]:
    for line, record in json_lines(data, dict[str, Any]):
        objects = record.get("objects") or []
        if "objects" not in record or not isinstance(record.get("file_name"), str):
            raise LabelError("expected 'file_name' and 'objects'", line)
        attributes = {key: value for key, value in record.items() if key not in _OUR_KEYS}
        entry = Entry(record["file_name"], file, [], attributes=attributes)
        try:
            if isinstance(objects, dict):  # a list for each key
                columns = {key: values for key, values in objects.items() if isinstance(values, list) and values}
                objects = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
            items = msgspec.convert(objects, list[dict[str, Any]])
            entry.boxes += (_box(item, names, entry, labels, line) for item in items)
        except (ValueError, LabelError):
            raise LabelError(
                "expected a 'bbox' of [x, y, width, height] and a 'category' for each object", line
            ) from None
        yield entry


def _box(item: dict[str, Any], names: dict[str, str], entry: Entry, labels: Labels, line: int) -> Box:
    [bbox], category = ([item[key] for key in keys if key in item][:1] for keys in (_BOX_KEYS, _CLASS_KEYS))
    [label] = map(str, msgspec.convert(category, list[int | str]))
    box = box_from(item | {"bbox": bbox}, names.get(label, label), entry, labels.problems)
    box.line = line
    return box


def _refuse_corners(labels: Labels, entries: list[Entry]) -> None:
    """The format does not say what the four numbers are. Most datasets follow COCO, and some give corners."""
    if not all(box.x1 > 2 * box.x0 and box.y1 > 2 * box.y0 for entry in entries for box in entry.boxes):
        return
    for entry in entries:
        with suppress(ImageError):
            size = read_header(f"{labels.image_root}/{folder_of(entry.file)}/{entry.image}")
            for box in entry.boxes:
                overhang = max(box.x1 / size.width, box.y1 / size.height)
                if overhang > 1.05 and box.x1 - box.x0 <= size.width and box.y1 - box.y0 <= size.height:
                    raise WeathersynError(
                        f"{labels.root / entry.file}:{box.line}: expected each bbox as [x, y, width, height], "
                        "but the boxes look like corners"
                    )


FORMAT = Format(
    "huggingface", {".jsonl": rb'(?s)\A(?=.*"file_name"\s*:)(?=.*"objects"\s*:)'}, read, originals=(".jsonl",)
)
