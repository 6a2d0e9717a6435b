"""`RandomWeather` as an Albumentations transform. Importing this module lets `albumentations.load` find it."""

import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.callers import calling_modules
from weathersyn._utils.extras import import_extra
from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import derive_seed
from weathersyn.augmentation.random_weather import RandomWeather
from weathersyn.effects import EFFECTS
from weathersyn.errors import WeathersynError, unknown

# NoOp declares boxes, masks and keypoints and passes them through; an image-only base makes Compose warn about them.
_PassThrough: Any = import_extra("albumentations").NoOp

_CHANNELS = "auto", "rgb", "bgr"


class WeatherTransform(_PassThrough):  # type: ignore[misc]
    """Weather the image, and drop the boxes that this erases. Made by `as_albumentations`."""

    def __init__(self, weather: RandomWeather | Mapping[str, Any], channels: str = "auto", p: float = 1.0) -> None:
        """A mapping is the arguments of a `RandomWeather`, as a saved pipeline holds them."""
        if not 0 <= p <= 1:
            raise WeathersynError(f"expected p from 0 to 1, got {p!r}")
        if channels not in _CHANNELS:
            raise WeathersynError(f"`channels`: {unknown('order', channels, _CHANNELS)}")
        super().__init__(p=p)
        self.weather = weather if isinstance(weather, RandomWeather) else RandomWeather(**weather)
        self.weather.refuse_maps("Albumentations")
        self.channels = channels

    def _next_seed(self) -> int:
        """The Compose's next draw, mixed with the DataLoader worker's seed and the rank among several GPUs.

        Every worker of every epoch starts from a copy of one Compose, and would otherwise repeat the same weather.
        """
        loading = sys.modules.get("torch.utils.data")
        worker = loading.get_worker_info() if loading else None
        drawn = int(self.random_generator.integers(2**63))
        return derive_seed(drawn, worker.seed if worker else "main", os.environ.get("RANK", ""))

    def should_apply(self, force_apply: bool = False) -> bool:
        return self.p > 0 and (force_apply or self._next_seed() < self.p * 2**63)

    def get_params(self) -> dict[str, Any]:
        # Ultralytics hands over BGR without saying so.
        is_bgr = "ultralytics.data.augment" in calling_modules() if self.channels == "auto" else self.channels == "bgr"
        return {"seed": self._next_seed(), "bgr": is_bgr}

    def apply(self, img: Pixels, seed: int, bgr: bool, **params: Any) -> Pixels:
        return self.weather(img, bgr=bgr, seed=seed).image

    def apply_with_params(self, params: dict[str, Any], *args: Any, **data: Any) -> dict[str, Any]:
        rows = data.get("bboxes")
        if "image" not in data or not isinstance(rows, np.ndarray) or not len(rows):
            return dict(super().apply_with_params(params, *args, **data))
        image, masks = data.pop("image"), data.get("masks")
        is_one_a_box = masks is not None and len(masks) == len(rows) and np.ndim(masks[0]) == 2
        out = self.weather(
            image,
            boxes=rows[:, :4] * np.tile(image.shape[1::-1], 2),  # a Compose has made them fractions of the sides
            labels=self._labels(rows),
            masks=masks if is_one_a_box else None,
            bgr=params["bgr"],
            seed=params["seed"],
        )
        return {**super().apply_with_params(params, *args, **data), "image": out.image, "bboxes": rows[out.keep]}

    def _labels(self, rows: NDArray[Any]) -> Any:
        """The first label field, or else a fifth column. A Compose appends the fields to the rows, as numbers."""
        processor = self.get_processor("bboxes")
        fields = processor.params.label_fields if processor else None
        if not fields:
            return rows[:, 4] if rows.shape[1] > 4 else None
        numbers = rows[:, -len(fields)]
        encoding = processor.label_manager.metadata["bboxes"][fields[0]]
        return numbers if encoding.is_numerical else list(map(str, encoding.encoder.inverse_transform(numbers)))

    def to_dict_private(self) -> dict[str, Any]:
        """Plain data, which JSON, YAML and a checkpoint can hold."""
        return {**super().to_dict_private(), "weather": _arguments_of(self.weather)}

    def get_dict_with_id(self) -> dict[str, Any]:
        """For a replay, which stays in this process and so can hold any effect."""
        return {**super().to_dict_private(), "id": id(self)}


def _arguments_of(weather: RandomWeather) -> dict[str, Any]:
    recipe = weather.recipe.model_dump(mode="json", include={"conditions", "split_conditions", "depth", "min_contrast"})
    steps = weather.recipe.synthetic_conditions.values()
    kinds = {type(effect) for step in steps for effect in step.effects()} - set(EFFECTS.values())
    recipe["effect_files"] = sorted(set(map(_file_of, kinds)))
    return {"recipe": recipe, "share": weather.share, "class_names": weather.class_names}


def _file_of(kind: type) -> str:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if not file or kind.__module__ == "__main__" or kind.__qualname__ != kind.__name__:
        raise WeathersynError(
            f"{kind.__name__} cannot be saved, since it could not be loaded again. Define it at the top of a Python "
            "file of its own, and import that or name it under a recipe's effect_files"
        )
    return str(file)
