"""A built dataset's test or val split, as the scorer needs it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from weathersyn.datasets.built import BuiltDataset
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
class LabelledSplit:
    built: BuiltDataset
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


def load_split(built: BuiltDataset, split: str) -> LabelledSplit | None:
    if split not in built.splits:
        return None
    manifest, content = built.manifest, built.annotations(split)
    try:
        rows = {picture.id: row for row, picture in enumerate(content.images)}
        labels = {category.id: label for label, category in enumerate(content.categories)}
        origins = [manifest[picture.file_name] for picture in content.images]
        # Where the manifest has none, an attribute of that name is the source's own, with another meaning.
        measured = {id for id, row in rows.items() if origins[row].contrast is not None}
        truth = _truth(content.annotations, rows, labels, measured)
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
    return LabelledSplit(
        built, classes, list(labels), content.images, truth, conditions, sources, {o.image: o.sha256 for o in origins}
    )


def _truth(
    annotations: list[WrittenAnnotation], rows: dict[int, int], labels: dict[int, int], measured: set[int]
) -> GroundTruth:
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
