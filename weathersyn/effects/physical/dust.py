"""Sand and dust in the air."""

from typing import TYPE_CHECKING, Annotated

import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn.effects.physical.depth_fog import Haze
from weathersyn.effects.ranges import Between, Colour, Range

if TYPE_CHECKING:
    from weathersyn.effects.physical.stage import Stage


class Dust(Haze):
    """Dust that thickens with distance, takes out blue before red, and tints the daylight."""

    name = "dust"
    sweep_range = "visibility_m", 1000, 20
    fit_ranges = {
        "visibility_m": (15.0, 1200.0),
        "setback_m": (0.0, 60.0),
        "airlight": (0.1, 1.0),
        "saturation": (0.25, 1.8),
        "redness": (-0.4, 0.4),
        "tone_curve": (0.01, 1.0),
    }

    colour: Colour = (222, 169, 103)
    """The hue of the air, as red, green and blue from 0 to 255. `airlight` is that of its brightest channel."""

    saturation: Annotated[Range, Between(0, 2)] = (0.7, 1.2)
    """0 is grey, 1 is `colour`, and more is deeper."""

    redness: Annotated[Range, Between(-0.5, 0.5)] = (0.0, 0.2)
    """The hue's lean to red, or below zero to yellow."""

    def paint(self, stage: "Stage", *, airlight: float, saturation: float, redness: float, **haze: float) -> Pixels:
        colour = np.maximum(self.colour, 1.0) / max(*self.colour, 1)
        # Dim dust has been filtered more, and is redder. As a darker yellow it would look olive.
        lean = (redness + 0.6 * max(0.6 - airlight, 0)) * min(saturation, 1) / 2
        hue = (colour ** (2.2 * saturation) * [1, 1 - lean, 1]).reshape(3, 1, 1)
        stage.lighting.gain = (hue**0.7).astype(np.float32)  # the daylight has come down through the dust as well
        stage.lighting.withering, stage.lighting.by_colour = 0.7 * min(saturation, 1), (0.93, 1.1)
        return self._haze(stage, (airlight * hue).astype(np.float32), **haze)
