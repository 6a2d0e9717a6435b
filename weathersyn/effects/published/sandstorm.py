"""The sandstorm of VPCW-YOLO."""

from typing import Annotated

from weathersyn._utils.pixels import Pixels
from weathersyn.effects.published.cloud_fog import Clouded
from weathersyn.effects.ranges import Between, Colour, Range


class Sandstorm(Clouded):
    """Patchy fog, tinted the colour of sand and brightened."""

    name = "sandstorm"
    sweep_range = "tint", 0.2, 0.95

    tint: Annotated[Range, Between(0, 1)] = 0.6
    """The share of the result that is the sand's colour."""

    colour: Colour = (222, 169, 103)
    """The sand's red, green and blue, from 0 to 255."""

    brightness_shift: Annotated[Range, Between(-1, 1)] = 0.1
    """Added to every channel, where white is 1."""

    def apply(
        self,
        image: Pixels,
        *,
        severity: int,
        thickness: float,
        decay: float,
        tint: float,
        brightness_shift: float,
        seed: int,
    ) -> Pixels:
        offset = [tint * level + 255 * brightness_shift for level in self.colour]
        return self._cloud_over(image, thickness, decay, seed, weight=1 - tint, offset=offset)
