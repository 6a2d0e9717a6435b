"""Fog that thickens with distance."""

import math
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import model_validator

from weathersyn._utils.pixels import Pixels
from weathersyn.effects.physical.base import PhysicalEffect
from weathersyn.effects.ranges import Between, LogBetween, Range

if TYPE_CHECKING:
    from weathersyn.depth.planes import Plane
    from weathersyn.effects.physical.stage import Stage


_LEAST_SEEN = 0.25
"""The transmission that leaves a dark object 5% of its contrast in grey levels, with some to spare."""


class Haze(PhysicalEffect):
    """Anything that hangs in the air."""

    visibility_m: Annotated[Range, LogBetween(1, 100_000)] = (50.0, 400.0)
    """The distance at which 5% of the contrast is left."""

    airlight: Annotated[Range, Between(0, 1)] = (0.35, 0.75)
    """The brightness of the air, in linear light, where white is 1."""

    unevenness: Annotated[Range, Between(0, 1)] = 0.3
    """By what share the density varies from patch to patch, and the air darkens from the sky down to the road."""

    setback_m: Annotated[Range, Between(0, 10_000)] = 0.0
    """Added to every distance, as if the picture had been taken from further back with a longer lens."""

    overcast: Annotated[Range, Between(0, 1)] = 0.0
    """How far the sunlight is gone from the scene behind the haze."""

    lamps: Annotated[Range, Between(0, 1)] = 0.0
    """The share of the labelled vehicles that have their lamps on. It is doubled in the lane ahead."""

    tone_curve: Annotated[Range, Between(0, 1)] = 0.8
    """How far the camera keeps near things dark. If you give `airlight` and not this, it is 0: plain linear light."""

    keep_visible: Annotated[Range, Between(0, 1)] = 0.0
    """The air is thinned where needed to keep this share of a still image's labelled objects in sight."""

    @model_validator(mode="before")
    @classmethod
    def _linear_with_airlight(cls, given: Any) -> Any:
        """Whoever states the air's light gets Koschmieder's law for it, with no camera in between."""
        return {"tone_curve": 0.0} | given if isinstance(given, dict) and "airlight" in given else given

    def _haze(
        self,
        stage: "Stage",
        air: "Plane",
        *,
        visibility_m: float,
        unevenness: float,
        setback_m: float,
        overcast: float,
        lamps: float,
        tone_curve: float,
        keep_visible: float,
    ) -> Pixels:
        from weathersyn.depth.planes import smoothstep
        from weathersyn.effects.physical.lamps import shine, vehicle_lamps

        x0, y0, x1, y1 = np.array([one[:4] for one in stage.scene.objects]).reshape(-1, 4).T
        lighting, distances = (
            stage.lighting,
            sorted(1 / stage.at(stage.scene.inverse_depth, (x0 + x1) / 2, (y0 + y1) / 2)),
        )
        extinction = _thickness(0.05, tone_curve) / visibility_m
        if keep_visible and distances and not stage.scene.moment:  # in a video, the fog would follow the objects
            farthest = float(distances[math.ceil(keep_visible * len(distances)) - 1]) + setback_m
            extinction = min(extinction, _thickness(_LEAST_SEEN, tone_curve) / farthest)
        density = 1 + unevenness * (
            0.7 * stage.patches(0.4, 0.2, drift=0.03) + 0.3 * stage.patches(0.13, 0.07, drift=0.05)
        )
        if overcast:
            stage.overcast(overcast, stage.light(), air)
        # The camera exposes for the bright air, and the things in it come out darker.
        lighting.gain = lighting.gain * ((1 - 0.45 * tone_curve) * (1 - 0.4 * overcast))
        lighting.grey = stage.under_sky() * np.float32(min(extinction * 300 + 2 * overcast, 1))
        lighting.setback_m, lighting.toe = setback_m, tone_curve
        downward = smoothstep(stage.below / 0.45 + 0.4) * np.ones_like(density)
        lighting.air_level = 1 - np.float32(min(1.5 * unevenness, 0.6) * stage.certainty) * downward
        stage.veil(density * np.float32(extinction), air)
        if lamps:
            power = 0.5 * math.exp(-extinction * setback_m / 2)
            shine(stage, vehicle_lamps(stage, lamps), power=power, halo=1, extinction=extinction / 2)
        return stage.expose()


def _thickness(left: float, toe: float) -> float:
    """The optical thickness that leaves `left` of the contrast, where a veil v is recorded as v (1 - toe + toe v)."""
    veil = 2 * (1 - left) / (1 - toe + math.sqrt((1 - toe) ** 2 + 4 * toe * (1 - left)))
    return -math.log(1 - veil)


class DepthFog(Haze):
    """Uneven fog that thickens with distance, by its visibility in metres."""

    name = "depth_fog"
    sweep_range = "visibility_m", 1000, 20
    fit_ranges = {
        "visibility_m": (15.0, 1200.0),
        "setback_m": (0.0, 60.0),
        "airlight": (0.05, 1.0),
        "warmth": (-0.4, 0.15),
        "tone_curve": (0.01, 1.0),
    }

    warmth: Annotated[Range, Between(-0.9, 0.9)] = (-0.08, 0.04)
    """The air's lean to orange, or below zero to blue."""

    def paint(self, stage: "Stage", *, airlight: float, warmth: float, **haze: float) -> Pixels:
        from weathersyn.effects.physical.stage import tinted

        return self._haze(stage, tinted(airlight, warmth), **haze)
