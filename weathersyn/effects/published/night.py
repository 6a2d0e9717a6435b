"""The night of "Detecting Pedestrians on Streets of European Cities"."""

from typing import Annotated

from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import frame_seed
from weathersyn.effects.published.base import ReferenceSize, ScaledEffect
from weathersyn.effects.ranges import Between, Colour, Range


class Night(ScaledEffect):
    """Darkened, tinted blue and noisy."""

    name = "night"
    sweep_range = "intensity", 0.2, 0.95
    textured = True
    restless = True
    reference_size: ReferenceSize = 1920

    intensity: Annotated[Range, Between(0, 1)] = 0.5
    """The share of the light that is lost."""

    tint: Annotated[Range, Between(0, 1)] = 0.1
    """The share of the result that is the night's colour."""

    colour: Colour = (0, 0, 30)
    """The night's red, green and blue, from 0 to 255."""

    noise_sd: Annotated[Range, Between(0, 255)] = 10.0
    """The standard deviation of the noise in each pixel and channel, in grey levels."""

    def apply(
        self, image: Pixels, *, intensity: float, tint: float, noise_sd: float, seed: int, frame: int = 0
    ) -> Pixels:
        from weathersyn.effects.kernels.grain import add_grain

        gain, offset = (1 - intensity) * (1 - tint), [tint * level for level in self.colour]
        grain_px = max(self._scale(image), 1)  # in an image above the reference size, a draw covers several pixels
        return add_grain(image, gain, offset, noise_sd, grain_px, frame_seed(seed, frame))
