"""A level camera above flat ground."""

import math
from typing import Annotated

from pydantic import Field

from weathersyn._utils.settings import Settings


class Geometry(Settings):
    """A level camera above flat ground, which ends at an upright backdrop."""

    horizon: Annotated[float, Field(ge=-2, le=1)] = 0.45
    """As a share of the image's height, from the top. Negative for a camera that looks down."""
    camera_height_m: Annotated[float, Field(ge=0.1, le=200)] = 1.5
    fov_deg: Annotated[float, Field(ge=1, le=150)] = 60
    """The field of view along the image's long side."""
    backdrop_m: Annotated[float, Field(ge=1, le=10_000)] = 80
    """The distance of everything that is neither nearer ground nor sky."""

    @property
    def focal(self) -> float:
        """The focal length, in long sides of the image."""
        return 0.5 / math.tan(math.radians(self.fov_deg) / 2)
