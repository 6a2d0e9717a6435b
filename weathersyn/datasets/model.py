"""The one in-memory form of a dataset."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from weathersyn._utils import notebook
from weathersyn.datasets.shapes import Shape

Split = Literal["train", "val", "test"]

SPLITS: tuple[Split, ...] = ("train", "val", "test")
"""In rising order of protection: where related images lie in two splits, the later one keeps them."""


ANY_CLASS = "<any class>"
"""The label of an ignore region that holds for every class."""

MODEL_LABELLED = "model_labelled"
"""The key in a dataset's `info` of the sentence that says which model made its labels."""
MODEL_LABELLED_FILE = "MODEL_LABELLED.md"
"""Holds that sentence, since most formats have no place for it."""

Attributes = dict[str, Any]


class Box(Struct, gc=False):
    """Corners in pixels of the upright image. A detection on an `ignore` box counts neither way."""

    label: str
    x0: float
    y0: float
    x1: float
    y1: float
    ignore: bool = False
    attributes: Attributes | None = None
    line: int | None = None
    shape: Shape | None = None
    area: float | None = None
    """As a COCO file states it, where that is not the box's own."""

    @property
    def corners(self) -> tuple[float, float, float, float]:
        return self.x0, self.y0, self.x1, self.y1

    @property
    def key(self) -> tuple[str, float, float, float, float, bool]:
        """Equal for boxes that say the same thing."""
        return self.label, self.x0, self.y0, self.x1, self.y1, self.ignore


class Mask(Struct, gc=False):
    """An image file that labels each pixel of a photo."""

    path: str
    orientation: int
    """EXIF's code for how it must be turned."""
    size: tuple[int, int]
    """Once it is upright."""


class BenchmarkBox(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    role: Literal["pedestrian", "person", "region"]
    """A detection counts neither way if it matches another `person`, or lies in a `region`."""
    visible: float = 1
    truncation: float = 0


class BenchmarkLabels(Struct, frozen=True, gc=False):
    """An image's labels as its benchmark's own script takes them: not clipped, and not changed by any recipe."""

    name: Literal["caltech", "citypersons", "ecp", "voc"]
    pedestrians: str = ""
    """The dataset's class that holds them."""
    boxes: tuple[BenchmarkBox, ...] = ()
    size: tuple[int, int] = (0, 0)
    """Of the image that the boxes lie on."""


class Sample(Struct, gc=False):
    """One image and its labels."""

    name: str
    """The image's identity: its path below the source's root, with forward slashes."""
    path: str | None
    """None where the labels came without images."""
    width: int
    height: int
    """Of the upright image. Zero where neither an image nor the labels tell."""
    boxes: list[Box]
    split: Split | None = None
    group: str | None = None
    """Shared by related frames, such as those of one video, which must share a split."""
    attributes: Attributes = field(default_factory=dict)
    plain: bool = True
    """Whether every tool shows the file as we do: an upright 8-bit RGB or grey JPEG or PNG."""
    label_file: str = ""
    orientation: int = 1
    """EXIF's code for how the stored pixels must be turned."""
    masks: dict[str, Mask] | None = None
    """By layer, such as the class mask and the instance mask."""
    credits: Attributes | None = None
    """COCO's `license` id and addresses of the image."""
    first_name: str | None = None
    """Its name before a conversion changed it."""
    benchmark: BenchmarkLabels | None = None
    coco_id: int | str | None = None
    """Its id in the COCO file that it was read from."""

    def has_shape_of(self, width: int, height: int) -> bool:
        """Whether a picture of this size has the same proportions, to within the rounding of a pixel."""
        return abs(width * self.height - height * self.width) <= max(self.width, self.height, width, height)


class Skeleton(Struct, frozen=True):
    """The keypoints of a class."""

    names: tuple[str, ...]
    edges: tuple[tuple[int, ...], ...] = ()
    """Counted from 1, as in COCO."""
    mirrored: tuple[int, ...] = ()
    """For each keypoint, the one that it becomes in a mirror image: YOLO's `flip_idx`."""
    has_visibility: bool = True


class Metadata(Struct):
    """What label files say about a dataset as a whole."""

    skeletons: dict[str, Skeleton] = field(default_factory=dict)
    supercategories: dict[str, str] = field(default_factory=dict)
    """Both by class."""
    info: Attributes = field(default_factory=dict)
    licenses: list[Attributes] = field(default_factory=list)
    label_mapping: dict[Any, Any] | None = None
    """Ultralytics' map from the values in a mask image to class ids."""
    coco_categories: dict[str, dict[int, str]] = field(default_factory=dict)
    """For each COCO file, the names of its category ids."""

    def add_credits(self, info: Attributes, licenses: list[Attributes]) -> dict[str, Any]:
        """Take in another file's. Returns the new id of each licence whose id was taken, by the old one as text."""
        if info and not self.info:
            self.info = dict(info)
        elif info and not info.items() <= self.info.items():
            others = known if isinstance(known := self.info.get("other_sources"), list) else []
            self.info["other_sources"] = others if info in others else [*others, info]
        new_ids = {}
        for one in licenses:
            if one not in self.licenses:
                ids = [known.get("id") for known in self.licenses]
                if one.get("id") in ids:
                    new_ids[str(one.get("id"))] = 1 + max((id for id in ids if isinstance(id, int)), default=0)
                    one = {**one, "id": new_ids[str(one.get("id"))]}
                self.licenses.append(one)
        return new_ids

    def rename_classes(self, new_names: dict[str, str]) -> None:
        """Where classes merge, the longest skeleton holds the keypoints of all."""
        self.supercategories = {new_names[old]: one for old, one in self.supercategories.items() if old in new_names}
        by_length = sorted(self.skeletons.items(), key=lambda item: len(item[1].names))
        self.skeletons = {new_names[name]: skeleton for name, skeleton in by_length if name in new_names}


class Problem(Struct, omit_defaults=True, gc=False):
    """Something that was repaired or left out. `images` and `boxes` count what was left out."""

    kind: str
    message: str
    file: str
    line: int | None = None
    images: int = 0
    boxes: int = 0
    split: Split | None = None
    sha256: str | None = None
    """Of an image that a build had placed before it left it out, so that a later build does not place it anew."""

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.message}"


class Dataset(Struct):
    format: str
    classes: list[str]
    samples: list[Sample]
    problems: list[Problem] = field(default_factory=list)
    locations: list[Path] = field(default_factory=list)
    """The files and folders that it was read from."""
    unpacked: list[Any] = field(default_factory=list)
    """Temporary folders of unpacked archives, which last as long as this list does."""
    watched: list[Path] = field(default_factory=list)
    """Every file or folder in which a change could change what is read."""
    metadata: Metadata = field(default_factory=Metadata)
    label_paths: list[str] = field(default_factory=list)
    image_folders: list[Path] = field(default_factory=list)
    """In which a new picture would be taken for one of its images."""

    def files(self) -> Iterator[str]:
        """Its images, masks and label files."""
        for sample in self.samples:
            yield from [sample.path] if sample.path else []
            yield from (mask.path for mask in (sample.masks or {}).values())
        yield from self.label_paths

    def __repr__(self) -> str:
        return f"<Dataset of {len(self.samples):,} images in {self.format}, {len(self.problems):,} problems>"

    def _repr_html_(self) -> str:
        images = Counter(sample.split for sample in self.samples)
        boxes = Counter((sample.split, box.label) for sample in self.samples for box in sample.boxes if not box.ignore)
        rows = (
            [split or "none", count, *(boxes[split, name] for name in self.classes)] for split, count in images.items()
        )
        return notebook.table(["Split", "Images", *self.classes], rows) + notebook.paragraphs(repr(self).strip("<>"))


def left_out(sample: Sample, kind: str, reason: str) -> Problem:
    return Problem(kind, f"{reason}; left out", sample.name, images=1, boxes=len(sample.boxes))


def relicensed(credits: Attributes | None, new_ids: dict[str, Any]) -> Attributes | None:
    if credits and (old := str(credits.get("license"))) in new_ids:
        return credits | {"license": new_ids[old]}
    return credits


def with_own_attributes(source: Attributes, ours: Attributes, reserved: Collection[str]) -> Attributes:
    """The source's attributes and ours. Those of its keys that are `reserved` for us become `source_<key>`."""
    kept = {key: value for key, value in source.items() if key not in reserved}
    return kept | {f"source_{key}": source[key] for key in reserved if key in source} | ours


def for_each_class(boxes: list[Box], classes: Collection[str]) -> list[Box]:
    """Formats that are scored class by class need a copy of an `ANY_CLASS` region for each."""
    if ANY_CLASS not in [box.label for box in boxes]:
        return boxes
    return [
        replace(box, label=label) for box in boxes for label in (classes if box.label == ANY_CLASS else [box.label])
    ]
