"""imgaug's pixel-level augmenters as steps."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar

import numpy as np

from weathersyn._utils.extras import import_extra
from weathersyn._utils.pixels import Pixels
from weathersyn.effects.external.base import (
    MOVES_PIXELS,
    NEEDS_MORE,
    RUNS_CODE,
    ExternalEffect,
    convert_sequences,
    public_subclasses,
)

_WRAPS = "it only arranges other augmenters; use a recipe's own sequence, one_of and probability"

# Modules are listed by what they are allowed to do, so that one added by a later release is not let in unseen.
_PIXEL_MODULES = frozenset((
    "arithmetic", "artistic", "blur", "color", "contrast", "convolutional", "edges", "imgcorruptlike", "pillike",
    "pooling", "segmentation", "weather",
))  # fmt: skip
_OTHER_MODULES = {"meta": _WRAPS, "blend": _WRAPS, "debug": "it writes files"}
_EXCEPTIONS: dict[str, str | None] = {
    **dict.fromkeys(("ChannelShuffle", "Identity", "Noop")),
    **dict.fromkeys(("Lambda", "AssertLambda"), RUNS_CODE),
    **dict.fromkeys(("WithBrightnessChannels", "WithColorspace", "WithHueAndSaturation"), _WRAPS),
    "Voronoi": NEEDS_MORE,
    "pillike.Affine": MOVES_PIXELS,
    "imgcorruptlike.ElasticTransform": MOVES_PIXELS,
    "imgcorruptlike.GlassBlur": f"{MOVES_PIXELS} (its shuffle drifts one way; Albumentations' GlassBlur stays put)",
    "imgcorruptlike.MotionBlur": f"{MOVES_PIXELS} (it smears to one side; plain MotionBlur stays put)",
    "imgcorruptlike.ZoomBlur": f"{MOVES_PIXELS} (it smears outwards only)",
}


class Imgaug(ExternalEffect):
    """Any pixel-level augmenter of imgaug, by name."""

    name = "imgaug"

    _reserved_args: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("seed", "random_state", "deterministic"), "the recipe's seed decides the randomness"),
        "name": "it has no effect on pixels",
    }

    augmenter: str
    """A class of imgaug.augmenters, such as Fog, imgcorruptlike.Frost or pillike.Equalize."""

    @property
    def _class_name(self) -> str:
        return self.augmenter

    @classmethod
    @cache
    def catalogue(cls) -> Mapping[str, type]:
        augmenters = import_extra("imgaug.augmenters")
        classes = public_subclasses(augmenters, augmenters.Augmenter)
        for family in ("imgcorruptlike", "pillike"):
            members = public_subclasses(getattr(augmenters, family), augmenters.Augmenter)
            classes |= {f"{family}.{name}": member for name, member in members.items()}
        # imgaug defines these aliases as functions, and "unknown" would hide why they cannot be used.
        return classes | {"HorizontalFlip": augmenters.Fliplr, "VerticalFlip": augmenters.Flipud}

    @classmethod
    def refusal(cls, class_name: str) -> str | None:
        module = cls.catalogue()[class_name].__module__.rpartition(".")[2]
        by_module = None if module in _PIXEL_MODULES else _OTHER_MODULES.get(module, MOVES_PIXELS)
        return _EXCEPTIONS.get(class_name, by_module)

    def _refusal_of_args(self) -> str | None:
        if not self.args.get("keep_size", True):
            return "without keep_size it changes the image's size, so the boxes would be wrong"
        if "matrix" in self.args and _off_centre_px(self._matrix()) > 1:
            return f"{MOVES_PIXELS} (the matrix's weight is off its centre)"
        return None

    def _matrix(self) -> Any:
        return np.array(self.args["matrix"], np.float32)

    def _make(self, seed: int) -> Callable[[Pixels], Any]:
        args = convert_sequences(self.args, _range_or_choice)
        if "matrix" in args:
            args["matrix"] = self._matrix()
        augmenter = self.catalogue()[self.augmenter](**args, seed=seed % 2**31)
        return lambda image: augmenter(image=image)

    @contextmanager
    def _own_generators(self, seed: int) -> Iterator[None]:
        """Inner augmenters and k-means draw from imgaug's global generator, which seeds itself from NumPy's.

        imgcorruptlike seeds NumPy's and puts it back itself, which is sound as long as callers take turns.
        """
        generators: Any = import_extra("imgaug.random")
        saved = generators.GLOBAL_RNG
        generators.GLOBAL_RNG = generators.RNG(np.random.default_rng(seed))
        try:
            yield
        finally:
            generators.GLOBAL_RNG = saved


def _range_or_choice(items: list[Any]) -> Any:
    """imgaug reads a tuple as a range and a list as a choice. In a recipe, a pair of numbers is a range."""
    is_range = len(items) == 2 and all(type(item) in (int, float, tuple) for item in items)
    return tuple(items) if is_range else items


def _off_centre_px(matrix: Any) -> float:
    weights = np.abs(matrix)
    rows, columns = np.indices(weights.shape)
    offsets = (rows - len(weights) // 2, columns - weights.shape[1] // 2)
    return max(abs(float(np.average(offset, weights=weights))) for offset in offsets)
