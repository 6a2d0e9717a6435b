"""Long, fine streaks of rain: imgaug's `Rain`, as VPCW-YOLO sets it."""

from typing import Annotated

import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import frame_seed
from weathersyn.effects.base import Drawn
from weathersyn.effects.published.base import ScaledEffect, reduced
from weathersyn.effects.ranges import Between, Range, WholeRange


class Rain(ScaledEffect):
    """Layers of long, fine streaks. Every range but `layers` and `level` is drawn again for each layer."""

    name = "rain"
    sweep_range = "density", 0.02, 0.5
    textured = True
    restless = True

    drop_size: Annotated[Range, Between(0.01, 0.99)] = (0.4, 0.5)
    """A drop is 1 / (1 - drop_size) pixels wide."""

    speed: Annotated[Range, Between(0, 1)] = (0.1, 0.2)
    """The length of a streak, as a fraction of the image's long side."""

    layers: Annotated[WholeRange, Between(1, 10, whole=True)] = (1, 3)
    """How many layers fall in front of each other."""

    density: Annotated[Range, Between(0, 1)] = (0.03, 0.14)
    """The share of drop-sized cells that hold a drop."""

    uniformity: Annotated[Range, Between(0, 1)] = (0.8, 1.0)
    """1 rains evenly; less leaves thinner patches."""

    patches: Annotated[WholeRange, Between(1, 32, whole=True)] = 8
    """How many such patches lie along each side of the image."""

    angle_deg: Annotated[Range, Between(-60, 60)] = (-15.0, 15.0)
    """The lean from vertical. Positive runs down and to the right."""

    dimmest: Annotated[Range, Between(0, 1)] = 0.5
    """The brightness of the faintest drop, where the brightest has 1."""

    opacity: Annotated[Range, Between(0, 10)] = 1.3
    """The factor from a layer's brightness to how much it hides."""

    level: Annotated[Range, Between(0, 255)] = 240.0
    """The grey level of the water."""

    def draw(self, rng: np.random.Generator) -> Drawn:
        layers = [super().draw(rng)]
        while len(layers) < layers[0]["layers"]:
            layers.append(super().draw(rng))
        level = layers[0]["level"]
        for layer in layers:
            del layer["layers"], layer["level"]
        return {"layers": layers, "level": level}

    def apply(self, image: Pixels, *, layers: list[Drawn], level: float, frame: int = 0) -> Pixels:
        from weathersyn.effects.kernels.blend import veil
        from weathersyn.effects.kernels.drops import WIDEST_DROP, add_rain
        from weathersyn.effects.kernels.resample import fit

        drop_widths = [1 / (1 - layer["drop_size"]) for layer in layers]
        reduction = max(max(drop_widths) / WIDEST_DROP, 1)
        # The layers share one colour, so their joint opacity gives what blending them in turn would.
        cover = np.zeros(reduced(image, self._scale(image) * reduction), np.uint8)
        for layer, drop_width in zip(layers, drop_widths, strict=True):
            rng = np.random.default_rng(layer["seed"])
            add_rain(
                cover,
                drop_width=drop_width / reduction,
                length=layer["speed"] * max(cover.shape),
                angle=layer["angle_deg"],
                density=layer["density"],
                dimmest=layer["dimmest"],
                opacity=layer["opacity"],
                patches=rng.beta(1, max(1 - layer["uniformity"], 1e-4), (layer["patches"],) * 2),
                seed=frame_seed(layer["seed"], frame),
            )
        return veil(image, fit(cover, image.shape[:2]), level)
