"""A fresh draw of a recipe's weather for each image that a training loop loads."""

import os
import random
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any, Literal, Self

import cv2
import numpy as np
from msgspec import structs
from numpy.typing import ArrayLike, NDArray

from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import derive_seed
from weathersyn.augmentation.annotations import Annotations, PerBox
from weathersyn.datasets.images import ImageError, file_sha256, read_header
from weathersyn.datasets.model import Sample
from weathersyn.depth.cache import LayoutCache
from weathersyn.depth.choice import DepthChoice
from weathersyn.depth.photo import Photo
from weathersyn.depth.source import DepthSource
from weathersyn.depth.view import View, view_for
from weathersyn.effects import Night, Step
from weathersyn.effects.base import checked_pixels, checked_seed
from weathersyn.effects.contrast import ContrastMeter
from weathersyn.errors import WeathersynError
from weathersyn.recipe.loading import RecipeLike, load_recipe
from weathersyn.recipe.schema import Recipe
from weathersyn.render import Renderer, Scene


@dataclass(frozen=True, eq=False)
class Weathered:
    """What `RandomWeather` made of an image."""

    image: Pixels
    """Of the given shape and channel order. An image that stays clear is not copied."""
    keep: NDArray[np.bool_]
    """For each box, whether it still has the recipe's `min_contrast`."""
    condition: str
    """The name of the condition that was drawn, which may be the clear one."""


class RandomWeather:
    """Draws one of a recipe's conditions for each image, as `train --weather` does.

    `share` of the images get weather, by default the recipe's `schedule.share`. The conditions are those that the
    recipe trains on, in its proportions, or all of them if it trains on clear alone. `class_names` names the classes
    where labels are numbers. `depth` replaces the recipe's depth maps or model, as for `load_recipe`.
    """

    def __init__(
        self,
        recipe: RecipeLike,
        *,
        share: float | None = None,
        class_names: Sequence[str] | Mapping[Any, str] = (),
        depth: DepthChoice | None = None,
    ) -> None:
        self.recipe = load_recipe(recipe, depth=depth)
        self.share = self.recipe.schedule.share if share is None else checked_share(share, "share")
        self.weights = _weights(self.recipe)
        numbered = class_names.items() if isinstance(class_names, Mapping) else enumerate(class_names)
        self.class_names = {str(number): name for number, name in numbered}
        steps = self.recipe.synthetic_conditions
        self._clear = next((name for name, step in steps.items() if not step.effects()), "clear")
        self._photos: dict[str, Photo] = {}
        self.renderer = Renderer({name: steps[name] for name in self.weights}, seeding="given")
        if self.recipe.depth_conditions & self.weights.keys():
            # The cache is made now, so that the workers of every epoch get the same one.
            self.renderer = replace(self.renderer, depth=DepthSource(self.recipe.depth), layouts=LayoutCache())

    @classmethod
    def of_step(cls, step: Step) -> Self:
        """Apply one step to every image, and keep every box."""
        applied = step if step.effects() else Night(probability=0)  # a recipe of no weather would be refused
        return cls({"conditions": {"weather": [applied]}, "min_contrast": 0}, share=1)

    def __call__(
        self,
        image: ArrayLike,
        *,
        boxes: ArrayLike | None = None,
        labels: PerBox | None = None,
        polygons: PerBox | None = None,
        masks: PerBox | None = None,
        depth: ArrayLike | None = None,
        name: str | os.PathLike[str] | None = None,
        bgr: bool = False,
        seed: int | None = None,
    ) -> Weathered:
        """Weather an RGB, BGR or grey uint8 image, or leave it clear. The input is not changed.

        `boxes` are rows of x0, y0, x1, y1 in pixels. For each there may be a label (a class's name or number), and a
        polygon (K x 2, in pixels) or a mask (H x W). `depth` is a map in metres. Under a `name`, such as its path, the
        image's scene is found once and kept.

        The same seed gives the same result. Without one, it is drawn from Python's `random`, which a DataLoader
        seeds anew for each worker and epoch.
        """
        pixels, given = checked_pixels(image), Annotations.checked(boxes, labels, polygons, masks)
        name = "" if name is None else str(name)
        if self.needs_maps and depth is None and name not in self._photos:
            raise WeathersynError(
                f"{self._maps_wanted()}, and there is no map for {name or 'this image'}. Call `prepared(paths)` "
                "once and pass each image's path as `name`, or pass its map in metres as `depth`"
            )
        # The processes of a training on several GPUs are often seeded alike.
        seed = derive_seed(random.getrandbits(63), os.environ.get("RANK", "")) if seed is None else checked_seed(seed)
        keep: NDArray[np.bool_] = np.ones(len(given.corners), bool)
        draw = random.Random(derive_seed(seed, "condition"))
        if draw.random() >= self.share:
            return Weathered(pixels, keep, self._clear)
        [condition] = draw.choices(list(self.weights), list(self.weights.values()))
        to_rgb, from_rgb = _conversions(pixels, bgr)
        clear = _converted(pixels, to_rgb)
        scene = Scene(clear, seed)
        if self.renderer.conditions[condition].needs_depth():
            measured = None if depth is None else view_for(depth, *clear.shape[:2])
            scene = self.renderer.scene(clear, seed, self._photo(name, clear, given, measured), measured)
        weathered, _ = self.renderer.render(scene, condition)
        if len(keep) and self.recipe.min_contrast:
            keep = ContrastMeter(clear, given.corners).contrast_left(weathered) >= self.recipe.min_contrast
        return Weathered(_converted(weathered, from_rgb).reshape(pixels.shape), keep, condition)

    def _photo(self, name: str, image: Pixels, given: Annotations, measured: View | None) -> Photo:
        known = self._photos.get(name)
        if known and known.sample.boxes:  # a dataset's own labels, which hold its ignore regions and mask files too
            return known
        height, width = image.shape[:2]
        # A mirrored or cropped image must not get the scene that was kept for its name.
        content = blake2b(given.corners.tobytes() + image[::16, ::16].tobytes(), digest_size=8)
        if measured and measured.measured is not None:
            content.update(measured.measured[::16, ::16].tobytes())
        key = f"{name} {content.hexdigest()}" if name else ""
        sample = Sample(key, None, width, height, given.boxes(self.class_names, width, height))
        return structs.replace(known, sample=sample) if known else Photo(name, "", sample)

    @property
    def needs_maps(self) -> bool:
        """Whether a condition that may be drawn takes its depth from maps or from a model."""
        return bool(self.renderer.depth and (self.recipe.depth.maps or self.recipe.depth.model))

    def _maps_wanted(self) -> str:
        return f"the recipe takes its depth from {self.recipe.depth.maps or self.recipe.depth.model}"

    def prepared(self, paths: Iterable[str | os.PathLike[str]], *, progress: bool = False) -> Self:
        """Return a copy that has found the recipe's depth maps for these image files, or run its model on them."""
        if not self.needs_maps:
            return self
        return self.with_photos([photo_of_file(str(path)) for path in paths], progress=progress)

    def with_photos(self, photos: Sequence[Photo], *, progress: bool = False) -> Self:
        """Return a copy that knows these images by their paths, with their depth maps and any labels of theirs."""
        if not self.renderer.depth:
            return self
        source, photos = DepthSource.prepare(self.recipe.depth, photos, progress=progress)
        prepared = copy(self)
        prepared.renderer = replace(self.renderer, depth=source, layouts=LayoutCache())
        prepared._photos = {str(photo.sample.path): photo for photo in photos}
        return prepared

    def as_torchvision(self) -> Any:
        """Return a `torchvision.transforms.v2` transform, which drops the objects that the weather erases."""
        from weathersyn.augmentation.as_torchvision import TorchvisionWeather

        return TorchvisionWeather(self)

    def as_albumentations(self, p: float = 1.0, *, channels: Literal["auto", "rgb", "bgr"] = "auto") -> Any:
        """Return a transform for `albumentations.Compose`, which drops the boxes that the weather erases.

        With `channels` on auto, images are RGB, except in Ultralytics' `augmentations`, where they are BGR.
        """
        from weathersyn.augmentation.as_albumentations import WeatherTransform

        return WeatherTransform(self, channels=channels, p=p)

    def refuse_maps(self, library: str) -> None:
        """Raise if the recipe has depth maps or a model, which a transform of `library` has no way to find."""
        if self.needs_maps:
            raise WeathersynError(
                f"{self._maps_wanted()}, but {library} does not tell a transform which file an image is from. Call "
                "RandomWeather itself in your dataset, or use a recipe without depth.maps and depth.model"
            )

    def __repr__(self) -> str:
        return f"RandomWeather(share={self.share}, weights={self.weights})"


def checked_share(share: float, argument: str) -> float:
    if not isinstance(share, int | float) or not 0 < share <= 1:
        raise WeathersynError(f"`{argument}`: expected more than 0 and at most 1, got {share!r}")
    return share


def photo_of_file(path: str) -> Photo:
    """Describe an image file, without labels, for finding its depth map."""
    try:
        header = read_header(path)
    except ImageError as error:
        raise WeathersynError(f"{path}: {error}") from None
    sample = Sample(path.replace(os.sep, "/"), path, header.width, header.height, [], orientation=header.orientation)
    return Photo(sample.name, file_sha256(sample), sample)


def _weights(recipe: Recipe) -> dict[str, float]:
    weathers = [name for name, step in recipe.synthetic_conditions.items() if step.effects()]
    if not weathers:
        raise WeathersynError("the recipe has no condition with an effect, so there is no weather to draw")
    chosen = recipe.split_conditions.train or ()
    shares = chosen if isinstance(chosen, dict) else dict.fromkeys(chosen, 1.0)
    return {name: shares[name] for name in weathers if shares.get(name)} or dict.fromkeys(weathers, 1.0)


def _conversions(pixels: Pixels, bgr: bool) -> tuple[int | None, int | None]:
    """OpenCV's codes to RGB and back, or None for an image that is RGB."""
    if pixels.shape[2:] != (3,):
        return cv2.COLOR_GRAY2RGB, cv2.COLOR_RGB2GRAY
    return (cv2.COLOR_BGR2RGB, cv2.COLOR_RGB2BGR) if bgr else (None, None)


def _converted(pixels: Pixels, code: int | None) -> Pixels:
    return np.ascontiguousarray(pixels if code is None else cv2.cvtColor(pixels, code), np.uint8)
