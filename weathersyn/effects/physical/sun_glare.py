"""Looking into a low sun."""

from typing import TYPE_CHECKING, Annotated

import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn.effects.physical.base import PhysicalEffect
from weathersyn.effects.ranges import Between, Range

if TYPE_CHECKING:
    from weathersyn.effects.physical.stage import Stage


_HIDDEN_DEG = 25
"""Of a sun behind something, the glare is that of the bright sky around it, which is about this wide."""


class SunGlare(PhysicalEffect):
    """A low sun behind the scene, whose veil falls with the square of the angle from it."""

    name = "sun_glare"
    sweep_range = "strength", 0.5, 12
    fit_ranges = {"strength": (0.2, 5.0), "backlight": (0.0, 0.8), "warmth": (-0.1, 0.5)}

    strength: Annotated[Range, Between(0, 20)] = (0.5, 2.0)
    """The veil, as a multiple of the human eye's by Stiles and Holladay: 10 lux per square degree."""

    elevation_deg: Annotated[Range, Between(0, 80)] = (3.0, 14.0)
    """The sun's height above the horizon."""

    azimuth_deg: Annotated[Range, Between(-80, 80)] = (-25.0, 25.0)
    """Its angle to the right of straight ahead."""

    backlight: Annotated[Range, Between(0, 1)] = (0.2, 0.6)
    """The share of its brightness that the scene loses, as the camera turns to the shaded side of things."""

    warmth: Annotated[Range, Between(-0.9, 0.9)] = (0.05, 0.35)
    """The sun's lean to orange."""

    def paint(
        self,
        stage: "Stage",
        *,
        strength: float,
        elevation_deg: float,
        azimuth_deg: float,
        backlight: float,
        warmth: float,
    ) -> Pixels:
        from weathersyn.effects.physical.stage import tinted

        elevation, azimuth = np.radians([elevation_deg, azimuth_deg])
        right = (stage.grid.x.astype(np.float64) - stage.grid.width / 2) / stage.focal
        up = -stage.below.astype(np.float64) / stage.focal
        towards = (right * np.sin(azimuth) + np.cos(azimuth)) * np.cos(elevation) + up * np.sin(elevation)
        # The chord between the two directions stands in for their angle: it is within 5% up to 60 degrees.
        degrees_squared = 2 * (1 - towards / np.sqrt(1 + right * right + up * up)) * np.degrees(1) ** 2
        # White in that sunlight has a luminance of its lux over pi.
        full = (strength * 10 * np.pi / np.maximum(degrees_squared, 0.25)).astype(np.float32)
        disc = (
            degrees_squared <= degrees_squared.min() + 9
        )  # the sun with its glow, so that a post does not switch it off
        shown = 1.0 if degrees_squared.min() > 4 else float(stage.sky[disc].mean(dtype=np.float64))
        hidden = (strength * 10 * np.pi / (degrees_squared + _HIDDEN_DEG**2)).astype(np.float32)
        veil = hidden + np.float32(shown * shown) * (full - hidden)
        stage.lighting.gain, stage.lighting.glow = 1 - backlight, veil * tinted(1, warmth)
        stage.lighting.sky = (full - veil) * tinted(1, warmth)
        return stage.expose()
