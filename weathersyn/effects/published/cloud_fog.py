"""Patchy fog: imgaug's `imgcorruptlike.Fog`, at the severity that VPCW-YOLO uses."""

from typing import Annotated, ClassVar

from weathersyn._utils.pixels import Pixels
from weathersyn.effects.published.base import GradedEffect, Severity
from weathersyn.effects.ranges import Between, Range


class Clouded(GradedEffect):
    """What the effects that are made of fractal clouds share."""

    textured = True
    by_severity: ClassVar = {"thickness": (1.5, 2.0, 2.5, 2.5, 3.0), "decay": (2.0, 2.0, 1.7, 1.5, 1.4)}

    severity: Severity = 1
    """1 to 5. It sets whichever of `thickness` and `decay` is left out."""

    thickness: Annotated[Range | None, Between(0, 100, optional=True)] = None
    """The weight of the clouds, where the scene has 1."""

    decay: Annotated[Range | None, Between(1.1, 10, optional=True)] = None
    """Detail of half the size is decay squared times fainter. Less gives rougher clouds."""

    def _cloud_over(
        self, image: Pixels, thickness: float, decay: float, seed: int, *, weight: float, offset: list[float]
    ) -> Pixels:
        """weight * the fogged image + an RGB offset."""
        from weathersyn.effects.kernels.blend import mix
        from weathersyn.effects.kernels.clouds import brightest, clouds

        side = 1 << (self._long_side(image) - 1).bit_length()
        layer = clouds(image.shape[:2], side, self._scale(image), decay, seed)
        peak = brightest(image) / 255
        gain = weight * peak / (peak + thickness) if thickness else weight
        # imgaug rounds its fog down, which takes half a grey level on average.
        return mix(image, gain, layer, gain * thickness, [level - 0.49 * weight for level in offset])


class CloudFog(Clouded):
    """Patchy fog that lowers contrast and never passes the image's brightest value."""

    name = "cloud_fog"
    sweep_range = "severity", 1, 5

    def apply(self, image: Pixels, *, severity: int, thickness: float, decay: float, seed: int) -> Pixels:
        return self._cloud_over(image, thickness, decay, seed, weight=1, offset=[0, 0, 0])
