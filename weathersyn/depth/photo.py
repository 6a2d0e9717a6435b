"""An image whose depth is wanted."""

from typing import Self

from msgspec import Struct

from weathersyn.datasets.model import Sample


class MapFile(Struct, frozen=True, gc=False):
    path: str
    sha256: str
    orientation: int = 1
    """EXIF's code for how the map must be turned to lie on the upright image."""
    is_disparity: bool = False
    """Whether its values are proportional to one over the distance, on a scale that is not known."""


class Photo(Struct, frozen=True, gc=False):
    name: str
    """The path by which its map is found: for a built dataset's image, that of its source."""
    sha256: str
    """Of the file at `sample.path`."""
    sample: Sample
    map: MapFile | None = None
    """From `DepthSource.prepare`. It is kept here so that a worker process is not sent every image's."""
    source_orientation: int | None = None
    """EXIF's code of the file that the map was made for, where `sample` is an upright copy of that."""

    @classmethod
    def of_source(cls, source_name: str | None, path: str, sha256: str, sample: Sample, orientation: int) -> Self:
        """By the image's path in its source. One of a recipe's `sources` has its maps in a folder of its name."""
        return cls(f"{source_name}/{path}" if source_name else path, sha256, sample, None, orientation)
