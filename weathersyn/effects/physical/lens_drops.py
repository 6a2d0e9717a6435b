"""Water on the glass in front of the camera."""

from typing import TYPE_CHECKING, Annotated

import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn.effects.physical.base import PhysicalEffect
from weathersyn.effects.ranges import Between, Range

if TYPE_CHECKING:
    from weathersyn.effects.physical.stage import Stage

_MOST_DROPS = 5000
_VIEW_IN_A_DROP = 0.15


class LensDrops(PhysicalEffect):
    """Drops on the lens or windscreen, each showing the scene blurred, small and upside down."""

    name = "lens_drops"
    sweep_range = "coverage", 0.05, 0.6

    coverage: Annotated[Range, Between(0, 0.6)] = (0.02, 0.12)
    """The drops' area, as a share of the image's."""

    diameter_mm: Annotated[Range, Between(0.5, 10)] = (1.5, 4.0)
    """Of a typical drop."""

    glass_cm: Annotated[Range, Between(1, 100)] = (5.0, 12.0)
    """How far the glass is from the camera."""

    opacity: Annotated[Range, Between(0, 1)] = (0.6, 0.95)
    """Less than 1 for drops that are far out of focus."""

    def paint(self, stage: "Stage", *, coverage: float, diameter_mm: float, glass_cm: float, opacity: float) -> Pixels:
        import cv2

        from weathersyn.effects.kernels.sprites import add_lenses

        grid = stage.grid
        radius = stage.focal * diameter_mm / 2 / (10 * glass_cm)
        count = min(int(coverage * grid.width * grid.height / (np.pi * radius**2) + stage.rng.random()), _MOST_DROPS)
        x, y, size, sag = stage.rng.random((count, 4)).T
        radii, sag = radius * np.sqrt(0.2 + 1.6 * size), 1 + 0.2 * sag
        drops = np.column_stack([x * grid.width, y * grid.height, radii / sag, radii * sag, radii + _VIEW_IN_A_DROP])
        drops = drops[drops[:, 1] < stage.at(stage.scene.layout.bonnet[None], drops[:, 0], 0 * x)]
        small = np.dstack(list(grid.colours_of(stage.image, samples=2) + 0.5)).astype(np.uint8)
        out, blurred = stage.image.copy(), cv2.blur(small, (grid.odd(0.05),) * 2)
        add_lenses(out, np.asarray(blurred, np.uint8), drops.astype(np.float32), opacity)
        return out
