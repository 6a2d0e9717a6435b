"""Labelled objects, and what their class names tell of their size and shape."""

import re
from functools import cache
from typing import Literal, NamedTuple

from weathersyn.depth.planes import Matte


class Kind(NamedTuple):
    height_m: float | None = None
    shape: Literal["person", "vehicle", "other"] = "other"


class LabelledObject(NamedTuple):
    """Its corners are in long sides of the image."""

    x0: float
    y0: float
    x1: float
    y1: float
    kind: Kind = Kind()
    outline: Matte | None = None
    """Its own pixels over its box, at any resolution, where the labels have a mask or a polygon."""


_KINDS = {
    "lights?|signs?|signals?|face|head|plate|helmet|group|crowd|sitting|rider": Kind(),
    "child|children|kids?": Kind(1.2, "person"),
    "persons?|pedestrians?|people|human|adult|elderly|vulnerable|disability|wom[ae]n|m[ae]n|ped|cyclist": Kind(
        1.7, "person"
    ),
    "bus|truck|lorry|tram": Kind(3.0, "vehicle"),
    "van|suv": Kind(1.9, "vehicle"),
    "cars?|vehicles?|taxi|sedan": Kind(1.5, "vehicle"),
    "bike|bicycle|motor|motorbike|motorcycle|scooter": Kind(1.1),
}


@cache
def kind_of(label: str) -> Kind:
    """By the words of a class's name."""
    words = re.findall("[a-z]+", label.lower())
    matches = (kind for pattern, kind in _KINDS.items() if any(re.fullmatch(pattern, word) for word in words))
    return next(matches, Kind())
