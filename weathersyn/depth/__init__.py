"""The scene of an image: the distance, sky and ground of each pixel, from the picture and what is known of it."""

from weathersyn.depth.geometry import Geometry
from weathersyn.depth.view import View

__all__ = ["Geometry", "View"]
