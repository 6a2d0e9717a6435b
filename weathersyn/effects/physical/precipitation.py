"""What rain and snow share: sizes that fall off exponentially, of which the near ones show and the rest are a veil."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from weathersyn.depth.planes import Plane
from weathersyn.effects.physical.stage import Stage, Values

_NEAREST_M = 0.25
_APERTURE_MM = 3


@dataclass(frozen=True)
class Precipitation:
    """There are `intercept` * exp(-`slope` * D) particles per cubic metre and millimetre of melted diameter D."""

    intercept: float
    slope: float
    swelling: float
    """A particle's width over its melted diameter."""
    smallest_seen: float
    """In milliradians. Fixed, so that an image has the same particles at any size."""
    speed: Callable[[Values], Values]
    """In metres a second, from the melted diameter."""

    @classmethod
    def rain(cls, rate_mm_h: float) -> "Precipitation":
        """Marshall and Palmer's sizes, at the speeds of Atlas's fit."""
        return cls(
            8000, 4.1 * rate_mm_h**-0.21, 1, 0.8, lambda size: np.maximum(9.65 - 10.3 * np.exp(-0.6 * size), 0.5)
        )

    @classmethod
    def snow(cls, rate_mm_h: float) -> "Precipitation":
        """Gunn and Marshall's sizes."""
        return cls(3800 * rate_mm_h**-0.87, 2.55 * rate_mm_h**-0.48, 2.3, 1.3, np.ones_like)

    @property
    def extinction(self) -> float:
        """Per metre. A large particle takes out the light of twice its cross-section."""
        return math.pi * self.intercept * self.swelling**2 / self.slope**3 * 1e-6

    def near_particles(self, stage: Stage, shutter_ms: float, wind_deg: float, sway_deg: float) -> Plane:
        """Rows for `add_particles`. A particle shows up to the distance at which it looks `smallest_seen` wide."""
        reach = self.swelling / self.smallest_seen
        # The integral over D of the density times the volume of the view out to `reach` * D.
        count = round(
            2
            * self.intercept
            * stage.grid.width
            * stage.grid.height
            / max(stage.focal, 0.5) ** 2
            * reach**3
            / self.slope**4
        )
        # A row for each particle, so that a higher rate adds particles and moves none.
        sizes, places = stage.rng.spawn(2)
        size = np.add.reduce(sizes.standard_exponential((count, 4)).T.copy()) / self.slope
        x, y, sway, *depths = places.random((count, 6)).T.copy()
        distance = np.maximum(reach * size * np.maximum.reduce(depths), _NEAREST_M)
        scale, grid = stage.focal / distance / 1000, stage.grid
        width, lean = size * self.swelling, np.radians(wind_deg + sway_deg * (2 * sway - 1))
        blurred, path = np.sqrt(width**2 + (_APERTURE_MM / 2) ** 2), self.speed(size) * shutter_ms
        opacity = (width / blurred) ** 2 * blurred / (blurred + path)  # it covers each point for part of the exposure
        # In a video each falls on, and comes back at another place on the top edge.
        fallen = self.speed(size) * (1000 * stage.seconds) * scale
        rounds, y = np.divmod(y * grid.height + fallen, grid.height)
        x = (x * grid.width + fallen * np.tan(lean) + rounds * (0.3 + sway)) % grid.width
        rows = np.column_stack([x, y, 0.7 * blurred * scale, path * scale / 2, np.tan(lean), opacity])
        return np.asarray(rows[~stage.is_hidden(x, y, distance)], np.float32)
