"""The images that can be explained, by condition and scene."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from weathersyn._utils.pixels import Pixels
from weathersyn.datasets.built import find_built
from weathersyn.datasets.discovery.reading import Location, read_dataset
from weathersyn.datasets.images import load, required
from weathersyn.datasets.model import ANY_CLASS, Attributes, Sample
from weathersyn.errors import WeathersynError, unknown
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
        about |= sample.attributes if built else {}
        condition = found.setdefault(about["condition"], ConditionScenes(about["condition"], about["real"], {}))
        boxes = [replace(box, label=names[box.label]) for box in sample.boxes if box.label in names]
        condition.scenes[about["scene"]] = replace(sample, boxes=boxes)
    for name in conditions:
        if name not in found:
            raise WeathersynError(unknown("condition", name, found))
    order = dict.fromkeys(conditions) or sorted(found, key=lambda name: (found[name].real, name != "clear"))
    other_splits = ("images/train/", "images/val/") if built else ()  # which the test labels do not cover
    lost = [problem for problem in dataset.problems if problem.images and not problem.file.startswith(other_splits)]
    notes = [f"{sum(p.images for p in lost):,} of the images cannot be used, such as {lost[0]}."] if lost else []
    return TestSet(root, [found[name] for name in order], dataset.classes, classes, sources, notes, dataset.unpacked)


def pixels_of(sample: Sample) -> Pixels:
    with required(sample):
        return load(sample)
