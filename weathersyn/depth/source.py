"""Choosing where each image's depth comes from."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from weathersyn._utils.parallel import Workers
from weathersyn.depth.labels import labelled_objects, labels_digest, scene_boxes
from weathersyn.depth.maps import find_maps, read_map
from weathersyn.depth.model import DepthModel
from weathersyn.depth.photo import Photo
from weathersyn.depth.settings import Depth
from weathersyn.depth.view import View


@dataclass(frozen=True)
class DepthSource:
    """Small enough to send to every worker, whatever the number of images."""

    settings: Depth
    is_relative: bool = False

    @classmethod
    def prepare(
        cls, settings: Depth, photos: Sequence[Photo], *, workers: Workers = None, progress: bool = False
    ) -> tuple[Self, list[Photo]]:
        """Return each photo with its map, if there are any: the user's, checked, or the model's."""
        model = DepthModel.find(settings.model, settings.model_is_metric) if settings.model else None
        if model or settings.maps:
            files = model.maps(photos, progress) if model else find_maps(settings, photos, workers, progress)
            photos = [replace(photo, map=file) for photo, file in zip(photos, files, strict=True)]
        return cls(settings, model is not None and not model.is_metric), list(photos)

    def view(self, photo: Photo) -> View:
        """What is known of a prepared photo, at any size."""
        view = View(self.settings.geometry)
        if photo.map:
            values = read_map(photo.map, self.settings.units_per_metre)
            if photo.map.is_disparity:
                view = View.from_relative(np.where(values > 0, values, np.nan), view.geometry)
            else:
                view = (View.from_relative if self.is_relative else View.from_map)(values, view.geometry)
        return dataclasses.replace(view, objects=labelled_objects(photo.sample)) if self.settings.labels else view

    def record(self, photo: Photo) -> dict[str, Any]:
        """Which source `view` uses, as the manifest gives it."""
        if photo.map and photo.map.is_disparity:  # the same bytes under another name may be read as distance
            return {"source": "disparity", "sha256": photo.map.sha256}
        if photo.map:
            return {"source": "model" if self.settings.model else "map", "sha256": photo.map.sha256}
        return {"source": "labels" if self.settings.labels and scene_boxes(photo.sample) else "ground"}

    def fingerprint(self, photo: Photo) -> bytes:
        """Equal whenever `view` is, under the same settings."""
        return msgspec.json.encode([self.record(photo), self.settings.labels and labels_digest(photo.sample)])
