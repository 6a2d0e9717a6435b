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
    }

    colour: Colour = (222, 169, 103)
    """The hue of the air, as red, green and blue from 0 to 255. `airlight` is that of its brightest channel."""

    saturation: Annotated[Range, Between(0, 2)] = (0.5, 1.1)
    """0 is grey, 1 is `colour`, and more is deeper."""

    redness: Annotated[Range, Between(-0.5, 0.5)] = (-0.1, 0.1)
    """The hue's lean to red, or below zero to yellow."""

    def paint(self, stage: "Stage", *, airlight: float, saturation: float, redness: float, **haze: float) -> Pixels:
        colour = np.maximum(self.colour, 1.0) / max(*self.colour, 1)
        hue = (colour ** (2.2 * saturation) * [1, 1 - redness * saturation / 2, 1]).reshape(3, 1, 1)
        stage.scale(np.sqrt(hue).astype(np.float32))  # the daylight has come down through the dust as well
        by_colour = np.array([0.85, 1, 1.25], np.float32).reshape(3, 1, 1)
        return self._haze(stage, (airlight * hue).astype(np.float32), by_colour, **haze)
