"""A built dataset's clear test images, weathered as they are read."""

from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import msgspec
import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import derive_seed
from weathersyn.datasets.model import Mask, Sample
from weathersyn.depth.cache import LayoutCache
from weathersyn.depth.choice import DepthChoice, chosen_depth
from weathersyn.depth.photo import Photo
from weathersyn.depth.settings import Depth, upgraded_depth
from weathersyn.depth.source import DepthSource
from weathersyn.detectors.inference.predict import BuiltImages
from weathersyn.effects import Effect
from weathersyn.errors import WeathersynError
from weathersyn.evaluation.compare import within
from weathersyn.render import Renderer, encode_json
from weathersyn.scoring.ground_truth import BuiltSplit


def clear_part(test: BuiltSplit, most: int | None, seed: int) -> BuiltSplit:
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
    clear: BuiltSplit, steps: list[Effect], choice: DepthChoice | None, seed: int, progress: bool
) -> list["WeatheredImages"]:
    """The images under each step, with the scenes that the dataset's own build would find."""
    built, images, photos = clear.built, BuiltImages(clear.built.root, clear.pictures), []
    uses_depth = steps[0].uses_depth
    boxes = {Path(one.name).name: one.boxes for one in built.read("test", clear.clear).samples} if uses_depth else {}
    for sample, digest in zip(images.samples, images.hashes, strict=True):
        line = built.manifest[sample.name]
        masks = {path: Mask(f"{built.root}/{path}", 1, (sample.width, sample.height)) for path in line.masks}
        sample = msgspec.structs.replace(sample, boxes=boxes[Path(sample.name).name] if uses_depth else [], masks=masks)
        photos.append(Photo.of_source(line.source_name, line.source, digest, sample, line.source_orientation))
    renderer = Renderer({str(index): step for index, step in enumerate(steps)}, seed, seeding="per image")
    if uses_depth:
        settings = chosen_depth(Depth.model_validate(upgraded_depth(built.recipe)), choice)
        depth, photos = DepthSource.prepare(settings, photos, progress=progress)
        renderer = replace(renderer, depth=depth, layouts=LayoutCache())
    return [WeatheredImages(photos, renderer, condition) for condition in renderer.conditions]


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
