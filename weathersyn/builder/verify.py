"""Checking a built dataset: every file against the manifest, the labels against the images, the splits for leaks."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path

from msgspec.structs import replace

from weathersyn._utils.caching import path_sha256
from weathersyn._utils.output import files_below
from weathersyn._utils.parallel import map_in_order
from weathersyn._utils.yamlfile import read_yaml
from weathersyn.datasets.built import BuiltDataset, open_dataset
from weathersyn.datasets.discovery.reading import Location
from weathersyn.datasets.duplicates.relations import relate
from weathersyn.datasets.duplicates.scene_records import SCENES_FILE
from weathersyn.datasets.formats.coco import ImageRecord, WrittenAnnotation
from weathersyn.datasets.images import ImageError, read_header
from weathersyn.datasets.manifest import (
    CHECKSUMS,
    MANIFEST,
    RECIPE_FILE,
    ManifestLine,
)
from weathersyn.datasets.model import Problem
from weathersyn.errors import WeathersynError

_TOLERANCE_PX = 0.05


@dataclass(frozen=True)
class Verified:
    images: int
    faults: list[Problem]

    def __bool__(self) -> bool:
        return not self.faults


_Subset = dict[str, ManifestLine]
"""One split's images in one condition."""


def verify(dataset: Location, *, workers: int | None = None, progress: bool = False) -> Verified:
    """Read every file of a built dataset, and list each fault."""
    built, sides = open_dataset(dataset), _Sides()
    faults = list(_check_sums(built))
    subsets, misplaced = _subsets(built, sides)
    faults += [*misplaced, *_unlisted(built, subsets.values())]
    for (split, condition), subset in subsets.items():
        faults += _check_subset(built, split, condition, subset, sides, workers, progress)
    # What a build recorded of its scenes holds only for the images that it wrote.
    is_altered = any(
        f.file in (MANIFEST, SCENES_FILE) or f.file.startswith("images/") for f in faults if f.kind != "unlisted file"
    )
    faults += _leaks(built, from_images=is_altered)
    images = sum(len(subset) for subset in subsets.values())
    return Verified(images, faults if images else [*faults, Problem("manifest", "lists no image", MANIFEST)])


def _subsets(built: BuiltDataset, sides: "_Sides") -> tuple[dict[tuple[str, str], _Subset], list[Problem]]:
    """Sort the manifest's lines by split and condition, and list those that are in the wrong place."""
    subsets: dict[tuple[str, str], _Subset] = {}
    faults = []
    for line in built.lines():
        subset, parts = subsets.setdefault((line.split, line.condition), {}), line.image.split("/")
        if parts[:-1] != ["images", line.split, line.condition] or ".." in parts or line.image in subset:
            faults.append(Problem("manifest", f"is listed twice, or not in the folder of {line.split}", line.image))
            continue
        subset[line.image] = replace(line, parameters=[], contrast=None, depth=None, spots="")  # most of its memory
        faults += sides.add(f"the source image {line.source_sha256[:16]}", line.split, line.image)
    return subsets, faults


def _unlisted(built: BuiltDataset, subsets: Iterable[_Subset]) -> Iterator[Problem]:
    with_voc = built.has_voc
    listed = {name for subset in subsets for line in subset.values() for name in line.files(with_voc)}
    for kind in (folder.name for folder in built.folders if folder.name != "annotations"):
        for name in files_below(built.root, kind):
            if name not in listed and (name.count("/") > 1 or kind != "voc"):
                yield Problem("unlisted file", "is not in the manifest", name)


def _check_subset(
    built: BuiltDataset,
    split: str,
    condition: str,
    subset: _Subset,
    sides: "_Sides",
    workers: int | None,
    progress: bool,
) -> Iterator[Problem]:
    root, name = built.root, f"annotations/{split}_{condition}.json"
    try:
        coco = built.annotations(split, condition)
    except WeathersynError as error:
        yield Problem("annotations", f"cannot be read: {error}", name)
        return
    yield from _check_configs(root, [category.name for category in coco.categories], split, condition)
    for image in sorted(subset.keys() ^ {picture.file_name for picture in coco.images}):
        yield Problem("annotations", f"is in only one of the manifest and {name}", image)
    boxes: dict[int, list[WrittenAnnotation]] = {picture.id: [] for picture in coco.images}
    for annotation in coco.annotations:
        boxes.setdefault(annotation.image_id, []).append(annotation)
    pictures = [picture for picture in coco.images if picture.file_name in subset]
    check = partial(_check_image, root, built.has_voc, _has_boxes_first(root), subset, boxes)
    results = map_in_order(check, pictures, workers=workers, progress=f"{split} {condition}" if progress else None)
    for picture, own in zip(pictures, results, strict=True):
        yield from own
        if picture.group:
            yield from sides.add(f"the sequence {picture.group}", split, picture.file_name)


def _leaks(built: BuiltDataset, from_images: bool) -> Iterator[Problem]:
    records = built.scenes(from_images)
    relations = relate(records)
    for image, other in relations.leaks([record.split for record in records]).items():
        one, kept = records[image], records[other]
        if one.sha256 != kept.sha256:  # which the manifest has shown already
            message = f"is in {one.split}, but {relations.how(image, other)} {kept.name} in {kept.split}"
            yield Problem("leak", message, one.name)


def _has_boxes_first(root: Path) -> bool:
    """Whether its YOLO rows begin with a box. Those for segmentation and oriented boxes hold only corners."""
    try:
        return read_yaml(root / "data.yaml").get("task") not in ("segment", "obb")
    except (WeathersynError, OSError, AttributeError):  # which is reported as a fault of the configuration
        return True


class _Sides:
    """The split in which each thing was first seen."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[str, str]] = {}

    def add(self, thing: str, split: str, image: str) -> list[Problem]:
        first_split, first_image = self._first.setdefault(thing, (split, image))
        if split == first_split:
            return []
        return [Problem("leak", f"is in {split}, but shares {thing} with {first_image} in {first_split}", image)]


def _check_sums(built: BuiltDataset) -> Iterator[Problem]:
    root, needed = built.root, [RECIPE_FILE, "data.yaml"]
    if first := next(built.lines(), None):
        needed.append(f"annotations/{first.split}.json")
        if first.key:  # a dataset of weathersyn 0.1.0 has neither keys nor checksums
            needed.append(CHECKSUMS)
    for name, digest in (dict.fromkeys(needed, "") | built.checksums).items():
        if not (root / name).is_file():
            yield Problem("missing file", "is missing", name)
        elif digest and path_sha256(root / name) != digest:
            yield Problem("changed file", f"has another hash than {CHECKSUMS} gives", name)


def _check_configs(root: Path, classes: list[str], split: str, condition: str) -> Iterator[Problem]:
    configs = {"data.yaml": f"images/{split}"}
    if split == "test":
        configs[f"data_{condition}.yaml"] = f"images/test/{condition}"
    for name, folder in configs.items():
        try:
            config = read_yaml(root / name)
        except (WeathersynError, OSError):
            config = None
        if (
            not isinstance(config, dict)
            or config.get("names") != dict(enumerate(classes))
            or config.get(split) != folder
        ):
            yield Problem("configuration", f"does not give the dataset's classes, and {folder} for {split}", name)


def _check_image(
    root: Path,
    with_voc: bool,
    has_boxes_first: bool,
    subset: _Subset,
    boxes: dict[int, list[WrittenAnnotation]],
    picture: ImageRecord,
) -> list[Problem]:
    line, faults = subset[picture.file_name], []
    names = line.files(with_voc)
    try:
        data, *labels = ((root / name).read_bytes() for name in names)
    except OSError as error:
        return [Problem("missing file", str(error.strerror), os.path.relpath(error.filename, root))]
    if sha256(data).hexdigest() != line.sha256:
        faults.append(Problem("changed file", "has another hash than the manifest gives", line.image))
    if line.labels_sha256 not in ("", sha256(b"".join(labels)).hexdigest()):
        faults.append(Problem("changed file", "has another hash than the manifest gives", " or ".join(names[1:])))
    try:
        if read_header(f"{root}/{line.image}")[:2] != (picture.width, picture.height):
            faults.append(Problem("labels", f"is not {picture.width}x{picture.height}, as its labels say", line.image))
    except ImageError as error:
        return [*faults, Problem("unreadable image", str(error), line.image)]
    if wrong := _check_rows(labels[0], has_boxes_first, picture, boxes[picture.id]):
        faults.append(Problem("labels", wrong, names[1]))
    return faults


def _check_rows(text: bytes, has_boxes_first: bool, picture: ImageRecord, boxes: list[WrittenAnnotation]) -> str | None:
    try:
        rows = [tuple(map(float, row.split())) for row in text.splitlines()]
    except ValueError:
        return "holds something other than numbers"
    objects = [box for box in boxes if not box.iscrowd]
    if len(rows) != len(objects) or any(len(row) < 5 for row in rows):
        return f"does not have the {len(objects)} boxes of the COCO annotations"
    for (label, *values), box in zip(rows, objects, strict=True):
        left, top, across, down = box.bbox
        if min(left, top, picture.width - left - across, picture.height - top - down) < -_TOLERANCE_PX:
            return "has a box outside the image"
        if label != box.category_id - 1:
            return "has another box than the COCO annotations"
        if has_boxes_first:
            x, y, width, height = (
                value * side for value, side in zip(values, (picture.width, picture.height) * 2, strict=False)
            )
            given = x - width / 2, y - height / 2, width, height
            if not all(abs(a - b) <= _TOLERANCE_PX for a, b in zip(given, box.bbox, strict=True)):
                return "has another box than the COCO annotations"
        elif len(values) % 2 or not all(0 <= value <= 1 for value in values):
            return "has an outline that is not made of points in the image"
    return None
