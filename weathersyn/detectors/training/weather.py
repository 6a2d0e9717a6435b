"""Weather that is drawn while training, afresh each time that an image is loaded."""

import random
from dataclasses import dataclass, field, replace
from time import time
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.pixels import Pixels
from weathersyn.depth.photo import Photo
from weathersyn.depth.settings import Depth
from weathersyn.depth.source import DepthSource
from weathersyn.detectors.training.data import TrainingData
from weathersyn.effects import Step
from weathersyn.effects.contrast import ContrastMeter
from weathersyn.effects.versions import raised_versions
from weathersyn.errors import WeathersynError
from weathersyn.recipe import Recipe
from weathersyn.recipe.steps import dump_step


@dataclass(frozen=True)
class LiveWeather:
    conditions: dict[str, Step]
    weights: list[float]
    share: float
    first_epoch: int
    """Counted from 1."""
    start: float
    """The same as a share of the training."""
    min_contrast: float
    depth: Depth | None
    """None if no condition needs any."""
    source: DepthSource | None = None
    photos: dict[str, Photo] = field(default_factory=dict)
    """By path."""
    not_before: float = 0
    """By the clock, which the loader's workers share."""

    @classmethod
    def from_recipe(cls, recipe: Recipe, epochs: int, share: float | None, first_epoch: int | None) -> Self:
        """The conditions that the recipe trains on, in its shares, or all of them if it trains on clear alone."""
        weathers = {name: step for name, step in recipe.synthetic_conditions.items() if step.effects()}
        if not weathers:
            raise WeathersynError("--weather: the recipe has no condition with an effect")
        chosen = recipe.split_conditions.train or ()
        shares = chosen if isinstance(chosen, dict) else dict.fromkeys(chosen, 1.0)
        shares = {name: shares[name] for name in weathers if shares.get(name)} or dict.fromkeys(weathers, 1.0)
        share = recipe.schedule.share if share is None else share
        start = recipe.schedule.start if first_epoch is None else (first_epoch - 1) / epochs
        first_epoch = int(epochs * recipe.schedule.start) + 1 if first_epoch is None else first_epoch
        if not 0 < share <= 1:
            raise WeathersynError(f"--weather-share: expected more than 0 and at most 1, got {share}")
        if not 1 <= first_epoch <= epochs:
            raise WeathersynError(f"--weather-start: expected an epoch from 1 to {epochs}, got {first_epoch}")
        conditions = {name: weathers[name] for name in shares}
        depth = recipe.depth if recipe.depth_conditions & conditions.keys() else None
        return cls(conditions, list(shares.values()), share, first_epoch, start, recipe.min_contrast, depth)

    def prepared(self, data: TrainingData, progress: bool = False) -> Self:
        """With the depth of every clear training image at hand."""
        if self.depth is None:
            return self
        origins = ((sample, data.provenance[sample.name]) for sample in data.train if not data.is_weathered(sample))
        photos = {
            str(sample.path): Photo.of_source(origin.sample_name, origin.sha256, sample, origin.source_orientation)
            for sample, origin in origins
        }
        source = DepthSource.prepare(self.depth, list(photos.values()), progress=progress)
        return replace(self, source=source, photos=photos)

    def __call__(self, path: str, bgr: Pixels, boxes: NDArray[np.floating]) -> tuple[Pixels, NDArray[np.bool_]]:
        """The image, and which of its `boxes` (x0, y0, x1, y1 in pixels) can still be seen.

        Draws from Python's global generator, as Ultralytics' augmentations do: it is seeded for each worker.
        """
        if random.random() >= self.share or time() < self.not_before:
            return bgr, np.ones(len(boxes), bool)
        [step], seed = random.choices(list(self.conditions.values()), self.weights), random.getrandbits(63)
        view = self.source.view(self.photos[path], seed) if self.source else None
        rgb, _ = step.render(np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8), seed, view)
        weathered = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), np.uint8)
        return weathered, ContrastMeter(bgr, boxes).contrast_left(weathered) >= self.min_contrast

    def describe(self) -> dict[str, Any]:
        conditions = {name: dump_step(step) for name, step in self.conditions.items()}
        always = {
            "conditions": conditions,
            "weights": self.weights,
            "share": self.share,
            "first_epoch": self.first_epoch,
        }
        in_use = {
            "depth": self.depth and self.depth.model_dump(mode="json"),
            "min_contrast": self.min_contrast,
            "versions": raised_versions(self.conditions.values()),
        }
        return always | {key: value for key, value in in_use.items() if value}
