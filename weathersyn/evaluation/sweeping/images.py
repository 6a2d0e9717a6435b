"""A built dataset's clear test images, weathered as they are read."""

from dataclasses import replace
from functools import cached_property
from hashlib import sha256

import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import derive_seed
from weathersyn.builder.versions import library_versions
from weathersyn.datasets.discovery.reading import read_dataset
from weathersyn.datasets.manifest import read_manifest, stored_recipe
from weathersyn.datasets.model import Sample
from weathersyn.depth.horizon import settle_horizon
from weathersyn.depth.photo import Photo
from weathersyn.depth.settings import Depth
from weathersyn.depth.source import DepthSource
from weathersyn.detectors.inference.predict import BuiltImages
from weathersyn.effects import Step
from weathersyn.effects.versions import effect_versions
from weathersyn.errors import WeathersynError
from weathersyn.evaluation.compare import within
from weathersyn.recipe.steps import dump_step
from weathersyn.scoring.ground_truth import LabelledSplit


def clear_part(test: LabelledSplit, most: int | None, seed: int) -> LabelledSplit:
    if test.clear is None:
        raise WeathersynError(f"{test.root} has no test condition without weather; add 'clear: []' to its recipe")
    condition = test.conditions[test.clear]
    drawn = sorted(condition.images.tolist(), key=lambda row: derive_seed(seed, test.pictures[row].attributes.scene))
    rows = np.array(sorted(drawn[:most]))
    conditions = {test.clear: replace(condition, images=np.arange(len(rows)))}
    return replace(
        test, pictures=[test.pictures[row] for row in rows], truth=within(test.truth, rows), conditions=conditions
    )


class Scenes:
    """The images and their depth, which is the dataset's own and owes nothing to their labels."""

    def __init__(self, clear: LabelledSplit, uses_depth: bool, seed: int, progress: bool) -> None:
        self.images, self.seed, manifest = BuiltImages(clear.root, clear.pictures), seed, read_manifest(clear.root)
        self.photos = {}
        for sample, digest in zip(self.images.samples, self.images.hashes, strict=True):
            origin = manifest[sample.name]
            self.photos[sample.name] = Photo.of_source(origin.sample_name, digest, sample, origin.source_orientation)
        settings = Depth.model_validate(stored_recipe(clear.root).get("depth", {}))
        self.notes: list[str] = []
        # A build keeps to a fixed plane unless asked, so that added images change no pixel. A sweep need not.
        if uses_depth and (settings == Depth() or settings.horizon == "auto"):
            try:
                settings, self.notes = settle_horizon(settings.model_copy(update={"horizon": "auto"}), _labelled(clear))
            except WeathersynError:
                settings = settings.model_copy(update={"horizon": settings.geometry.horizon})
                self.notes = ["There are too few boxes to fit the ground plane to, so distances are a rough guess."]
        self.depth = (
            DepthSource.prepare(settings, list(self.photos.values()), progress=progress) if uses_depth else None
        )


def _labelled(clear: LabelledSplit) -> list[Sample]:
    """Those of one condition: the clear training images, or failing that the clear test images."""
    files = (clear.root / f"annotations/{split}_{clear.clear}.json" for split in ("train", "test"))
    return read_dataset(next(file for file in files if file.is_file())).samples


class Weathered(BuiltImages):
    def __init__(self, scenes: Scenes, step: Step) -> None:
        self.samples, self._scenes, self._step = scenes.images.samples, scenes, step

    @cached_property
    def hashes(self) -> list[str]:
        """Of all that the pixels depend on, which is what predictions are cached by."""
        scenes, step = self._scenes, self._step
        shared = [
            dump_step(step),
            effect_versions([step]),
            library_versions(),
            scenes.seed,
            scenes.depth and scenes.depth.settings,
        ]
        own = ([photo.name, photo.sha256, photo.map and photo.map.sha256] for photo in scenes.photos.values())
        start = repr(shared)
        return [sha256(f"{start}{one}".encode(errors="replace")).hexdigest() for one in own]

    def read(self, sample: Sample) -> Pixels:
        """Each image has one seed for all values, so that nothing but the parameter changes."""
        photo, depth = self._scenes.photos[sample.name], self._scenes.depth
        seed = derive_seed(self._scenes.seed, photo.name)
        return self._step.render(super().read(sample), seed, depth.view(photo, seed) if depth else None)[0]
