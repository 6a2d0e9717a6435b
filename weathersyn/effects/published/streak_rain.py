"""The rain of "Detecting Pedestrians on Streets of European Cities"."""

from typing import Annotated

import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import frame_seed
from weathersyn.effects.published.base import ReferenceSize, ScaledEffect, reduced
from weathersyn.effects.ranges import Between, Range, WholeRange, Within, ends


class StreakRain(ScaledEffect):
    """Short white streaks over a darkened scene."""

    name = "streak_rain"
    sweep_range = "intensity", 0.1, 1
    textured = True
    restless = True
    reference_size: ReferenceSize = 1920

    intensity: Annotated[Range, Between(0, 1)] = 0.5
    """The share of `max_streaks` that is drawn."""

    max_streaks: Annotated[WholeRange, Between(0, 50_000, whole=True)] = 2000
    """How many streaks an intensity of 1 gives."""

    length: Annotated[WholeRange, Within(1, 500, whole=True)] = (15, 24)
    """In pixels, drawn for each streak."""

    angle_rad: Annotated[Range, Within(-1, 1)] = (0.2, 0.5)
    """The lean from vertical, drawn for each streak. Positive runs down and to the right."""

    thickness: Annotated[Range, Between(1, 20)] = 2.0
    """In pixels."""

    blur_width: Annotated[Range, Between(1, 99)] = 7.0
    """The width of the streaks' sideways box blur, in pixels."""

    opacity: Annotated[Range, Between(0, 1)] = 0.3
    """The share of the result that is the layer of white streaks on black."""

    def apply(
        self,
        image: Pixels,
        *,
        intensity: float,
        max_streaks: int,
        thickness: float,
        blur_width: float,
        opacity: float,
        seed: int,
        frame: int = 0,
    ) -> Pixels:
        from weathersyn.effects.kernels.blend import mix
        from weathersyn.effects.kernels.resample import fit
        from weathersyn.effects.kernels.streaks import streak_layer

        rng, count, scale = (
            np.random.default_rng(frame_seed(seed, frame)),
            int(max_streaks * intensity),
            self._scale(image),
        )
        shortest, longest = map(int, ends(self.length))
        streaks = streak_layer(
            reduced(image, max(scale, 1)),
            min(scale, 1),
            starts=rng.random((2, count)),
            lengths=rng.integers(shortest, longest + 1, count),
            angles=rng.uniform(*ends(self.angle_rad), count),
            thickness=thickness,
            blur_width=blur_width,
        )
        return mix(image, 1 - opacity, fit(streaks, image.shape[:2]), opacity)
