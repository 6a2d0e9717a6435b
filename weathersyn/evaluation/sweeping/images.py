"""A built dataset's clear test images, weathered as they are read."""

from dataclasses import replace
from functools import cached_property
from hashlib import sha256

import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import derive_seed
from weathersyn.datasets.model import Sample
from weathersyn.depth.choice import DepthChoice, chosen_depth
from weathersyn.depth.labels import settle_horizon
from weathersyn.depth.photo import Photo
from weathersyn.depth.settings import Depth
from weathersyn.depth.source import DepthSource
from weathersyn.detectors.inference.predict import BuiltImages
from weathersyn.effects import Effect
from weathersyn.errors import WeathersynError
from weathersyn.evaluation.compare import within
from weathersyn.render import Renderer, encode_json
from weathersyn.scoring.ground_truth import LabelledSplit


def clear_part(test: LabelledSplit, most: int | None, seed: int) -> LabelledSplit:
    if test.clear is None:
        raise WeathersynError(f"{test.built.root} has no test condition without weather; add 'clear: []' to its recipe")
    condition = test.conditions[test.clear]
    drawn = sorted(condition.images.tolist(), key=lambda row: derive_seed(seed, test.pictures[row].attributes.scene))
    rows = np.array(sorted(drawn[:most]))
    conditions = {test.clear: replace(condition, images=np.arange(len(rows)))}
    return replace(
        test, pictures=[test.pictures[row] for row in rows], truth=within(test.truth, rows), conditions=conditions
    )


def weathered_images(
    clear: LabelledSplit, steps: list[Effect], choice: DepthChoice | None, seed: int, progress: bool
) -> tuple[list["WeatheredImages"], list[str]]:
    """The images under each step, and notes on their depth, which is the dataset's own and owes nothing to labels."""
    images, photos = BuiltImages(clear.built.root, clear.pictures), []
    for sample, digest in zip(images.samples, images.hashes, strict=True):
        line = clear.built.manifest[sample.name]
        photos.append(Photo.of_source(line.source_name, line.source, digest, sample, line.source_orientation))
    depth, notes = None, list[str]()
    if steps[0].uses_depth:
        settings, notes = _depth_settings(clear)
        depth, photos = DepthSource.prepare(chosen_depth(settings, choice), photos, progress=progress)
    renderer = Renderer({str(index): step for index, step in enumerate(steps)}, seed, depth, seeding="per image")
    return [WeatheredImages(photos, renderer, condition) for condition in renderer.conditions], notes


def _depth_settings(clear: LabelledSplit) -> tuple[Depth, list[str]]:
    """A build keeps to a fixed plane unless asked, so that added images change no pixel. A sweep need not."""
    built = clear.built
    settings = Depth.model_validate(built.recipe.get("depth", {}))
    if settings != Depth() and settings.horizon != "auto":
        return settings, []
    split = "train" if built.annotation_file("train", clear.clear).is_file() else "test"
    try:
        return settle_horizon(settings.model_copy(update={"horizon": "auto"}), built.read(split, clear.clear).samples)
    except WeathersynError:
        guess = "There are too few boxes to fit the ground plane to, so distances are a rough guess."
        return settings.model_copy(update={"horizon": settings.geometry.horizon}), [guess]


class WeatheredImages(BuiltImages):
    def __init__(self, photos: list[Photo], renderer: Renderer, condition: str) -> None:
        self.samples, self._photos = [photo.sample for photo in photos], {photo.sample.name: photo for photo in photos}
        self._renderer, self._condition = renderer, condition

    @cached_property
    def hashes(self) -> list[str]:
        """Of all that the pixels depend on, which is what predictions are cached by."""
        return [
            sha256(
                encode_json([photo.name, photo.sha256]) + self._renderer.fingerprint(self._condition, photo)
            ).hexdigest()
            for photo in self._photos.values()
        ]

    def read(self, sample: Sample) -> Pixels:
        photo = self._photos[sample.name]
        return self._renderer.render(self._renderer.scene(super().read(sample), photo.name, photo), self._condition)[0]
