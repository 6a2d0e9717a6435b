"""Weather that is drawn while training, again each time that an image is loaded."""

import random
from dataclasses import dataclass, field, replace
from time import time
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.pixels import Pixels
from weathersyn.depth.cache import LayoutCache
from weathersyn.depth.photo import Photo
from weathersyn.depth.settings import Depth
from weathersyn.depth.source import DepthSource
from weathersyn.detectors.training.data import TrainingData
from weathersyn.effects.contrast import ContrastMeter
from weathersyn.errors import WeathersynError
from weathersyn.recipe import Recipe
from weathersyn.render import Renderer


@dataclass(frozen=True)
class LiveWeather:
    renderer: Renderer
    weights: list[float]
    share: float
    first_epoch: int
    """Counted from 1."""
    start: float
    """The same as a share of the training."""
    min_contrast: float
    depth: Depth | None
    """None if no condition needs any."""
    photos: dict[str, Photo] = field(default_factory=dict)
    """By path."""
    not_before: float = 0
    """By the clock, which the loader's workers share."""

    @classmethod
    def from_recipe(cls, recipe: Recipe, epochs: int, share: float | None, first_epoch: int | None) -> Self:
        """The conditions that the recipe trains on, in its shares, or all of them if it trains on clear alone."""
        weathers = {name: step for name, step in recipe.synthetic_conditions.items() if step.effects()}
        if not weathers:
            raise WeathersynError("`weather`: the recipe has no condition with an effect")
        chosen = recipe.split_conditions.train or ()
        shares = chosen if isinstance(chosen, dict) else dict.fromkeys(chosen, 1.0)
        shares = {name: shares[name] for name in weathers if shares.get(name)} or dict.fromkeys(weathers, 1.0)
        share = recipe.schedule.share if share is None else share
        start = recipe.schedule.start if first_epoch is None else (first_epoch - 1) / epochs
        first_epoch = int(epochs * recipe.schedule.start) + 1 if first_epoch is None else first_epoch
        if not 0 < share <= 1:
            raise WeathersynError(f"`weather_share`: expected more than 0 and at most 1, got {share}")
        if not 1 <= first_epoch <= epochs:
            raise WeathersynError(f"`weather_start`: expected an epoch from 1 to {epochs}, got {first_epoch}")
        conditions = {name: weathers[name] for name in shares}
        depth = recipe.depth if recipe.depth_conditions & conditions.keys() else None
        return cls(
            Renderer(conditions, seeding="given"),
            list(shares.values()),
            share,
            first_epoch,
            start,
            recipe.min_contrast,
            depth,
        )

    def prepared(self, data: TrainingData, progress: bool = False) -> Self:
        """With the depth of every clear training image at hand."""
        if self.depth is None:
            return self
        lines = ((sample, data.provenance[sample.name]) for sample in data.train if not data.is_weathered(sample))
        photos = [
            Photo.of_source(line.source_name, line.source, line.sha256, sample, line.source_orientation)
            for sample, line in lines
        ]
        source, photos = DepthSource.prepare(self.depth, photos, progress=progress)
        by_path = {str(photo.sample.path): photo for photo in photos}
        return replace(self, renderer=replace(self.renderer, depth=source, layouts=LayoutCache()), photos=by_path)

    def __call__(self, path: str, bgr: Pixels, boxes: NDArray[np.floating]) -> tuple[Pixels, NDArray[np.bool_]]:
        """The image, and which of its `boxes` (x0, y0, x1, y1 in pixels) can still be seen.

        Draws from Python's global generator, as Ultralytics' augmentations do: it is seeded for each worker.
        """
        if random.random() >= self.share or time() < self.not_before:
            return bgr, np.ones(len(boxes), bool)
        [condition], seed = random.choices(list(self.renderer.conditions), self.weights), random.getrandbits(63)
        clear = np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8)
        rgb, _ = self.renderer.render(self.renderer.scene(clear, seed, self.photos.get(path)), condition)
        weathered = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), np.uint8)
        return weathered, ContrastMeter(bgr, boxes).contrast_left(weathered) >= self.min_contrast

    def describe(self) -> dict[str, Any]:
        conditions, raised = self.renderer.describe()
        always = {
            "conditions": conditions,
            "weights": self.weights,
            "share": self.share,
            "first_epoch": self.first_epoch,
        }
        in_use = {
            "depth": self.depth and self.depth.model_dump(mode="json"),
            "min_contrast": self.min_contrast,
            "versions": raised,
        }
        return always | {key: value for key, value in in_use.items() if value}
