"""The evaluator, which admits, loads and caches models, and gives their detections in the classes that are scored."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from weathersyn._utils.output import check_apart, check_output
from weathersyn._utils.seeds import derive_seed
from weathersyn.datasets.built import open_dataset
from weathersyn.datasets.discovery.reading import Location, check_outside_images
from weathersyn.datasets.duplicates.exposure import seen_test_scenes
from weathersyn.datasets.duplicates.scene_records import SceneRecord
from weathersyn.detectors.inference.base import NMS_IOU, Inference
from weathersyn.detectors.inference.cache import open_cache
from weathersyn.detectors.inference.models import resolve
from weathersyn.detectors.inference.predict import BuiltImages, Predictor
from weathersyn.errors import WeathersynError, listing
from weathersyn.scoring.classes import ClassMap, ScoredClasses
from weathersyn.scoring.condition import DEFAULT_THRESHOLD, best_threshold
from weathersyn.scoring.coordinates import check_boxes, check_coordinates
from weathersyn.scoring.ground_truth import BuiltSplit, LabelledSplit, load_split
from weathersyn.scoring.matching import ranked
from weathersyn.scoring.results_file import EXPECTED_BOXES, read_results
from weathersyn.scoring.tables import Detections, GroundTruth, Ints

MAX_VAL_IMAGES = 300
_LEAST_JUDGED_ALONE = 10
"""Boxes. Among hundreds of readings, one would fit fewer by chance."""
_SHOWN = ("parameters", "gflops", "size_mb", "fps", "device", "imgsz", "confidence_cut")


@dataclass
class ModelResult:
    name: str
    detections: Detections
    threshold: float | None
    """Chosen on val, if that was possible."""
    seen_effects: set[str] | None
    """None if its training is not known."""
    facts: dict[str, Any]
    checked_for_leaks: bool = False
    leaked_scenes: int = 0

    @property
    def confidence(self) -> float:
        return DEFAULT_THRESHOLD if self.threshold is None else self.threshold


class Evaluator:
    """A dataset's test split, and enough of val to choose a threshold on."""

    def __init__(self, test: LabelledSplit, class_map: ClassMap, classes: Sequence[str], allow_leaks: bool) -> None:
        val = test.validation()
        self.test, self.val, self.classes = test, val, ScoredClasses(test.classes, class_map, classes)
        self._allow_leaks = allow_leaks
        self._leaked: dict[str, int] = {}
        self.truth = self._scored(test)
        self._needed = np.unique(self.truth.label[~self.truth.ignore]).tolist()
        if not self._needed:
            raise WeathersynError(
                f"{test.root}: the test split has no boxes of {', '.join(self.classes.names) or 'any class'}"
            )
        self._sizes = np.array([(picture.width, picture.height) for picture in test.pictures], float)
        self._test_images = BuiltImages(test.root, test.pictures)
        pictures = val.pictures if val else []
        drawn = sorted(range(len(pictures)), key=lambda row: derive_seed("val", pictures[row].file_name))
        self._val_rows = np.array(sorted(drawn[:MAX_VAL_IMAGES]), np.int64)
        self._val_images = BuiltImages(test.root, [pictures[row] for row in self._val_rows])

    @property
    def val_images(self) -> int:
        return len(self._val_rows)

    @cached_property
    def _records(self) -> list[SceneRecord]:
        return self.test.scenes()

    def altered_images(self) -> list[str]:
        """Among those that a model has read."""
        hashes = zip(self._test_images.samples, vars(self._test_images).get("hashes", ()), strict=False)
        return [sample.name for sample, digest in hashes if self.test.hashes[sample.name] != digest]

    def _scored(self, split: LabelledSplit) -> GroundTruth:
        labels = self.classes.of_dataset(split.classes)[split.truth.label]
        return replace(split.truth, label=labels)[labels >= 0]

    def admit(self, predictors: list[Predictor]) -> None:
        """Refuse any model that cannot be scored honestly, before the first one spends minutes on the images."""
        for predictor in predictors:
            self._check_honest(predictor)

    def _check_honest(self, predictor: Predictor) -> None:
        model = predictor.model
        about = predictor.about(self._test_images)
        scenes = self.test.sources
        seen = {*about["sources"].split(), *seen_test_scenes(self._records, about)} if "sources" in about else ()
        leaked = {scenes[mark] for mark in seen if mark in scenes}
        self._leaked[model.name] = len(leaked)
        if leaked and not self._allow_leaks:
            raise WeathersynError(
                f"{model.name} was trained or validated on {len(leaked)} of the {len({*scenes.values()})} test scenes, "
                f"or on copies or neighbouring frames of them, such as {min(leaked)}. Score it on the test split "
                "of the data that it was trained on; `allow_leaks=True` scores it here all the same"
            )
        if about["knows_classes"]:
            self.classes.require(model.name, about["classes"], self._needed)

    def detect(self, predictor: Predictor, images: BuiltImages) -> Detections:
        """Predict, and give the detections in the classes that are scored."""
        model = predictor.model
        detections, names = predictor.detect(images)
        self._check_named(model.name, names)
        check_boxes(detections, f"{model.name}: expected x0, y0, x1, y1 in pixels")
        return relabelled(detections, names, self.classes)

    def from_model(self, predictor: Predictor) -> ModelResult:
        model, detections = predictor.model, self.detect(predictor, self._test_images)
        if model.is_function:
            expected = f"{model.name}: expected x0, y0, x1, y1 in the pixels of the image that it is given"
            self._check_coordinates(detections, expected)
        threshold = None
        if self.val:
            on_val, names = predictor.detect(self._val_images)
            threshold = self._threshold(replace(on_val, image=self._val_rows[on_val.image]), names, self._val_rows)
        about = predictor.about(self._test_images)
        seen = set(about["effects"].split()) if "effects" in about else None
        facts = {key: about.get(key) for key in _SHOWN} | {"source": model.source, "training": model.training()}
        return ModelResult(model.name, detections, threshold, seen, facts, "sources" in about, self._leaked[model.name])

    def from_file(self, name: str, path: Path) -> ModelResult:
        (detections, *on_val), ids, given_names = read_results(path, [self.test, *([self.val] if self.val else [])])
        names, own = list(map(str, ids)), dict(zip(self.test.category_ids, self.test.classes, strict=True))
        if self.classes.maps_ids:  # the file has ids of its own, and the map is the only key to them
            self.classes.require(name, self.classes.mapped_names, self._needed)
        elif given_names:
            if unnamed := [id for id in ids if id not in given_names]:
                known = listing([f"{id} {label}" for id, label in given_names.items()])
                raise WeathersynError(
                    f"{path}: category id {unnamed[0]} is not among {known}. If it counts otherwise, map every id "
                    f"that is to be scored, as in `class_map='0={self.test.classes[0]}'`"
                )
            names = [given_names[id] for id in ids]
            self.classes.require(name, list(given_names.values()), self._needed)
        elif strange := [id for id in ids if id not in own]:
            raise WeathersynError(
                f"{path}: category id {strange[0]} is not among the dataset's "
                f"({', '.join(f'{id} {label}' for id, label in own.items())}). If the file counts otherwise, map every "
                f"id that is to be scored, as in `class_map='0={self.test.classes[0]}'`"
            )
        else:
            names = [own[id] for id in ids]
            self.classes.require(name, self.test.classes, self._needed)  # a class map applies to these names too
        self._check_coordinates(detections, f"{path}: {EXPECTED_BOXES}")
        threshold = None
        if on_val and len(on_val[0]):
            threshold = self._threshold(on_val[0], names, np.unique(on_val[0].image))
        facts = dict.fromkeys(_SHOWN) | {"source": str(path), "training": None}
        return ModelResult(name, relabelled(detections, names, self.classes), threshold, None, facts)

    def _check_coordinates(self, detections: Detections, expected: str) -> None:
        """Each condition too, since a file may join several runs, and one wrong part would read as a collapse."""
        check_coordinates(detections, self.truth, self._sizes, expected)
        for name, condition in self.test.conditions.items():
            found = detections[np.isin(detections.image, condition.images)]
            truth = self.truth[np.isin(self.truth.image, condition.images)]
            if len(self.test.conditions) > 1 and len(truth) >= _LEAST_JUDGED_ALONE:
                check_coordinates(found, truth, self._sizes, f"{expected} in {name}")

    def _check_named(self, model: str, names: list[str]) -> None:
        """A function that names classes which we do not know, and never one that we need, has other names for them."""
        if (self.classes.of_model(names) < 0).any():
            self.classes.require(model, names, self._needed)

    def _threshold(self, detections: Detections, names: list[str], rows: Ints) -> float | None:
        truth = self._scored(self.val or self.test)
        return best_threshold(relabelled(detections, names, self.classes), truth[np.isin(truth.image, rows)])


def relabelled(detections: Detections, names: list[str], classes: ScoredClasses) -> Detections:
    """Turn detections whose labels index a model's `names` into those of the scored classes."""
    targets = classes.of_model(names)
    labels = targets[detections.label]
    merged = np.flatnonzero(np.bincount(targets[targets >= 0]) > 1)
    return _suppress_doubles(replace(detections, label=labels)[labels >= 0], merged)


@contextmanager
def open_models(
    models: Mapping[str, Any], inference: Inference, dataset_classes: Sequence[str], cache: bool, progress: bool
) -> Iterator[list[Predictor]]:
    """Find each model and open its cache, for every command that runs one. Each is loaded once it is needed."""
    inference, predictors = replace(inference, classes=tuple(dataset_classes)), []
    with ExitStack() as caches:
        for model in [resolve(name, what, inference) for name, what in models.items()]:
            stored = caches.enter_context(open_cache(model.identity if cache else None))
            predictors.append(Predictor(model, stored, progress))
        yield predictors


def open_test_split(dataset: Location, out: Path | None, *, kind: str) -> BuiltSplit:
    """Also refuses an `out` that a result of this `kind` could not be written to."""
    built = open_dataset(dataset)
    if out:
        check_output(out, kind=kind)
        check_apart(out, built.folders)
        check_outside_images(out)
    test = load_split(built, "test")
    if test is None:
        raise WeathersynError(f"{built.root} has no test split")
    return test


def notes_on_bias(one: ModelResult) -> list[str]:
    notes = []
    if one.leaked_scenes:
        notes.append(
            f"{one.name} has seen {one.leaked_scenes:,} of the test scenes in training, so its scores are too high."
        )
    if cut := one.facts["confidence_cut"]:
        notes.append(
            f"{one.name} was exported with nms=True, and drops detections under a confidence of {cut:g}, so its AP is "
            "too low. Export it without NMS, or with conf=0.001."
        )
    return notes


def _suppress_doubles(detections: Detections, merged: Ints) -> Detections:
    """A model that sees one object as both a child and an adult has found it once, where those are one class."""
    if not len(merged):
        return detections
    ordered, rank = ranked(detections)
    starts, keep = np.flatnonzero(rank == 0), ~np.isin(ordered.label, merged)
    for start, end in zip(starts, [*starts[1:], len(ordered)], strict=False):
        if not keep[start]:
            by_rank = np.linspace(1, 0.5, end - start).tolist()
            survivors = cv2.dnn.NMSBoxes(ordered.box[start:end].tolist(), by_rank, 0, NMS_IOU)
            keep[start + np.array(survivors)] = True
    return ordered[keep]
