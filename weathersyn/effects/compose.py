"""Steps made of other steps."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    Field,
    InstanceOf,
    PositiveFloat,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import derive_seed
from weathersyn.depth import View
from weathersyn.effects.base import Drawn, Effect, Step


class _Group(Step):
    steps: tuple[InstanceOf[Step], ...]

    @model_serializer(mode="wrap")
    def _with_named_steps(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> dict[str, Any]:
        """As a recipe writes them. Dumped as the declared `Step`, each would keep nothing but its probability."""
        settings = dict(dump(self))
        if settings.pop("steps", None) is not None:
            settings["steps"] = [{step.name: step.model_dump(mode=info.mode)} for step in self.steps]
        return settings

    def effects(self) -> list[Effect]:
        return [effect for step in self.steps for effect in step.effects()]


class Compose(_Group):
    """Apply steps in order."""

    name = "sequence"

    def __init__(self, steps: Sequence[Step] = (), **settings: Any) -> None:
        super().__init__(steps=tuple(steps), **settings)

    def _render(self, image: Pixels, seed: int, view: View | None) -> tuple[Pixels, list[Drawn]]:
        applied: list[Drawn] = []
        for position, step in enumerate(self.steps):
            image, drawn = step.render(image, derive_seed(seed, position), view)
            applied += drawn
        return image, applied


class OneOf(_Group):
    """Apply one of the steps, chosen per image."""

    name = "one_of"

    weights: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] | None = None
    """The relative chance of each step. Equal if left out."""

    def __init__(self, steps: Sequence[Step] = (), **settings: Any) -> None:
        super().__init__(steps=tuple(steps), **settings)

    @model_validator(mode="after")
    def _one_weight_a_step(self) -> Self:
        if not self.steps:
            raise ValueError("expected at least one step to choose from")
        if self.weights and len(self.weights) != len(self.steps):
            raise ValueError(f"expected one weight for each of the {len(self.steps)} steps, got {len(self.weights)}")
        return self

    def _render(self, image: Pixels, seed: int, view: View | None) -> tuple[Pixels, list[Drawn]]:
        weights = np.array(self.weights or [1.0] * len(self.steps))
        chosen = int(
            np.random.default_rng(derive_seed(seed, self.name)).choice(len(weights), p=weights / weights.sum())
        )
        return self.steps[chosen].render(image, derive_seed(seed, chosen), view)
