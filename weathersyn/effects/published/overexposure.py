"""The overexposure of "Detecting Pedestrians on Streets of European Cities"."""

from typing import Annotated

from weathersyn._utils.pixels import Pixels
from weathersyn.effects.published.base import ReferenceSize, ScaledEffect
from weathersyn.effects.ranges import Between, Range, WholeRange


class Overexposure(ScaledEffect):
    """Brightened until the highlights burn out, and slightly blurred."""

    name = "overexposure"
    sweep_range = "intensity", 0.1, 0.9
    reference_size: ReferenceSize = 1920

    intensity: Annotated[Range, Between(0, 1)] = 0.5
    """Added to every channel, where white is 1."""

    blur_radius: Annotated[WholeRange, Between(0, 49, whole=True)] = 2
    """The Gaussian blur is 2 * blur_radius + 1 pixels wide."""

    def apply(self, image: Pixels, *, intensity: float, blur_radius: int) -> Pixels:
        from weathersyn.effects.kernels.glare import glare

        return glare(image, 1, 255 * intensity, blur_radius, self._scale(image))
