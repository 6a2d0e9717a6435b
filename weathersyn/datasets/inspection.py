"""What a dataset holds, and what is wrong with it."""

from collections import Counter
from itertools import zip_longest

import numpy as np
from msgspec import Struct

from weathersyn._utils import notebook
from weathersyn.datasets.boxes import drop_repeats
from weathersyn.datasets.discovery.reading import Location, read_dataset
from weathersyn.datasets.duplicates.fingerprints import survey
from weathersyn.datasets.duplicates.relations import components, relate
from weathersyn.datasets.duplicates.scene_records import record_of
from weathersyn.datasets.model import SPLITS, Dataset, Problem
from weathersyn.datasets.problems import by_kind

_FOUND_BUT_UNUSABLE = ("unreadable image", "bad labels", "wrong size")
_COCO_SIZES = {"small": 0, "medium": 32**2, "large": 96**2}
_LISTED_VALUES = 12


class Inspection(Struct):
    format: str
    images: int
    """Found on disk or, where none is, listed by the labels."""
    usable_images: int
    boxes: int
    ignored: int
    classes: dict[str, int]
    """`boxes` and `classes` leave out ignore regions."""
    splits: dict[str, int]
    box_sizes: dict[str, int]
    """COCO's bands: small is under 32x32 pixels, and large from 96x96."""
    box_heights: dict[str, float]
    attributes: dict[str, dict[str, int]]
    """For each attribute of the images, its commonest values."""
    problems: list[Problem]
    shapes: dict[str, int]
    """The labels other than boxes, by kind."""
    recordings: list[tuple[str, str, int]]
    """The first and last image and the length of each run of video frames that names and content show."""

    def _repr_html_(self) -> str:
        summary = (
            f"{self.images:,} images in {self.format}, with {self.boxes:,} boxes and {self.ignored:,} ignore regions."
        )
        found = (f"{kind.kind}: {kind.cases:,}, such as {kind.example}" for kind in by_kind(self.problems))
        return notebook.table(["Class", "Boxes"], self.classes.items()) + notebook.paragraphs(summary, *found)


def inspect(
    dataset: Location | Dataset,
    *,
    format: str | None = None,
    images: Location | None = None,
    frame_step: int = 1,
    quick: bool = False,
    workers: int | None = None,
    progress: bool = False,
) -> Inspection:
    """Count and check a dataset. `quick` reads only image headers, and so misses duplicates and truncated files."""
    data = read_dataset(dataset, format=format, images=images, frame_step=frame_step)
    found = len(data.samples) + sum(p.images for p in data.problems if p.kind in _FOUND_BUT_UNUSABLE)
    labels = Counter(None if box.ignore else box.label for sample in data.samples for box in sample.boxes)
    sides = [
        (b.x1 - b.x0, b.y1 - b.y0) for sample in data.samples if sample.width for b in sample.boxes if not b.ignore
    ]
    widths, heights = np.array(sides).reshape(-1, 2).T
    bands = np.histogram(widths * heights, [*_COCO_SIZES.values(), np.inf])[0].tolist()
    percentiles = np.percentile(heights, [0, 5, 50, 95, 100]).round(1).tolist() if sides else []
    splits = Counter(sample.split for sample in data.samples)
    attributes = _attribute_values(data)
    drop_repeats(data)
    shapes = _shape_counts(data)
    recordings = _report_related(data, not quick and data.samples[0].path is not None, workers, progress)
    return Inspection(
        format=data.format,
        images=found,
        usable_images=len(data.samples),
        boxes=labels.total() - labels[None],
        ignored=labels[None],
        classes={name: labels[name] for name in data.classes},
        splits={split or "none": splits[split] for split in (*SPLITS, None) if splits[split]},
        box_sizes=dict(zip(_COCO_SIZES, bands, strict=True)),
        box_heights=dict(zip(("min", "p5", "median", "p95", "max"), percentiles, strict=False)),
        attributes=attributes,
        problems=data.problems,
        shapes=shapes,
        recordings=recordings,
    )


def _attribute_values(data: Dataset) -> dict[str, dict[str, int]]:
    values: dict[str, Counter[str]] = {}
    for sample in data.samples:
        for key, value in sample.attributes.items():
            values.setdefault(key, Counter()).update(map(str, value if isinstance(value, list) else [value]))
    return {key: dict(counts.most_common(_LISTED_VALUES)) for key, counts in values.items()}


def _shape_counts(data: Dataset) -> dict[str, int]:
    shapes = [box.shape for sample in data.samples for box in sample.boxes if box.shape]
    counts = {
        "polygons": sum(bool(shape.polygons) and not shape.is_oriented for shape in shapes),
        "oriented boxes": sum(shape.is_oriented for shape in shapes),
        "RLE masks": sum(shape.rle is not None for shape in shapes),
        "keypoint sets": sum(shape.has_keypoints for shape in shapes),
        "mask images": sum(len(sample.masks or ()) for sample in data.samples),
    }
    return {name: count for name, count in counts.items() if count}


def _report_related(data: Dataset, decode: bool, workers: int | None, progress: bool) -> list[tuple[str, str, int]]:
    """Adds the duplicates and the leaks to the dataset's problems, and returns the recordings."""
    readable, fingerprints = survey(data, workers, progress) if decode else (data, [])
    data.samples, data.problems = readable.samples, readable.problems
    samples = data.samples
    relations = relate([record_of(*pair) for pair in zip_longest(samples, fingerprints)])
    leaks = relations.leaks([sample.split for sample in samples])
    alike = {frozenset(pair) for pair in relations.copies} if leaks else set()
    for image, other in leaks.items():
        one, kept, how = samples[image], samples[other], relations.how(image, other)
        if {image, other} in alike and fingerprints[image].sha256 != fingerprints[other].sha256:
            how = "is a near-duplicate of"
        message = f"is in {one.split} and {how} {kept.name} in {kept.split}"
        data.problems.append(Problem("leak", message, one.name))
    frames = {image for recording in relations.recordings for image in recording.frames}
    for copies in components(len(samples), relations.copies):
        keeper = max(copies, key=lambda image: (None, *SPLITS).index(samples[image].split))
        for image in copies:
            if image != keeper and image not in leaks:
                kind = "duplicate" if fingerprints[image].sha256 == fingerprints[keeper].sha256 else "near-duplicate"
                if kind == "duplicate" or len(copies) == 2 or not {image, keeper} <= frames:
                    data.problems.append(Problem(kind, f"is a {kind} of {samples[keeper].name}", samples[image].name))
    return [
        (samples[one.frames[0]].name, samples[one.frames[-1]].name, len(one.frames)) for one in relations.recordings
    ]
