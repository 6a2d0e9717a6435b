"""A dataset's test or val split, as the scorer needs it."""

from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from weathersyn.datasets.built import BuiltDataset
from weathersyn.datasets.duplicates.scene_records import SceneRecord
from weathersyn.datasets.formats.coco import ImageRecord, WrittenAnnotation
from weathersyn.datasets.manifest import marks
from weathersyn.errors import WeathersynError
from weathersyn.scoring.tables import GroundTruth, Ints

_INDIVIDUALS = ("rider", "cyclist", "person_sitting", "sitting person", "person (other)")


@dataclass
class ConditionImages:
    real: bool
    images: Ints
    effects: set[str]


@dataclass
class LabelledSplit(ABC):
    root: Path
    """Of the dataset. `picture.sample(root)` tells where an image lies, and how it is turned."""
    classes: list[str]
    category_ids: list[int]
    pictures: list[ImageRecord]
    truth: GroundTruth
    conditions: dict[str, ConditionImages]
    sources: dict[str, str]
    """The name of each source image, by the marks of it and of its copies."""
    hashes: dict[str, str]
    """Of each picture as it was built, by its file name."""
    unscored: list[ImageRecord] = field(default_factory=list, kw_only=True)
    """Other images of the dataset, on which a results file may have detections."""
    notes: list[str] = field(default_factory=list, kw_only=True)
    facts: dict[str, Any] = field(default_factory=dict, kw_only=True)
    """Both say in the results how the images were chosen."""

    @property
    @abstractmethod
    def clear(self) -> str | None:
        """The condition that drops and gaps are measured from."""

    @property
    def real_weather(self) -> list[str]:
        """The conditions that the real mean is over."""
        return [name for name, condition in self.conditions.items() if condition.real]

    @abstractmethod
    def validation(self) -> "LabelledSplit | None":
        """The images to choose a threshold on."""

    @abstractmethod
    def scenes(self) -> list[SceneRecord]:
        """Those of the whole dataset, in which the scored ones are in test."""


@dataclass
class BuiltSplit(LabelledSplit):
    built: BuiltDataset

    def validation(self) -> LabelledSplit | None:
        return load_split(self.built, "val")

    def scenes(self) -> list[SceneRecord]:
        return self.built.scenes()

    @property
    def clear(self) -> str | None:
        plain = [name for name, condition in self.conditions.items() if not condition.real and not condition.effects]
        return "clear" if "clear" in plain else next(iter(plain), None)


def load_split(built: BuiltDataset, split: str) -> BuiltSplit | None:
    if split not in built.splits:
        return None
    manifest, content = built.manifest, built.annotations(split)
    try:
        rows = {picture.id: row for row, picture in enumerate(content.images)}
        labels = {category.id: label for label, category in enumerate(content.categories)}
        origins = [manifest[picture.file_name] for picture in content.images]
        # Where the manifest has none, an attribute of that name is the source's own, with another meaning.
        measured = {id for id, row in rows.items() if origins[row].contrast is not None}
        truth = truth_of(content.annotations, rows, labels, measured)
    except KeyError as error:
        path = built.annotation_file(split)
        raise WeathersynError(f"{path} does not fit its dataset ({error}); build it again") from None
    members = defaultdict(list)
    for row, picture in enumerate(content.images):
        members[picture.attributes.condition, picture.attributes.real].append(row)
    conditions = {
        name: ConditionImages(real, np.array(own), {step["effect"] for row in own for step in origins[row].parameters})
        for (name, real), own in members.items()
    }
    classes, sources = [c.name for c in content.categories], {mark: o.source for o in origins for mark in marks(o)}
    hashes = {origin.image: origin.sha256 for origin in origins}
    return BuiltSplit(built.root, classes, list(labels), content.images, truth, conditions, sources, hashes, built)


def truth_of(
    annotations: list[WrittenAnnotation], rows: dict[int, int], labels: dict[int, int], measured: set[int]
) -> GroundTruth:
    """`rows` and `labels` go from ids to indices, and `measured` has the ids of images with a recorded contrast."""

    def share(about: dict[str, Any], key: str, otherwise: float) -> float:
        value = about.get(key)
        return value if isinstance(value, int | float) and not isinstance(value, bool) else otherwise

    def is_individual(about: dict[str, Any]) -> bool:
        was = str(about.get("original_class", "")).lower()
        return was in _INDIVIDUALS or (not was and bool(about.get("difficult") or about.get("tags")))

    abouts = [a.attributes or {} for a in annotations]
    return GroundTruth(
        image=np.array([rows[a.image_id] for a in annotations], np.int64),
        label=np.array([labels[a.category_id] for a in annotations], np.int64),
        box=np.array([a.bbox for a in annotations], np.float64).reshape(-1, 4),
        ignore=np.array([a.iscrowd for a in annotations], bool),
        is_individual=np.array([is_individual(about) for about in abouts], bool),
        occlusion=np.array([share(about, "occlusion", 1 - share(about, "visible", 1)) for about in abouts], float),
        truncation=np.array([share(about, "truncation", 0) for about in abouts], float),
        contrast=np.array(
            [
                share(about, "contrast", np.nan) if a.image_id in measured else np.nan
                for a, about in zip(annotations, abouts, strict=True)
            ],
            float,
        ),
        stated_area=np.array([a.area for a in annotations], float),
        difficult=np.array([about.get("difficult") is True for about in abouts], bool),
    )
