"""A built dataset's test or val split, as the scorer needs it."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from weathersyn.datasets.manifest import check_readable, is_built, marks, read_manifest
from weathersyn.datasets.model import BenchmarkLabels
from weathersyn.errors import WeathersynError
from weathersyn.scoring.tables import GroundTruth, Ints

_INDIVIDUALS = ("rider", "cyclist", "person_sitting", "sitting person", "person (other)")


class _About(Struct, gc=False):
    condition: str
    real: bool
    scene: str


class ImageRecord(Struct, gc=False):
    id: int
    file_name: str
    width: int
    height: int
    group: str
    attributes: _About
    benchmark_labels: BenchmarkLabels | None = None


class _Annotation(Struct, gc=False):
    image_id: int
    category_id: int
    bbox: tuple[float, float, float, float]
    iscrowd: int
    area: float
    attributes: dict[str, Any] = {}


class _Category(Struct):
    id: int
    name: str


class _File(Struct):
    images: list[ImageRecord]
    annotations: list[_Annotation]
    categories: list[_Category]


@dataclass
class ConditionImages:
    real: bool
    images: Ints
    effects: set[str]


@dataclass
class LabelledSplit:
    root: Path
    classes: list[str]
    category_ids: list[int]
    pictures: list[ImageRecord]
    truth: GroundTruth
    conditions: dict[str, ConditionImages]
    sources: dict[str, str]
    """The name of each source image, by the marks of it and of its copies."""
    hashes: dict[str, str]
    """Of each picture as it was built, by its file name."""

    @property
    def clear(self) -> str | None:
        """The condition that drops are measured from."""
        plain = [name for name, condition in self.conditions.items() if not condition.real and not condition.effects]
        return "clear" if "clear" in plain else next(iter(plain), None)


def load_split(root: Path, split: str) -> LabelledSplit | None:
    path = root / "annotations" / f"{split}.json"
    check_readable(root)
    if not is_built(root):
        raise WeathersynError(
            f"{root} is not a built dataset. To test on all of a dataset, build it with --set 'split={{test: 1}}'"
        )
    if not path.is_file():
        return None
    manifest = read_manifest(root)
    try:
        content = msgspec.json.decode(path.read_bytes(), type=_File)
        rows = {picture.id: row for row, picture in enumerate(content.images)}
        labels = {category.id: label for label, category in enumerate(content.categories)}
        origins = [manifest[picture.file_name] for picture in content.images]
        # Where the manifest has none, an attribute of that name is the source's own, with another meaning.
        measured = {id for id, row in rows.items() if origins[row].contrast is not None}
        truth = _truth(content.annotations, rows, labels, measured)
    except (msgspec.DecodeError, KeyError) as error:
        raise WeathersynError(f"{path} does not fit its dataset ({error}); build it again") from None
    members = defaultdict(list)
    for row, picture in enumerate(content.images):
        members[picture.attributes.condition, picture.attributes.real].append(row)
    conditions = {
        name: ConditionImages(real, np.array(own), {step["effect"] for row in own for step in origins[row].parameters})
        for (name, real), own in members.items()
    }
    classes, sources = [c.name for c in content.categories], {mark: o.source for o in origins for mark in marks(o)}
    return LabelledSplit(
        root, classes, list(labels), content.images, truth, conditions, sources, {o.image: o.sha256 for o in origins}
    )


def _truth(
    annotations: list[_Annotation], rows: dict[int, int], labels: dict[int, int], measured: set[int]
) -> GroundTruth:
    def share(about: dict[str, Any], key: str, otherwise: float) -> float:
        value = about.get(key)
        return value if isinstance(value, int | float) and not isinstance(value, bool) else otherwise

    def is_individual(about: dict[str, Any]) -> bool:
        was = str(about.get("original_class", "")).lower()
        return was in _INDIVIDUALS or (not was and bool(about.get("difficult") or about.get("tags")))

    return GroundTruth(
        image=np.array([rows[a.image_id] for a in annotations], np.int64),
        label=np.array([labels[a.category_id] for a in annotations], np.int64),
        box=np.array([a.bbox for a in annotations], np.float64).reshape(-1, 4),
        ignore=np.array([a.iscrowd for a in annotations], bool),
        is_individual=np.array([is_individual(a.attributes) for a in annotations], bool),
        occlusion=np.array(
            [share(a.attributes, "occlusion", 1 - share(a.attributes, "visible", 1)) for a in annotations], float
        ),
        truncation=np.array([share(a.attributes, "truncation", 0) for a in annotations], float),
        contrast=np.array(
            [share(a.attributes, "contrast", np.nan) if a.image_id in measured else np.nan for a in annotations], float
        ),
        stated_area=np.array([a.area for a in annotations], float),
        difficult=np.array([a.attributes.get("difficult") is True for a in annotations], bool),
    )
