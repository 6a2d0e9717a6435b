"""Labels and detections as arrays, with a row for each box."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class _Rows:
    image: Ints
    label: Ints
    """Indices into the list of images and of classes."""
    box: Floats
    """x, y, width and height in pixels, as in COCO."""

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    @property
    def area(self) -> Floats:
        return self.box[:, 2] * self.box[:, 3]


@dataclass(frozen=True)
class Detections(_Rows):
    score: Floats


@dataclass(frozen=True)
class GroundTruth(_Rows):
    ignore: Flags
    is_individual: Flags
    """Whether an ignored box is one person, such as a rider, and not a region."""
    occlusion: Floats
    truncation: Floats
    """Shares of the object, and zero where the labels do not tell."""
    contrast: Floats = field(default_factory=lambda: np.empty(0))
    """The share that the weather left. NaN where it was not measured."""
    stated_area: Floats = field(default_factory=lambda: np.empty(0))
    """COCO's `area`, which is the mask's where there is one, and which decides an object's size band."""
    difficult: Flags = field(default_factory=lambda: np.empty(0, bool))
    """As VOC marks an object that need not be found."""

    def __post_init__(self) -> None:
        if not len(self.contrast):
            object.__setattr__(self, "contrast", np.full(len(self), np.nan))
        if not len(self.stated_area):
            object.__setattr__(self, "stated_area", self.area)
        if not len(self.difficult):
            object.__setattr__(self, "difficult", np.zeros(len(self), bool))
