"""Running a detector on the images that the cache does not have."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from weathersyn._utils.parallel import keep_freed_frames, map_in_order, progress_bar
from weathersyn._utils.pixels import Pixels
from weathersyn.datasets.formats.coco import ImageRecord
from weathersyn.datasets.images import file_sha256, load, required
from weathersyn.datasets.model import Sample
from weathersyn.detectors.inference.base import Detector
from weathersyn.detectors.inference.cache import Cache
from weathersyn.detectors.inference.models import Model
from weathersyn.errors import WeathersynError
from weathersyn.scoring.tables import Detections


class ImageFiles:
    """The images that a model is run on."""

    def __init__(self, samples: list[Sample]) -> None:
        self.samples = samples

    @cached_property
    def hashes(self) -> list[str]:
        """Of the files as they are now, which the manifest may not know."""
        return list(map_in_order(file_sha256, self.samples))

    def read(self, sample: Sample) -> Pixels:
        return read_image(sample)


class BuiltImages(ImageFiles):
    """Some pictures of a split that is scored."""

    def __init__(self, root: Path, pictures: list[ImageRecord]) -> None:
        super().__init__([picture.sample(root) for picture in pictures])


def read_image(sample: Sample) -> Pixels:
    with required(sample):
        pixels = load(sample)
    if pixels.shape[:2] != (sample.height, sample.width):
        raise WeathersynError(f"{sample.path} no longer has the size that it was built with; build it again")
    return pixels


class Predictor:
    """Loads the model only if the cache lacks something."""

    def __init__(self, model: Model, cache: Cache, progress: bool) -> None:
        self.model, self._cache, self._progress = model, cache, progress

    @cached_property
    def detector(self) -> Detector:
        detector = self.model.open()
        if about := self._cache.about():  # cached rows index the classes in the order that a function first named them
            detector.classes = about["classes"]
        return detector

    def about(self, images: ImageFiles) -> dict[str, Any]:
        """Its classes, what it was trained on, and its size and speed."""
        if (about := self._cache.about()) is None:
            about = self.detector.describe(read_image(images.samples[0]))
            self._cache.store_about(about)
        return dict(about)

    def detect(self, images: ImageFiles) -> tuple[Detections, list[str]]:
        """The detections, and the names of the classes that their labels index."""
        rows = {digest: self._cache.rows(digest) for digest in images.hashes}
        missing = {digest: s for digest, s in zip(images.hashes, images.samples, strict=True) if rows[digest] is None}
        if missing:
            keep_freed_frames()
            detector = self.detector
            known = len(detector.classes)
            with progress_bar(self.model.name if self._progress else None, len(missing)) as bar:
                for digests, pixels in _batches(missing, detector.batch_size, images.read):
                    fresh = dict(zip(digests, detector.detect(pixels), strict=True))
                    if len(detector.classes) > known:
                        known = len(detector.classes)
                        self._cache.store_about(self._cache.about() | {"classes": detector.classes})
                    self._cache.store_rows(fresh)
                    rows.update(fresh)
                    bar.update(len(digests))
        found = [np.asarray(rows[digest], np.float32) for digest in images.hashes]
        table = np.concatenate(found).astype(np.float64)
        image = np.repeat(np.arange(len(found)), list(map(len, found)))
        boxes = np.hstack([table[:, :2], table[:, 2:4] - table[:, :2]])
        detections = Detections(image, table[:, 5].astype(np.int64), boxes, table[:, 4].copy())
        return detections, self._cache.about()["classes"]


def _batches(
    samples: dict[str, Sample], size: int, read: Callable[[Sample], Pixels]
) -> Iterator[tuple[list[str], list[Pixels]]]:
    """Images of one size together, so that none is padded for another's sake. The next batch is decoded meanwhile."""

    def shape(digest: str) -> tuple[int, int]:
        return samples[digest].width, samples[digest].height

    alike = [list(digests) for _, digests in groupby(sorted(samples, key=shape), shape)]
    batches = [digests[start : start + size] for digests in alike for start in range(0, len(digests), size)]
    with ThreadPoolExecutor() as pool:
        ahead = pool.map(read, map(samples.__getitem__, batches[0]))
        for batch, following in zip(batches, [*batches[1:], []], strict=True):
            pixels, ahead = list(ahead), pool.map(read, map(samples.__getitem__, following))
            yield batch, pixels
