"""Weather that is drawn while training, afresh each time that an image is loaded."""

import random
from dataclasses import dataclass
from typing import Any, Self

import cv2

from weathersyn.effects import Step
from weathersyn.effects.base import Image
from weathersyn.errors import WeathersynError
from weathersyn.recipe import Recipe
from weathersyn.recipe.steps import dump_step

DEFAULT_SHARE = 0.25


@dataclass(frozen=True)
class LiveWeather:
    conditions: dict[str, Step]
    weights: list[float]
    share: float
    first_epoch: int
    """Counted from 1."""

    @classmethod
    def from_recipe(cls, recipe: Recipe, epochs: int, share: float | None, first_epoch: int | None) -> Self:
        """The conditions that the recipe trains on, in its shares, or all of them if it trains on clear alone."""
        weathers = {name: step for name, step in recipe.synthetic_conditions.items() if step.effects()}
        if not weathers:
            raise WeathersynError("--weather: the recipe has no condition with an effect")
        chosen = recipe.split_conditions.train or ()
        shares = chosen if isinstance(chosen, dict) else dict.fromkeys(chosen, 1.0)
        shares = {name: shares[name] for name in weathers if shares.get(name)} or dict.fromkeys(weathers, 1.0)
        share = DEFAULT_SHARE if share is None else share
        first_epoch = epochs // 2 + 1 if first_epoch is None else first_epoch
        if not 0 < share <= 1:
            raise WeathersynError(f"--weather-share: expected more than 0 and at most 1, got {share}")
        if not 1 <= first_epoch <= epochs:
            raise WeathersynError(f"--weather-start: expected an epoch from 1 to {epochs}, got {first_epoch}")
        return cls({name: weathers[name] for name in shares}, list(shares.values()), share, first_epoch)

    def __call__(self, bgr: Image) -> Image:
        """Draws from Python's global generator, as Ultralytics' augmentations do: it is seeded for each worker."""
        if random.random() >= self.share:
            return bgr
        [step] = random.choices(list(self.conditions.values()), self.weights)
        weathered = step(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), random.getrandbits(63))
        return cv2.cvtColor(weathered, cv2.COLOR_RGB2BGR)  # type: ignore[return-value]

    def describe(self) -> dict[str, Any]:
        conditions = {name: dump_step(step) for name, step in self.conditions.items()}
        return {"conditions": conditions, "weights": self.weights, "share": self.share, "first_epoch": self.first_epoch}
