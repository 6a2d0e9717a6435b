"""The fog of "Detecting Pedestrians on Streets of European Cities"."""

from typing import Annotated

from weathersyn._utils.pixels import Pixels
from weathersyn.effects.published.base import ReferenceSize, ScaledEffect
from weathersyn.effects.ranges import Between, Range, WholeRange


class WhiteFog(ScaledEffect):
    """An even fade to white, slightly blurred."""

    name = "white_fog"
    sweep_range = "intensity", 0.2, 0.95
    reference_size: ReferenceSize = 1920

    intensity: Annotated[Range, Between(0, 1)] = 0.5
    """The share of the result that is white."""

    blur_radius: Annotated[WholeRange, Between(0, 49, whole=True)] = 3
    """The Gaussian blur is 2 * blur_radius + 1 pixels wide."""

    def apply(self, image: Pixels, *, intensity: float, blur_radius: int) -> Pixels:
        from weathersyn.effects.kernels.glare import glare

        return glare(image, 1 - intensity, 255 * intensity, blur_radius, self._scale(image))
