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
    fit_ranges = {"rate_mm_h": (1.0, 200.0), "airlight": (0.1, 0.9), "overcast": (0.3, 1.0), "wetness": (0.0, 1.0)}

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

    airlight: Annotated[Range, Between(0, 1)] = (0.35, 0.6)
    """The brightness of the veil, in linear light."""

    lamps: Annotated[Range, Between(0, 1)] = 0.0
    """The share of the vehicles that have their lamps on, where depth comes from the labels."""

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
        from weathersyn.effects.physical.lamps import shine, vehicle_lamps
        from weathersyn.effects.physical.precipitation import Precipitation
        from weathersyn.effects.physical.stage import tinted

        rain = Precipitation.rain(rate_mm_h)
        if wetness:
            _wet(stage, wetness)
        stage.overcast(overcast)
        stage.veil(rain.extinction, tinted(airlight, -0.04))
        if lamps:
            shine(stage, vehicle_lamps(stage, lamps), power=0.5, halo=0.4, gloss=wetness)
        drops = rain.near_particles(stage, shutter_ms, wind_deg, sway_deg=3)
        drops[:, 5] = np.minimum(drops[:, 5] * _DROP_BRIGHTNESS, 1)
        out = stage.expose()
        add_particles(out, drops, 255 * min(np.sqrt(1.5 * airlight), 1))
        return out


def _wet(stage: "Stage", wetness: float) -> None:
    """Water darkens the road and mirrors what stands above it, smeared downward and most at a grazing angle."""
    wet = stage.road * (wetness * (0.75 + 0.25 * stage.patches(0.2, 0.04)))
    above = np.searchsorted(stage.y, 2 * stage.horizon + 0.02 - stage.y).clip(0, len(stage.y) - 1)
    below = np.maximum(stage.y - stage.horizon, 0)[:, None] / stage.focal
    mirrored = np.array([stage.blurred(plane[above], 0.01, 0.07) for plane in stage.light])
    mirrored += 0.7 * (mirrored[1] - mirrored)  # most of it is sky, which is no longer blue
    stage.scale(1 - 0.6 * wet)
    stage.glow += mirrored * (wet * (0.5 / (1 + 4 * below)))
