"""Falling snow: imgaug's `imgcorruptlike.Snow`, at the severity that VPCW-YOLO uses."""

from typing import Annotated, ClassVar

from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import frame_seed
from weathersyn.effects.published.base import GradedEffect, Severity, reduced
from weathersyn.effects.ranges import Between, Range, WholeRange


class Snow(GradedEffect):
    """Flakes with short trails, over a whitened scene."""

    name = "snow"
    sweep_range = "severity", 1, 5
    textured = True
    restless = True
    by_severity: ClassVar = {
        "mean": (0.1, 0.2, 0.55, 0.55, 0.55),
        "zoom": (3.0, 2.0, 4.0, 4.5, 2.5),
        "threshold": (0.5, 0.5, 0.9, 0.85, 0.85),
        "radius": (10, 12, 12, 12, 12),
        "sigma": (4.0, 4.0, 8.0, 8.0, 12.0),
        "keep": (0.8, 0.7, 0.7, 0.65, 0.55),
    }

    severity: Severity = 2
    """1 to 5. It sets whichever of `mean`, `zoom`, `threshold`, `radius`, `sigma` and `keep` is left out."""

    mean: Annotated[Range | None, Between(0, 1, optional=True)] = None
    """The mean of the noise that flakes are cut from, where white is 1."""

    sd: Annotated[Range, Between(0.01, 1)] = 0.3
    """The standard deviation of that noise."""

    zoom: Annotated[Range | None, Between(1, 32, optional=True)] = None
    """How much the noise is enlarged: about the width of a flake in pixels."""

    threshold: Annotated[Range | None, Between(0, 2, optional=True)] = None
    """Noise above this becomes a flake."""

    radius: Annotated[WholeRange | None, Between(0, 50, whole=True, optional=True)] = None
    """A flake's trail ends after 2 * radius + 1 pixels."""

    sigma: Annotated[Range | None, Between(0.1, 100, optional=True)] = None
    """The trail fades as half a Gaussian of this many pixels."""

    angle_deg: Annotated[Range, Between(-90, 90)] = (-45.0, 45.0)
    """The trails' lean from vertical. Positive runs down and to the right."""

    keep: Annotated[Range | None, Between(0, 1, optional=True)] = None
    """The share of the scene that is not whitened."""

    luma_gain: Annotated[Range, Between(0, 2)] = 1.5
    """Whitening raises each channel to luma_gain * luma + luma_offset."""

    luma_offset: Annotated[Range, Between(0, 1)] = 0.5
    """What whitening raises black to, where white is 1."""

    def apply(
        self,
        image: Pixels,
        *,
        severity: int,
        mean: float,
        sd: float,
        zoom: float,
        threshold: float,
        radius: int,
        sigma: float,
        angle_deg: float,
        keep: float,
        luma_gain: float,
        luma_offset: float,
        seed: int,
        frame: int = 0,
    ) -> Pixels:
        from weathersyn.effects.kernels.flakes import flake_layer, whiten
        from weathersyn.effects.kernels.resample import fit

        flakes = flake_layer(
            reduced(image, self._scale(image)),
            mean=mean,
            sd=sd,
            zoom=zoom,
            threshold=threshold,
            radius=radius,
            sigma=sigma,
            angle=angle_deg,
            seed=frame_seed(seed, frame),
        )
        return whiten(image, fit(flakes, image.shape[:2]), keep, luma_gain, luma_offset)
