"""The fog of Image-Adaptive YOLO, as VPCW-YOLO sets it."""

import math
from typing import Annotated

from weathersyn._utils.pixels import Pixels
from weathersyn.effects.published.base import ScaledEffect
from weathersyn.effects.ranges import Between, Range


class RadialFog(ScaledEffect):
    """Even grey fog that is thickest in the centre of the image."""

    name = "radial_fog"
    sweep_range = "beta", 0.02, 0.2

    beta: Annotated[Range, Between(0, 10)] = 0.08
    """The fog's density: exp(-beta * depth) of the scene shows through."""

    brightness: Annotated[Range, Between(0, 1)] = 0.8
    """The fog's grey, where white is 1."""

    falloff: Annotated[Range, Between(0, 10)] = 0.04
    """Depth is the square root of the long side, less this for each pixel from the centre."""

    def apply(self, image: Pixels, *, beta: float, brightness: float, falloff: float) -> Pixels:
        from weathersyn.effects.kernels.blend import veil
        from weathersyn.effects.kernels.radial import radial_opacity

        centre_depth = math.sqrt(self._long_side(image))
        opacity = radial_opacity(image.shape[:2], beta * centre_depth, beta * falloff / self._scale(image))
        return veil(image, opacity, 255 * brightness)
