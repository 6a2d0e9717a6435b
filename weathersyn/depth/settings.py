"""What a recipe says under `depth`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PositiveFloat,
    ValidationInfo,
    field_validator,
    model_validator,
)

from weathersyn._utils.settings import RecipePath, beside_recipe
from weathersyn.depth.geometry import Geometry

CHOICE_OF_SOURCE = {"labels", "maps", "model"}
"""The keys that only choose an image's source of depth, which is recorded with the image."""
KEYS_OF_SOURCE = {"maps": ("units_per_metre", "maps_upright", "maps_hold"), "model": ("model_is_metric",)}
"""For each source, the keys that apply to it alone."""


class Depth(Geometry):
    """Where the physical effects get each pixel's distance: from maps, a model, or else the image itself."""

    labels: bool = True
    """Whether boxes, polygons and masks place the objects. If false, no image's weather depends on its labels."""
    maps: RecipePath | None = None
    """A folder with a depth map for each image: .npy, 16-bit PNG or TIFF, or float TIFF."""
    units_per_metre: PositiveFloat | None = None
    """Of the maps, such as 256 for KITTI or 1000 for millimetres. Required for distances in whole numbers."""
    maps_hold: Literal["distance", "disparity"] | None = None
    """If left out, a map holds disparity if its name or its folder's has the word disp or disparity."""
    maps_upright: bool | None = None
    """For photos with an EXIF rotation: true if the maps are as the photos are shown, false if as they are stored."""
    model: Annotated[str, Field(min_length=1)] | None = None
    """A depth model's Hugging Face name or folder."""
    model_is_metric: bool | None = None
    """True if it gives metres, false if relative inverse depth. If left out, its configuration decides."""

    @field_validator("model")
    @classmethod
    def _folder_before_name(cls, given: str | None, info: ValidationInfo) -> str | None:
        folder = given and beside_recipe(Path(given), info)
        return str(folder) if folder and folder.is_dir() else given

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.maps and self.model:
            raise ValueError("expected either 'maps' or 'model', not both")
        for source, keys in KEYS_OF_SOURCE.items():
            for key in keys:
                if getattr(self, key) is not None and not getattr(self, source):
                    raise ValueError(f"'{key}' needs '{source}' as well")
        return self

    @property
    def geometry(self) -> Geometry:
        return Geometry(**{key: getattr(self, key) for key in Geometry.model_fields})

    def source_keys(self) -> dict[str, Any]:
        """The maps or the model with the keys that describe them, as a recipe gives them."""
        keys = {key for source, own in KEYS_OF_SOURCE.items() for key in (source, *own)}
        return self.model_dump(mode="json", include=keys, exclude_none=True)

    @property
    def folders(self) -> list[Path]:
        """What is read from disk."""
        return [Path(place) for place in (self.maps, self.model) if place and Path(place).is_dir()]


def upgraded_depth(recipe: Mapping[str, Any]) -> Any:
    """A recipe's `depth`. A build of 0.2.0 wrote that release's default horizon into it, as if the user had."""
    depth, built_with = recipe.get("depth", {}), recipe.get("built_with")
    is_old = isinstance(built_with, dict) and str(built_with.get("weathersyn")).startswith("0.2.")
    if is_old and isinstance(depth, dict) and depth.get("horizon") == 0.45:
        return depth | {"horizon": "auto"}
    return depth
