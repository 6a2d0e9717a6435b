"""A camera above flat ground."""

import math
from typing import Annotated, Any, Literal

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator

from weathersyn._utils.settings import Settings


class Geometry(Settings):
    """A camera above flat ground, on which everything else stands."""

    horizon: Annotated[float, Field(ge=-2, le=1)] | Literal["auto"] = "auto"
    """As a share of the image's height, from the top, and negative above the image. `auto` finds it in each image."""
    camera_height_m: Annotated[float, Field(ge=0.1, le=200)] = 1.5
    """Above the ground. Boxes of people and vehicles correct it for each image."""
    fov_deg: Annotated[float, Field(ge=1, le=150)] = 60
    """The field of view along the image's long side."""
    backdrop_m: Annotated[float, Field(ge=1, le=10_000)] = 80
    """The farthest that anything but the sky is taken to be."""
    altitude_m: Annotated[float, Field(ge=1, le=100_000)] | None = None
    """For an aerial camera that looks straight down. The whole image is then ground at this distance."""

    @field_validator("horizon", mode="wrap")
    @classmethod
    def _one_message(cls, given: Any, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(given)
        except ValueError:
            raise ValueError(f"expected a share of the image's height from -2 to 1, or auto, got {given!r}") from None

    @property
    def focal(self) -> float:
        """The focal length, in long sides of the image."""
        return 0.5 / math.tan(math.radians(self.fov_deg) / 2)
