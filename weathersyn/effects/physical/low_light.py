"""Night and dusk, as a camera records them."""

import math
from typing import TYPE_CHECKING, Annotated

import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn.depth.view import Plane, smoothstep
from weathersyn.effects.physical.base import PhysicalEffect
from weathersyn.effects.ranges import Between, LogBetween, Range, WholeRange

if TYPE_CHECKING:
    from weathersyn.effects.physical.stage import Stage

_NOISE_SIZE = 1280


def sensor_noise(shot: float, long_side: int) -> tuple[float, float] | None:
    """The variances of shot and read noise, which go together in real sensors. A smaller image averages some away."""
    averaged = min(long_side / _NOISE_SIZE, 1) ** 2
    return (shot * averaged, math.exp(2.18 * math.log(shot) + 1.2) * averaged) if shot else None


class LowLight(PhysicalEffect):
    """Less light through the camera's pipeline: a dark sky, pools of lamplight, bloom and sensor noise."""

    name = "low_light"
    sweep_range = "exposure", 0.5, 0.001
    fit_ranges = {"exposure": (0.004, 0.6), "warmth": (-0.4, 0.7), "street_lamps": (0, 120), "bloom": (0.0, 2.0)}

    exposure: Annotated[Range, LogBetween(0.001, 1)] = (0.02, 0.15)
    """The share of the daylight that is left, in linear light."""

    shot_noise: Annotated[Range, Between(0, 0.05)] = (0.0001, 0.001)
    """The variance of the noise per unit of light, at a long side of 1280 px or more."""

    unevenness: Annotated[Range, Between(0, 1)] = (0.4, 1.0)
    """How far the light gathers in pools, on what stands ahead and in glints, and leaves the road darker."""

    dark_sky: Annotated[Range, Between(0, 1)] = 1.0
    """How far the sky is replaced by a night sky."""

    warmth: Annotated[Range, Between(-0.9, 0.9)] = (0.0, 0.4)
    """The light's lean to orange, or below zero to blue."""

    street_lamps: Annotated[WholeRange, Between(0, 300, whole=True)] = (10, 60)
    """How many street lights, signals and windows are placed. Those behind something nearer stay hidden."""

    lamps: Annotated[Range, Between(0, 1)] = (0.3, 0.9)
    """The share of the vehicles that have their lamps on, where depth comes from the labels."""

    bloom: Annotated[Range, Between(0, 3)] = (0.05, 0.5)
    """The light in a lamp's halo, as a share of the lamp's."""

    black_level: Annotated[Range, Between(-0.02, 0.02)] = 0.0
    """Light that the camera adds everywhere, or below zero cuts from the shadows."""

    def paint(
        self,
        stage: "Stage",
        *,
        exposure: float,
        shot_noise: float,
        unevenness: float,
        dark_sky: float,
        warmth: float,
        street_lamps: int,
        lamps: float,
        bloom: float,
        black_level: float,
    ) -> Pixels:
        from weathersyn.effects.physical import lamps as lighting
        from weathersyn.effects.physical.stage import tinted

        stops = unevenness * _lamplight(stage)
        stage.scale(np.exp(stops, dtype=np.float64).astype(np.float32) * tinted(exposure, warmth))
        if dark_sky:
            stage.scale(1 - 0.8 * dark_sky * stage.sky)  # or the pixels that are half sky would be left as a bright rim
            glow = 0.25 * stage.rng.random()
            stage.new_sky = stage.sky * np.float32(dark_sky), (glow, glow, 1.3 * glow)
        stage.glow += np.float32(black_level)
        lit = np.concatenate([lighting.vehicle_lamps(stage, lamps), lighting.street_lamps(stage, street_lamps)])
        lighting.shine(stage, lit, power=2, halo=bloom, gloss=0.08 * stage.rng.random() ** 2)
        return stage.expose(sensor_noise(shot_noise, max(stage.image.shape[:2])))


def _lamplight(stage: "Stage") -> Plane:
    """The logarithm of the light. Headlamps strike upright things squarely, and only graze the road."""
    below, sideways = (stage.y - stage.horizon)[:, None], np.abs(stage.x - stage.width / 2)
    beam = smoothstep(1 + below / 0.08) * smoothstep(1.3 - sideways / (0.12 + 1.6 * np.abs(below)))
    pools = 0.8 * stage.patches(0.3, 0.2) + 0.7 * stage.patches(0.1, 0.08)
    brightness = stage.light.max(axis=0)
    glints = smoothstep(brightness / (stage.blurred(brightness, 0.04) + 0.03) / 1.5 - 0.8)
    # By day the sun's shadows set things off from the road. At night there are none, and the road is evenly dark.
    road = stage.road * (0.3 + 0.8 * smoothstep(brightness / 0.3))
    return np.asarray(pools + 0.9 * beam + 1.3 * glints - 1.6 * road - 1.2 * smoothstep(-below / 0.25), np.float32)
