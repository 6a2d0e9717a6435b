"""Fog that thickens with distance."""

from typing import TYPE_CHECKING, Annotated

import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn.effects.physical.base import PhysicalEffect
from weathersyn.effects.ranges import Between, LogBetween, Range

if TYPE_CHECKING:
    from weathersyn.depth.view import Plane
    from weathersyn.effects.physical.stage import Stage


class Haze(PhysicalEffect):
    """Anything that hangs in the air."""

    visibility_m: Annotated[Range, LogBetween(1, 100_000)] = (50.0, 400.0)
    """The distance at which 5% of the contrast is left."""

    airlight: Annotated[Range, Between(0, 1)] = (0.35, 0.75)
    """The brightness of the air, in linear light, where white is 1."""

    unevenness: Annotated[Range, Between(0, 1)] = 0.3
    """By what share the density varies from patch to patch."""

    setback_m: Annotated[Range, Between(0, 10_000)] = 0.0
    """Added to every distance, as if the picture had been taken from further back with a longer lens."""

    overcast: Annotated[Range, Between(0, 1)] = 0.0
    """How far the sunlight is gone from the scene behind the haze."""

    lamps: Annotated[Range, Between(0, 1)] = 0.0
    """The share of the vehicles that have their lamps on, where depth comes from the labels."""

    def _haze(
        self,
        stage: "Stage",
        air: "Plane",
        by_colour: "Plane | None" = None,
        *,
        visibility_m: float,
        unevenness: float,
        setback_m: float,
        overcast: float,
        lamps: float,
    ) -> Pixels:
        from weathersyn.effects.physical.lamps import shine, vehicle_lamps
        from weathersyn.effects.physical.stage import EXTINCTION

        extinction = EXTINCTION / visibility_m
        stage.overcast(overcast)
        if stage.view.measured is None:  # the backdrop stands in front of the sky, which is really endless
            hidden = np.float32(min(extinction * 1000, 1))
            stage.new_sky = stage.sky * hidden, (air / stage.gain[:, :1, :1]).ravel().tolist()
        density = 1 + unevenness * (0.7 * stage.patches(0.4, 0.2) + 0.3 * stage.patches(0.13, 0.07))
        stage.veil(density * np.float32(extinction), air, setback_m, by_colour)
        if lamps:
            power = 0.7 * float(np.exp(-extinction * setback_m / 2))
            shine(stage, vehicle_lamps(stage, lamps), power=power, halo=1, extinction=extinction / 2)
        return stage.expose()


class DepthFog(Haze):
    """Uneven fog that thickens with distance, by its visibility in metres."""

    name = "depth_fog"
    sweep_range = "visibility_m", 1000, 20
    fit_ranges = {
        "visibility_m": (15.0, 1200.0),
        "setback_m": (0.0, 60.0),
        "airlight": (0.05, 1.0),
        "warmth": (-0.4, 0.15),
        "overcast": (0.0, 1.0),
    }

    warmth: Annotated[Range, Between(-0.9, 0.9)] = (-0.08, 0.04)
    """The air's lean to orange, or below zero to blue."""

    def paint(self, stage: "Stage", *, airlight: float, warmth: float, **haze: float) -> Pixels:
        from weathersyn.effects.physical.stage import tinted

        return self._haze(stage, tinted(airlight, warmth), None, **haze)
