"""Choosing where each image's depth comes from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from msgspec.structs import replace

from weathersyn._utils.parallel import Workers
from weathersyn.datasets.model import Sample
from weathersyn.depth.labels import objects, settle_horizon, view_from_labels
from weathersyn.depth.maps import find_maps, read_map
from weathersyn.depth.model import DepthModel, view_from_relative
from weathersyn.depth.photo import Photo
from weathersyn.depth.settings import Depth
from weathersyn.depth.view import View


@dataclass(frozen=True)
class DepthSource:
    """Small enough to send to every worker, whatever the number of images."""

    settings: Depth
    """With numbers in the place of `horizon: auto`."""
    is_relative: bool = False
    notes: tuple[str, ...] = ()

    @classmethod
    def prepare(
        cls,
        settings: Depth,
        photos: Sequence[Photo],
        *,
        labelled: Sequence[Sample] | None = None,
        workers: Workers = None,
        progress: bool = False,
    ) -> tuple[Self, list[Photo]]:
        """Settle the horizon, and return each photo with its map: the user's, checked, or the model's.

        `labelled` is what the horizon is fitted to, where that is more than the photos.
        """
        model = DepthModel.find(settings.model, settings.model_is_metric) if settings.model else None
        is_relative = model is not None and not model.is_metric
        notes: list[str] = []
        if settings.horizon == "auto" or is_relative or not (model or settings.maps):
            settings, notes = settle_horizon(settings, [p.sample for p in photos] if labelled is None else labelled)
        if model or settings.maps:
            files = model.maps(photos, progress) if model else find_maps(settings, photos, workers, progress)
            photos = [replace(photo, map=file) for photo, file in zip(photos, files, strict=True)]
        return cls(settings, is_relative, tuple(notes)), list(photos)

    def view(self, photo: Photo, seed: int) -> View:
        """The depth of a prepared photo, at any size. `seed` places the decoys among a training image's objects."""
        geometry, sample = self.settings.geometry, photo.sample
        if photo.map:
            values = read_map(photo.map, self.settings.units_per_metre)
            is_relative = self.is_relative or photo.map.is_disparity
            return view_from_relative(values, geometry) if is_relative else View.from_map(values, geometry)
        if self._uses_labels(sample):
            return view_from_labels(objects(sample), sample.width, sample.height, geometry, seed)
        return View(geometry)

    def record(self, photo: Photo) -> dict[str, Any]:
        """Which source `view` uses, as the manifest gives it."""
        if photo.map and photo.map.is_disparity:  # the same bytes under another name may be read as distance
            return {"source": "disparity", "sha256": photo.map.sha256}
        if photo.map:
            return {"source": "model" if self.settings.model else "map", "sha256": photo.map.sha256}
        return {"source": "labels" if self._uses_labels(photo.sample) else "ground"}

    def _uses_labels(self, sample: Sample) -> bool:
        """In val or test, weather that follows the boxes would hand the detector its answers."""
        return self.settings.labels and sample.split == "train" and not all(box.ignore for box in sample.boxes)
