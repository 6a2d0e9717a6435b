"""What the published effects share: numbers that count in pixels, and ImageNet-C's five severities."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from weathersyn._utils.pixels import Pixels
from weathersyn.effects.base import Drawn, Effect
from weathersyn.effects.ranges import Between, WholeRange

LARGEST_REFERENCE = 8192
"""Textures are drawn at the reference size, so it bounds their time and memory."""


def _one_message(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError(f"expected a whole number from 1 to {LARGEST_REFERENCE}, or 'native', got {value!r}") from None


ReferenceSize = Annotated[
    Annotated[int, Field(ge=1, le=LARGEST_REFERENCE, strict=True)] | Literal["native"],
    WrapValidator(_one_message),
    Field(description="The long side at which sizes in pixels hold, or 'native' for the image's own."),
]


class ScaledEffect(Effect):
    """An effect that looks alike at every image size, unless its `reference_size` is "native"."""

    reference_size: ReferenceSize = 640

    def _long_side(self, image: Pixels) -> int:
        """The image's long side, in the pixels that the parameters count in."""
        return max(image.shape[:2]) if self.reference_size == "native" else self.reference_size

    def _scale(self, image: Pixels) -> float:
        """How many of the image's pixels make one pixel of the parameters."""
        return int(max(image.shape[:2])) / self._long_side(image)


def reduced(image: Pixels, factor: float) -> tuple[int, int]:
    """The image's height and width divided by `factor`."""
    return max(round(image.shape[0] / factor), 1), max(round(image.shape[1] / factor), 1)


Severity = Annotated[WholeRange, Between(1, 5, whole=True)]


class GradedEffect(ScaledEffect):
    """An effect whose `severity` supplies the parameters that are left out."""

    by_severity: ClassVar[dict[str, tuple[float, float, float, float, float]]]

    def draw(self, rng: np.random.Generator) -> Drawn:
        drawn = super().draw(rng)
        grade = drawn["severity"] - 1
        return drawn | {name: values[grade] for name, values in self.by_severity.items() if drawn[name] is None}
