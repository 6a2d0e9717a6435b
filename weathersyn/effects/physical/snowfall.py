"""Snow by its rate."""

from typing import TYPE_CHECKING, Annotated

import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn.depth.view import Plane, smoothstep
from weathersyn.effects.physical.base import PhysicalEffect
from weathersyn.effects.ranges import Between, LogBetween, Range

if TYPE_CHECKING:
    from weathersyn.effects.physical.stage import Stage


class Snowfall(PhysicalEffect):
    """Snow in mm/h of water: near flakes, a veil of the far ones, a grey sky and snow on the ground."""

    name = "snowfall"
    sweep_range = "rate_mm_h", 0.2, 20
    fit_ranges = {"rate_mm_h": (0.1, 15.0), "cover": (0.1, 1.0), "airlight": (0.25, 1.0)}

    rate_mm_h: Annotated[Range, LogBetween(0.05, 20)] = (0.5, 5.0)
    """As melted water. 1 is about a centimetre of snow an hour, and over 2.5 is heavy."""

    cover: Annotated[Range, Between(0, 1)] = (0.3, 1.0)
    """The share of the ground that is white."""

    shutter_ms: Annotated[Range, LogBetween(0.1, 40)] = (1.0, 8.0)
    """The exposure time, over which a flake draws its trail."""

    wind_deg: Annotated[Range, Between(-50, 50)] = (-35.0, 35.0)
    """The lean from vertical. Positive runs down and to the right."""

    overcast: Annotated[Range, Between(0, 1)] = (0.5, 0.9)
    """How far the sunlight and the blue of the sky are gone."""

    airlight: Annotated[Range, Between(0, 1)] = (0.5, 0.85)
    """The brightness of the veil and of the snow, in linear light."""

    lamps: Annotated[Range, Between(0, 1)] = 0.0
    """The share of the vehicles that have their lamps on, where depth comes from the labels."""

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
        from weathersyn.effects.physical.lamps import shine, vehicle_lamps
        from weathersyn.effects.physical.precipitation import Precipitation
        from weathersyn.effects.physical.stage import tinted

        snow, white = Precipitation.snow(rate_mm_h), tinted(airlight, -0.05)
        stage.overcast(overcast)
        stage.scale(1 + cover * overcast)  # white ground lights everything from below
        if stage.new_sky:
            stage.new_sky = stage.new_sky[0], (white / stage.gain[:, :1, :1]).ravel().tolist()
        if cover:
            _settle(stage, cover, white)
        stage.veil(snow.extinction, white)
        if lamps:
            shine(stage, vehicle_lamps(stage, lamps), power=0.5, halo=0.4)
        flakes, out = snow.near_particles(stage, shutter_ms, wind_deg, sway_deg=20), stage.expose()
        flakes[:, 5] = np.sqrt(flakes[:, 5])  # blended in grey levels, where a little white over dark goes far
        add_particles(out, flakes, 255 * min(np.sqrt(1.3 * airlight), 1))
        return out


def _settle(stage: "Stage", cover: float, white: Plane) -> None:
    """Snow lies in drifts and between tracks that run to the horizon. The ground's own texture shows through."""
    lanes = stage.rng.uniform(-1, 1, 256).astype(np.float32)
    below = np.maximum(stage.y - stage.horizon, 0.01)[:, None]
    sideways = (stage.x - stage.width / 2) / below * np.float32(2 * stage.view.geometry.camera_height_m)
    tracks = stage.blurred(lanes.take(np.floor(sideways).astype(np.intp), mode="wrap"), 0.016)
    tracks *= smoothstep((below - 0.02) / 0.08)  # further off they are finer than the grid
    drifts = 0.45 * tracks + 0.35 * stage.patches(0.25, 0.06) + 0.2 * stage.patches(0.03, 0.012)
    lying = stage.road * smoothstep(2 * (drifts + 2 * cover - 1) + 0.5)
    brightness = np.maximum(stage.blurred(stage.light[1], 0.03), 0.04)
    stage.gain += lying * (0.3 * white[1] / brightness - stage.gain)
    stage.glow += lying * (0.7 * white)
