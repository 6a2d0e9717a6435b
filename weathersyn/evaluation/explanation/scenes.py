"""The images that can be explained, by condition and scene, and the choice of those to show and to measure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import derive_seed
from weathersyn.datasets.built import find_built
from weathersyn.datasets.discovery.reading import Location, read_dataset
from weathersyn.datasets.images import load, required
from weathersyn.datasets.model import ANY_CLASS, Attributes, Box, Dataset, Sample
from weathersyn.errors import WeathersynError, unknown
from weathersyn.evaluation.explanation.heat import areas, intersections
from weathersyn.scoring.classes import ClassMap, ScoredClasses

UNBUILT = "original"
"""The one condition of an image or a dataset that is not a built one."""


@dataclass
class ConditionScenes:
    name: str
    real: bool
    scenes: dict[str, Sample]


@dataclass
class TestSet:
    root: Path
    conditions: list[ConditionScenes]
    dataset_classes: list[str]
    classes: ScoredClasses | None
    """None where there are no labels."""
    sources: list[Path]
    """What must not be written to."""
    notes: list[str]
    unpacked: list[object]
    """Keeps the images of an archive on disk."""

    @property
    def needed(self) -> list[int]:
        """The classes that have boxes."""
        present = {b.label for c in self.conditions for s in c.scenes.values() for b in s.boxes if not b.ignore}
        return [label for label, name in enumerate(self.classes.names if self.classes else ()) if name in present]


def read_test_set(
    source: Location,
    conditions: Sequence[str] = (),
    class_map: ClassMap = (),
    only: Sequence[str] = (),
    format: str | None = None,
    images: Location | None = None,
) -> TestSet:
    """The test split of a built dataset; of another, its test split if it has one, or else all of it."""
    root = Path(source).expanduser()
    if built := find_built(root):
        root, dataset, sources = built.root, built.read("test"), built.folders
    else:
        dataset = read_dataset(root, format=format, images=images)
        sources = dataset.locations
    return scenes_of(root, dataset, sources, conditions, class_map, only, has_conditions=built is not None)


def scenes_of(
    root: Path,
    dataset: Dataset,
    sources: list[Path],
    conditions: Sequence[str],
    class_map: ClassMap,
    only: Sequence[str],
    *,
    has_conditions: bool,
) -> TestSet:
    """`has_conditions` says that each sample's attributes name its condition and scene, as in a build."""
    samples = [sample for sample in dataset.samples if sample.path]
    if not samples:
        raise WeathersynError(f"{root}: its labels came without images; name their folder with `images`")
    if (class_map or only) and not dataset.classes:
        raise WeathersynError(f"{root} has no labels, so `class_map` and `classes` have nothing to match")
    classes = ScoredClasses(dataset.classes, class_map, only) if dataset.classes else None
    labels = dict(zip(dataset.classes, classes.of_dataset(dataset.classes), strict=True)) if classes else {}
    names = {name: classes.names[label] for name, label in labels.items() if classes and label >= 0}
    names[ANY_CLASS] = ANY_CLASS

    found: dict[str, ConditionScenes] = {}
    for sample in [sample for sample in samples if sample.split == "test"] or samples:
        about: Attributes = {"condition": UNBUILT, "real": False, "scene": sample.name}
        about |= sample.attributes if has_conditions else {}
        condition = found.setdefault(about["condition"], ConditionScenes(about["condition"], about["real"], {}))
        boxes = [replace(box, label=names[box.label]) for box in sample.boxes if box.label in names]
        condition.scenes[about["scene"]] = replace(sample, boxes=boxes)
    for name in conditions:
        if name not in found:
            raise WeathersynError(unknown("condition", name, found))
    order = dict.fromkeys(conditions) or sorted(found, key=lambda name: (found[name].real, name != "clear"))
    other_splits = ("images/train/", "images/val/") if has_conditions else ()  # which the test labels do not cover
    lost = [problem for problem in dataset.problems if problem.images and not problem.file.startswith(other_splits)]
    notes = [f"{sum(p.images for p in lost):,} of the images cannot be used, such as {lost[0]}."] if lost else []
    return TestSet(root, [found[name] for name in order], dataset.classes, classes, sources, notes, dataset.unpacked)


def pixels_of(sample: Sample) -> Pixels:
    with required(sample):
        return load(sample)


_FLAGGED_OCCLUSION = 0.5


class Scene(NamedTuple):
    name: str
    real: bool
    views: dict[str, Sample]
    """By condition: every synthetic one, or a single real one."""

    @property
    def objects(self) -> list[Box]:
        return [box for box in next(iter(self.views.values())).boxes if not box.ignore]


def _stated_occlusion(box: Box) -> float:
    about = box.attributes or {}
    for key in ("occlusion", "visible"):
        if type(share := about.get(key)) in (int, float):
            return float(share if key == "occlusion" else 1 - share)  # type: ignore[arg-type, operator]
    return _FLAGGED_OCCLUSION * bool(about.get("occluded"))


def _overlap(boxes: list[Box]) -> float:
    """The sum over the boxes of the largest share that another one covers."""
    corners = np.array([box.corners for box in boxes], float).reshape(-1, 4)
    covered = intersections(corners[:, None], corners) / areas(corners)[:, None]
    np.fill_diagonal(covered, 0)
    return float(covered.max(axis=1, initial=0).sum())


def _occlusion(scenes: list[Scene]) -> list[float]:
    stated = [sum(map(_stated_occlusion, scene.objects), 0.0) for scene in scenes]
    return stated if any(stated) else [_overlap(scene.objects) for scene in scenes]


PICKS: dict[str, Callable[[list[Scene]], Sequence[float]]] = {
    "random": lambda scenes: [bool(scene.objects) for scene in scenes],
    "crowded": lambda scenes: [len(scene.objects) for scene in scenes],
    "occluded": _occlusion,
}
"""Each rates the scenes. The highest come first, and equal ones in a random order."""


def pick_scenes(conditions: list[ConditionScenes], pick: str, count: int, seed: int) -> list[Scene]:
    """`count` of the scenes that the synthetic conditions share, and as many of each real condition."""
    chosen = []
    for scenes in _pools(conditions):
        ratings = dict(zip((scene.name for scene in scenes), PICKS[pick](scenes), strict=True))
        ranks = {name: (-rating, derive_seed(seed, "explain", name)) for name, rating in ratings.items()}
        chosen += sorted(scenes, key=lambda scene: ranks[scene.name])[:count]
    return chosen


def named_scenes(conditions: list[ConditionScenes], names: Sequence[str]) -> list[Scene]:
    """By a scene's name, or by the name of one of its files, with or without the ending."""
    scenes = [scene for pool in _pools(conditions) for scene in pool]

    def aliases(scene: Scene) -> set[str]:
        paths = map(PurePosixPath, (scene.name, *(sample.name for sample in scene.views.values())))
        return {alias for path in paths for alias in (str(path), path.name, path.stem)}

    chosen: dict[str, Scene] = {}
    for name in names:
        matches = [s for s in scenes if s.name == name] or [s for s in scenes if name in aliases(s)]
        if not matches:
            examples = ", ".join(scene.name for scene in scenes[:5])
            allowed = f"These conditions have {len(scenes):,} scenes, such as {examples}"
            raise WeathersynError(unknown("scene", name, (scene.name for scene in scenes), allowed))
        if len(matches) > 1:
            raise WeathersynError(f"scene '{name}' could be {matches[0].name} or {matches[1].name}; name it in full")
        chosen[matches[0].name] = matches[0]
    return list(chosen.values())


def _pools(conditions: list[ConditionScenes]) -> list[list[Scene]]:
    groups = [[one for one in conditions if not one.real], *([one] for one in conditions if one.real)]
    return [
        [
            Scene(name, group[0].real, {one.name: one.scenes[name] for one in group if name in one.scenes})
            for name in dict.fromkeys(name for one in group for name in one.scenes)
        ]
        for group in groups
        if group
    ]
