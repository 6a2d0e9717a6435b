"""Weather in an Ultralytics training, ours or the stock one: when it starts, and what it does to a loaded image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import time
from typing import Any, Self

import numpy as np

from weathersyn.augmentation.random_weather import RandomWeather, checked_share
from weathersyn.depth.photo import Photo
from weathersyn.detectors.training.data import TrainingData
from weathersyn.errors import WeathersynError
from weathersyn.recipe import Recipe


@dataclass(frozen=True)
class LiveWeather:
    """A `RandomWeather` on a schedule."""

    weather: RandomWeather
    first_epoch: int
    """Counted from 1."""
    start: float
    """The same as a share of the training."""
    not_before: float = 0
    """By the clock, which the loader's workers share."""

    @classmethod
    def from_start(cls, weather: RandomWeather, epochs: int, start: float) -> Self:
        return cls(weather, int(epochs * start) + 1, start)

    @classmethod
    def from_recipe(cls, recipe: Recipe, epochs: int, share: float | None, first_epoch: int | None) -> Self:
        """With the arguments of `train`, which replace the recipe's schedule."""
        weather = RandomWeather(recipe, share=None if share is None else checked_share(share, "weather_share"))
        if first_epoch is None:
            return cls.from_start(weather, epochs, recipe.schedule.start)
        if not 1 <= first_epoch <= epochs:
            raise WeathersynError(f"`weather_start`: expected an epoch from 1 to {epochs}, got {first_epoch}")
        return cls(weather, first_epoch, (first_epoch - 1) / epochs)

    def prepared(self, data: TrainingData, progress: bool = False) -> Self:
        """With the depth of every clear training image at hand."""
        lines = ((sample, data.provenance[sample.name]) for sample in data.train if not data.is_weathered(sample))
        photos = [
            Photo.of_source(line.source_name, line.source, line.sha256, sample, line.source_orientation)
            for sample, line in lines
        ]
        return replace(self, weather=self.weather.with_photos(photos, progress=progress))

    def start_epoch(self, trainer: Any) -> Self | None:
        """Return the weather if the trainer's next epoch may have some, and keep an early epoch from being its best.

        Under a time limit the number of epochs is not known, so the schedule goes by the clock.
        """
        due: Self | None
        if trainer.args.time:
            seconds = 3600 * trainer.args.time
            due = replace(self, not_before=trainer.train_time_start + self.start * seconds)
            is_early = time() - trainer.train_time_start < (self.start + 1) / 2 * seconds
        else:
            due = self if trainer.epoch + 1 >= self.first_epoch else None
            is_early = trainer.epoch + 1 <= (self.first_epoch + trainer.epochs + 1) // 2
        if is_early:
            # Val is clear, so it would favour an epoch that has learned little of the weather, or stop before it.
            trainer.best_fitness, trainer.stopper.best_fitness, trainer.stopper.best_epoch = None, 0.0, trainer.epoch
        return due

    def apply(self, label: dict[str, Any], names: Sequence[str] | None = None, seed: int | None = None) -> None:
        """Weather the BGR image in what `get_image_and_label` returned, and drop the objects that this erases.

        `names` are the classes of its objects. Without a seed, the draw is from Python's global generator, as are
        Ultralytics' own: it is seeded for each worker.
        """
        if time() < self.not_before:
            return
        instances, size = label["instances"], label["img"].shape[1::-1]
        centres, halves = instances.bboxes[:, :2] * size, instances.bboxes[:, 2:] * size / 2
        out = self.weather(
            label["img"],
            boxes=np.hstack([centres - halves, centres + halves]),
            labels=names,
            polygons=instances.segments * size if len(instances.segments) else None,
            name=label["im_file"],
            bgr=True,
            seed=seed,
        )
        label["img"] = out.image
        if not out.keep.all():
            label["cls"], label["instances"] = label["cls"][out.keep], instances[out.keep]

    def effects(self) -> list[str]:
        """The name of every effect that may be drawn."""
        return [effect.name for step in self.weather.renderer.conditions.values() for effect in step.effects()]

    def describe(self) -> dict[str, Any]:
        """What a run records. It is resumed only if this is the same, so the form must not change."""
        weather = self.weather
        conditions, raised = weather.renderer.describe()
        always = {
            "conditions": conditions,
            "weights": list(weather.weights.values()),
            "share": weather.share,
            "first_epoch": self.first_epoch,
        }
        in_use = {
            "depth": weather.renderer.depth and weather.recipe.depth.model_dump(mode="json"),
            "min_contrast": weather.recipe.min_contrast,
            "versions": raised,
        }
        return always | {key: value for key, value in in_use.items() if value}
