"""Snow by its rate."""

from typing import TYPE_CHECKING, Annotated

import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn.effects.physical.base import PhysicalEffect
from weathersyn.effects.ranges import Between, LogBetween, Range

if TYPE_CHECKING:
    from weathersyn.effects.physical.stage import Stage


class Snowfall(PhysicalEffect):
    """Snow in mm/h of water: near flakes, a veil of the far ones, a grey sky and snow on the ground."""

    name = "snowfall"
    sweep_range = "rate_mm_h", 0.2, 20
    fit_ranges = {"rate_mm_h": (0.1, 15.0), "cover": (0.25, 1.0), "airlight": (0.25, 1.0)}

    rate_mm_h: Annotated[Range, LogBetween(0.001, 20)] = (0.5, 5.0)
    """As melted water. 1 is about a centimetre of snow an hour, and over 2.5 is heavy."""

    cover: Annotated[Range, Between(0, 1)] = (0.3, 0.9)
    """The share of the ground that is white. The rest, in the middle of the road, is dark and wet."""

    shutter_ms: Annotated[Range, LogBetween(0.1, 40)] = (1.0, 8.0)
    """The exposure time, over which a flake draws its trail."""

    wind_deg: Annotated[Range, Between(-50, 50)] = (-35.0, 35.0)
    """The lean from vertical. Positive runs down and to the right."""

    overcast: Annotated[Range, Between(0, 1)] = (0.5, 0.9)
    """How far the sunlight and the blue of the sky are gone."""

    airlight: Annotated[Range, Between(0, 1)] = (0.6, 0.85)
    """The brightness of the veil and of the snow, in linear light."""

    lamps: Annotated[Range, Between(0, 1)] = 0.0
    """The share of the labelled vehicles that have their lamps on. It is doubled in the lane ahead."""

    def paint(
        self,
        stage: "Stage",
        *,
        rate_mm_h: float,
        cover: float,
        shutter_ms: float,
        wind_deg: float,
        overcast: float,
        airlight: float,
        lamps: float,
    ) -> Pixels:
        from weathersyn.effects.kernels.sprites import add_particles
        from weathersyn.effects.physical.ground import settle
        from weathersyn.effects.physical.lamps import shine, vehicle_lamps
        from weathersyn.effects.physical.precipitation import Precipitation
        from weathersyn.effects.physical.stage import tinted

        snow, light, white = Precipitation.snow(rate_mm_h), stage.light(), tinted(airlight, -0.05)
        stage.overcast(overcast, light, white)
        if cover:
            stage.lighting.withering = min(1.5 * cover, 1)
            settle(stage, cover, white, light)
        stage.veil(snow.extinction, white)
        if lamps:
            shine(stage, vehicle_lamps(stage, lamps), power=0.3, halo=0.3)
        flakes, out = snow.near_particles(stage, shutter_ms, wind_deg, sway_deg=20), stage.expose()
        flakes[:, 5] = np.sqrt(flakes[:, 5])  # blended in grey levels, where a little white over dark goes far
        add_particles(out, flakes, 255 * min(np.sqrt(1.3 * airlight), 1))
        return out
