"""A step as an Albumentations transform. Importing this module imports Albumentations."""

import sys
from collections.abc import Callable
from typing import Any

from weathersyn._utils.extras import import_extra
from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import derive_seed
from weathersyn.errors import WeathersynError

# NoOp declares boxes, masks and keypoints and passes them through; an image-only base makes Compose warn about them.
_PassThrough: Any = import_extra("albumentations").NoOp


class WeatherTransform(_PassThrough):  # type: ignore[misc]
    """Weather the image and leave every label as it is. Made by `Step.as_albumentations`."""

    def __init__(self, step: Callable[[Pixels, int], Pixels], p: float = 1.0) -> None:
        if not 0 <= p <= 1:
            raise WeathersynError(f"expected p from 0 to 1, got {p!r}")
        super().__init__(p=p)
        self.step = step

    def _next_seed(self) -> int:
        """The Compose's next draw, mixed with the DataLoader worker's seed.

        Every worker of every epoch starts from a copy of one Compose, and would otherwise repeat the same weather.
        """
        loading = sys.modules.get("torch.utils.data")
        worker = loading.get_worker_info() if loading else None
        return derive_seed(int(self.random_generator.integers(2**63)), worker.seed if worker else "main")

    def should_apply(self, force_apply: bool = False) -> bool:
        return self.p > 0 and (force_apply or self._next_seed() < self.p * 2**63)

    def get_params(self) -> dict[str, int]:
        return {"seed": self._next_seed()}

    def apply(self, img: Pixels, seed: int, **params: Any) -> Pixels:
        return self.step(img, seed)
