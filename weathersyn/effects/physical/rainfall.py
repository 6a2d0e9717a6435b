"""Rain by its rate."""

from typing import TYPE_CHECKING, Annotated

import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn.effects.physical.base import PhysicalEffect
from weathersyn.effects.ranges import Between, LogBetween, Range

if TYPE_CHECKING:
    from weathersyn.effects.physical.stage import Stage

_DROP_BRIGHTNESS = 3
"""A drop gathers light from most of the sky, and so shows more than its share of the exposure."""


class Rainfall(PhysicalEffect):
    """Rain in mm/h: streaks of the near drops, a veil of the far ones, a grey sky and a wet road."""

    name = "rainfall"
    sweep_range = "rate_mm_h", 2, 300
    fit_ranges = {"rate_mm_h": (1.0, 120.0), "airlight": (0.35, 0.95), "overcast": (0.5, 1.0), "wetness": (0.3, 1.0)}

    rate_mm_h: Annotated[Range, LogBetween(0.1, 300)] = (5.0, 60.0)
    """2.5 is light rain, 10 heavy and 50 violent."""

    shutter_ms: Annotated[Range, LogBetween(0.1, 40)] = (2.0, 10.0)
    """The exposure time, over which a drop draws its streak."""

    wind_deg: Annotated[Range, Between(-60, 60)] = (-20.0, 20.0)
    """The lean from vertical. Positive runs down and to the right."""

    overcast: Annotated[Range, Between(0, 1)] = (0.5, 1.0)
    """How far the sunlight and the blue of the sky are gone."""

    wetness: Annotated[Range, Between(0, 1)] = (0.4, 1.0)
    """How dark the road is, and how much it mirrors."""

    airlight: Annotated[Range, Between(0, 1)] = (0.5, 0.85)
    """The brightness of the sky and the veil, in linear light."""

    lamps: Annotated[Range, Between(0, 1)] = 0.0
    """The share of the labelled vehicles that have their lamps on. It is doubled in the lane ahead."""

    def paint(
        self,
        stage: "Stage",
        *,
        rate_mm_h: float,
        shutter_ms: float,
        wind_deg: float,
        overcast: float,
        wetness: float,
        airlight: float,
        lamps: float,
    ) -> Pixels:
        from weathersyn.effects.kernels.sprites import add_particles
        from weathersyn.effects.physical.ground import wet
        from weathersyn.effects.physical.lamps import shine, vehicle_lamps
        from weathersyn.effects.physical.precipitation import Precipitation
        from weathersyn.effects.physical.stage import tinted

        rain, light, sky = Precipitation.rain(rate_mm_h), stage.light(), tinted(airlight, -0.03)
        stage.overcast(overcast, light, sky)
        if wetness:
            wet(stage, wetness, light, sky)
        stage.veil(rain.extinction, sky)
        if lamps:
            shine(stage, vehicle_lamps(stage, lamps), power=0.3, halo=0.3)
        drops, out = rain.near_particles(stage, shutter_ms, wind_deg, sway_deg=3), stage.expose()
        drops[:, 5] = np.minimum(drops[:, 5] * _DROP_BRIGHTNESS, 1)
        add_particles(out, drops, 255 * min(np.sqrt(airlight), 1))
        return out
