"""`add_weather`: weather in stock Ultralytics, through its callbacks. Importing this module needs no torch."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import time
from typing import Any, TypeVar

from weathersyn._utils.seeds import derive_seed
from weathersyn.augmentation.random_weather import RandomWeather, photo_of_file
from weathersyn.datasets.built import open_dataset
from weathersyn.datasets.manifest import ManifestLine, is_built
from weathersyn.depth.photo import Photo
from weathersyn.detectors.training.weather import LiveWeather
from weathersyn.errors import WeathersynError
from weathersyn.recipe.loading import RecipeLike

Model = TypeVar("Model")

_TASKS = "detect", "segment", "pose", "obb"
_EVENTS = "on_train_start", "on_train_epoch_start", "on_train_end"
_OLDEST_ULTRALYTICS = 8, 4, 190
"""It is known to hand a model's callbacks to the process of each GPU. One that did not would train without weather."""


def add_weather(model: Model, recipe: RecipeLike | RandomWeather, *, start: float | None = None) -> Model:
    """Give the training images of an `ultralytics.YOLO` a recipe's weather, in every later `model.train(...)`.

    `start` is the fraction of the epochs that pass before the weather starts, by default the recipe's
    `schedule.start`. For another share of the images or source of depth, pass a `RandomWeather`. A second call
    replaces the first. The checkpoints hold nothing of this, so call it again on a model that is loaded to resume.
    """
    callbacks = _callbacks_of(model)
    weather = recipe if isinstance(recipe, RandomWeather) else RandomWeather(recipe)
    start = weather.recipe.schedule.start if start is None else start
    if not isinstance(start, int | float) or not 0 <= start < 1:
        raise WeathersynError(f"`start`: expected a fraction of the epochs, from 0 to below 1, got {start!r}")
    own = _Callbacks(weather, start)
    for event in _EVENTS:
        others = [one for one in callbacks[event] if not isinstance(getattr(one, "__self__", None), _Callbacks)]
        callbacks[event] = [*others, getattr(own, event)]
    return model


def _callbacks_of(model: Any) -> dict[str, list[Any]]:
    if not any(kind.__module__ == "ultralytics.engine.model" for kind in type(model).__mro__):
        raise WeathersynError(f"`model`: expected an ultralytics.YOLO, got a {type(model).__name__}")
    from ultralytics import __version__

    if tuple(map(int, re.findall(r"\d+", __version__)[:3])) < _OLDEST_ULTRALYTICS:
        oldest = ".".join(map(str, _OLDEST_ULTRALYTICS))
        raise WeathersynError(f"add_weather needs Ultralytics {oldest} or newer, and {__version__} is installed")
    if model.task not in _TASKS:
        raise WeathersynError(f"`model`: expected one of the tasks {', '.join(_TASKS)}, got {model.task}")
    callbacks: dict[str, list[Any]] = model.callbacks
    return callbacks


@dataclass
class _WeatheredLoad:
    """Takes the place of `get_image_and_label` on one dataset object, and is pickled with it for spawned workers.

    Mosaic loads each tile through that method, and `close_mosaic`, which replaces the transforms, leaves it alone.
    """

    load: Callable[[int], dict[str, Any]]
    live: LiveWeather
    class_names: dict[int, str]
    weathered: frozenset[str]
    """The paths of the images that have their weather from a build."""
    resumed_after: int

    def __call__(self, index: int) -> dict[str, Any]:
        label = self.load(index)
        if label["im_file"] not in self.weathered:
            names = [self.class_names[int(number)] for number in label["cls"].ravel()]
            # Ultralytics seeds a resumed run as it did the first epoch, whose weather would come again.
            self.live.apply(label, names, derive_seed(random.getrandbits(63), self.resumed_after))
        return label


class _Callbacks:
    """Ultralytics pickles them for the process of each GPU."""

    def __init__(self, weather: RandomWeather, start: float) -> None:
        self._weather, self._start = weather, start

    def on_train_start(self, trainer: Any) -> None:
        """Check the dataset and find its depth maps now, so that a mistake does not wait for the weather's start."""
        images = trainer.train_loader.dataset
        if not hasattr(images, "get_image_and_label") or getattr(images, "channels", 3) not in (1, 3):
            raise WeathersynError(
                f"add_weather needs one YOLODataset of colour or grey images, which this {type(images).__name__} is not"
            )
        built, self._weathered = _built_images(trainer.data, images.im_files)
        clear = [path for path in images.im_files if path not in self._weathered]
        if not clear:
            raise WeathersynError("add_weather applies to clear images, and every training image is weathered already")
        weather, start = self._weather, self._start
        if weather.needs_maps:
            weather = weather.with_photos([_photo(path, built.get(path)) for path in clear], progress=True)
        if trainer.args.time:  # the clock of a resumed run starts again
            start = max(start - trainer.start_epoch / trainer.epochs, 0)
        self._live = LiveWeather.from_start(weather, trainer.epochs, start)
        when = f"after {start:.0%} of the time" if trainer.args.time else f"from epoch {self._live.first_epoch}"
        _logger().info(
            f"weathersyn: {weather.share:.0%} of {len(clear):,} clear training images get weather {when}: "
            + ", ".join(weather.weights)
        )

    def on_train_epoch_start(self, trainer: Any) -> None:
        # Looked up each time, since Ultralytics builds a new loader after running out of memory.
        images, due = trainer.train_loader.dataset, self._live.start_epoch(trainer)
        if due and not isinstance(images.get_image_and_label, _WeatheredLoad):
            # A bound method would be pickled by its name, which is about to mean the replacement.
            load = vars(images).get("get_image_and_label") or partial(type(images).get_image_and_label, images)
            names = dict(trainer.data["names"])
            images.get_image_and_label = _WeatheredLoad(load, due, names, self._weathered, trainer.start_epoch)
            trainer.train_loader.reset()  # workers hold their own copies of the dataset

    def on_train_end(self, trainer: Any) -> None:
        load = trainer.train_loader.dataset.get_image_and_label
        if not isinstance(load, _WeatheredLoad) or time() < load.live.not_before:
            _logger().warning("weathersyn: the training ended before the weather's start, so the model has seen none")


def _logger() -> Any:
    from ultralytics.utils import LOGGER

    return LOGGER


def _built_images(data: dict[str, Any], paths: list[str]) -> tuple[dict[str, ManifestLine], frozenset[str]]:
    """If the data is a built dataset: the manifest's line for each of the paths, and those that have weather."""
    root = Path(data.get("path", ""))
    if not is_built(root):
        return {}, frozenset()
    manifest = {(root / name).resolve(): line for name, line in open_dataset(root).manifest.items()}
    lines = {path: line for path in paths if (line := manifest.get(Path(path).resolve()))}
    return lines, frozenset(path for path, line in lines.items() if line.parameters)


def _photo(path: str, line: ManifestLine | None) -> Photo:
    """A built dataset's maps are named after its source's images."""
    photo = photo_of_file(path)
    if line is None:
        return photo
    return Photo.of_source(line.source_name, line.source, photo.sha256, photo.sample, line.source_orientation)
