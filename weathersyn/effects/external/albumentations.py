"""Albumentations' pixel-level transforms as steps."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, ClassVar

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

_BASE_CLASSES = ("BasicTransform", "DualTransform", "ImageOnlyTransform", "Transform3D")

# The rule is that image-only transforms leave pixels in place and the rest move them.
_EXCEPTIONS: dict[str, str | None] = {
    **dict.fromkeys((
        "CoarseDropout", "Erasing", "FrequencyMasking", "GridDropout", "Morphological", "NoOp", "PixelDropout",
        "TimeMasking", "XYMasking",
    )),
    **dict.fromkeys((
        "CoarseDropout3D", "ConstrainedCoarseDropout", "FDA", "HistogramMatching", "MaskDropout", "OverlayElements",
        "PixelDistributionAdaptation", "TextImage",
    ), NEEDS_MORE),
    **dict.fromkeys(
        ("FromFloat", "Normalize", "ToFloat", "ToTensor3D", "ToTensorV2"), "it does not turn uint8 into uint8 pixels"
    ),
    "Lambda": RUNS_CODE,
    "ZoomBlur": f"{MOVES_PIXELS} (it smears outwards only)",
}  # fmt: skip


class Albumentations(ExternalEffect):
    """Any pixel-level transform of Albumentations, by name."""

    name = "albumentations"

    _reserved_args: ClassVar[Mapping[str, str]] = {
        "p": "the transform is always applied; to skip some images, set the step's probability"
    }

    transform: str
    """A class of albumentations, such as RandomRain."""

    @property
    def _class_name(self) -> str:
        return self.transform

    @classmethod
    @cache
    def catalogue(cls) -> Mapping[str, type]:
        library = import_extra("albumentations")
        classes = public_subclasses(library, library.BasicTransform)
        return {name: member for name, member in classes.items() if name not in _BASE_CLASSES}

    @classmethod
    def refusal(cls, class_name: str) -> str | None:
        image_only = issubclass(cls.catalogue()[class_name], import_extra("albumentations").ImageOnlyTransform)
        return _EXCEPTIONS.get(class_name, None if image_only else MOVES_PIXELS)

    def _refusal_of_args(self) -> str | None:
        return f"with allow_shifted {MOVES_PIXELS}" if self.args.get("allow_shifted") else None

    def _make(self, seed: int) -> Callable[[Pixels], Any]:
        centred = {"allow_shifted": False} if self.transform == "MotionBlur" else {}
        transform = self.catalogue()[self.transform](**(convert_sequences(self.args, tuple) | centred), p=1.0)
        transform.set_random_seed(seed)
        return lambda image: transform(image=image)["image"]
