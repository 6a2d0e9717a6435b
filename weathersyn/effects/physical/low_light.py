"""Night and dusk, as a camera records them."""

import math
from typing import TYPE_CHECKING, Annotated

import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn.depth.planes import Plane, smoothstep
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

    exposure: Annotated[Range, LogBetween(0.001, 1)] = (0.04, 0.2)
    """The share of the daylight that is left, in linear light."""

    shot_noise: Annotated[Range, Between(0, 0.05)] = (0.0001, 0.001)
    """The variance of the noise per unit of light, at a long side of 1280 px or more."""

    unevenness: Annotated[Range, Between(0, 1)] = (0.8, 1.0)
    """How far the light gathers in the headlamps' beam, under the lamps, and on markings and signs."""

    dark_sky: Annotated[Range, Between(0, 1)] = 1.0
    """How far the sky is replaced by a night sky."""

    warmth: Annotated[Range, Between(-0.9, 0.9)] = (0.0, 0.4)
    """The light's lean to orange, or below zero to blue."""

    street_lamps: Annotated[WholeRange, Between(0, 300, whole=True)] = (10, 60)
    """How many lit windows, signs and far lamps are tried on the walls. With any, lamp posts line the road as well."""

    lamps: Annotated[Range, Between(0, 1)] = (0.3, 0.9)
    """The share of the labelled vehicles that have their lamps on. It is doubled in the lane ahead."""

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
        from weathersyn.effects.kernels.sprites import add_particles
        from weathersyn.effects.physical.lamps import (
            rays,
            shine,
            shine_on_bonnet,
            street_lights,
            vehicle_lamps,
            wall_lights,
        )
        from weathersyn.effects.physical.stage import tinted

        lighting, posts = stage.lighting, street_lights(stage)
        posts = posts if street_lamps and stage.certainty > 0.5 else posts[:0]
        lighting.gain = tinted(exposure, warmth)
        if unevenness:
            _light_unevenly(stage, unevenness, posts)
            lighting.level = np.minimum(lighting.level, 1 / exposure)  # no lamp is brighter than the day
        if dark_sky:
            # Also around it, or the pixels that are half sky would be left as a bright rim.
            lighting.level = lighting.level * (1 - np.float32(0.85 * dark_sky) * stage.near_sky())
            city = exposure * 0.05 * stage.rng.random() * (0.3 + smoothstep(1 + stage.below / 0.3))
            lighting.sky = tinted(dark_sky, warmth / 2) * (city * np.ones(stage.grid.shape, np.float32))
            lighting.sky_share, lighting.grey = dark_sky, stage.under_sky() * np.float32(dark_sky)
        lighting.glow = black_level
        # A post stands at the kerb, in front of the wall that is estimated for its column.
        posts = posts[~stage.is_hidden(posts[:, 0], posts[:, 1], 0.5 * posts[:, 4])]
        lit = np.concatenate([vehicle_lamps(stage, lamps), posts, wall_lights(stage, street_lamps)])
        shine(stage, lit, power=2, halo=bloom)
        shine_on_bonnet(stage, lit, power=0.08)
        through_posts, out = rays(stage, posts), stage.expose(sensor_noise(shot_noise, max(stage.image.shape[:2])))
        add_particles(out, through_posts, 255)
        return out


def _light_unevenly(stage: "Stage", unevenness: float, posts: Plane) -> None:
    """The car's own headlamps, pools under the lamp posts, and lit shop fronts."""
    grid, lighting, ground = stage.grid, stage.lighting, stage.ground()
    sideways, below = np.abs(grid.x - np.float32(stage.vanishing_x)), stage.below
    beam = smoothstep(0.7 + below / 0.07) * smoothstep(1.4 - sideways / (0.07 + 1.5 * np.maximum(below, 0)))
    x, y, _, foot, distance = posts[:, :5].T
    reach = 4 * stage.focal / distance
    pools = stage.spots(np.column_stack([x, foot, 1.5 * reach, 0.35 * reach, 0 * x + 1]))[0]
    pools += stage.spots(np.column_stack([x, (y + foot) / 2, reach, reach, 0 * x + 0.7]))[0]
    street_level = smoothstep(1 - np.abs(below + 0.02 + 0.1 * sideways) / (0.04 + 0.25 * sideways)) * (1 - ground)
    light = stage.light()[1]
    usual = grid.blurred(light, 0.07)
    # Windows and signs are detailed. On a blank wall, a lit patch would be a blot.
    detail = smoothstep(5 * grid.blurred(np.abs(light - grid.blurred(light, 0.02)), 0.03) / (usual + 0.03) - 0.6)
    shops = smoothstep(2 * stage.patches(0.07, 0.05) - 0.7) * street_level * detail
    outside = smoothstep((stage.bonnet - grid.y[:, None]) / 0.01)
    ambient = (0.12 + 0.35 * smoothstep(1 + below / 0.22)) * (1 + 0.7 * stage.patches(0.25, 0.2))
    share = outside * (ambient + 0.9 * beam * (1 - 0.5 * ground) + 1.2 * pools + 10 * shops) + 0.08
    # The sun's light and shade are gone: what was bright by day gets less, and what was in shadow more.
    share *= np.sqrt(0.16 / (usual + 0.03))
    lighting.level = 1 + np.float32(unevenness) * (share - 1)
    # Markings, signs and number plates throw the headlamps' light straight back.
    lighting.pivot = 1.3 * usual + 0.01
    lighting.boost = np.float32(unevenness) * (0.9 + 1.2 * beam) * outside * (1 - stage.near_sky()) / (usual + 0.05)
