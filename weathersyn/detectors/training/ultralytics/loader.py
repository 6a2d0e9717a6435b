"""Our samples as a dataset for Ultralytics' augmentations.

Ultralytics' own scan and image loading are not used: they write caches beside the labels, unpickle the ones they find,
and rewrite some images in place.
"""

from copy import copy
from math import ceil, prod
from typing import Any

import cv2
import numpy as np
from typing_extensions import override
from ultralytics.data import YOLODataset

from weathersyn._utils.parallel import map_in_order
from weathersyn._utils.pixels import Pixels
from weathersyn.datasets.images import load, required
from weathersyn.datasets.model import Box, Sample
from weathersyn.detectors import PADDING_GREY
from weathersyn.detectors.training.data import TrainingData
from weathersyn.detectors.training.memory import available_memory
from weathersyn.detectors.training.weather import LiveWeather

_CACHE_SHARE_OF_MEMORY = 0.3


def fits_in_memory(data: TrainingData, imgsz: int, stretch: bool, processes: int) -> bool:
    size = sum(prod(_shape(sample, imgsz, stretch)) for sample in (*data.train, *data.val))
    return size * processes < _CACHE_SHARE_OF_MEMORY * available_memory()


def _shape(sample: Sample, imgsz: int, stretch: bool) -> tuple[int, int, int]:
    scale = imgsz / max(sample.width, sample.height)
    height, width = (imgsz if stretch else min(ceil(side * scale), imgsz) for side in (sample.height, sample.width))
    return height, width, 3


class TrainingImages(YOLODataset):
    weather: LiveWeather | None = None

    def __init__(
        self, data: TrainingData, split: str, settings: Any, *, batch: int, stride: int, stretch: bool
    ) -> None:
        """`stretch` makes every image square, as RT-DETR expects."""
        training = split == "train"
        self.samples = {str(sample.path): sample for sample in (data.train if training else data.val)}
        self.weathered = {path for path, sample in self.samples.items() if data.is_weathered(sample)}
        self.class_ids = {name: id for id, name in enumerate(data.classes)}
        self.stretch = stretch
        settings = copy(settings)
        settings.deterministic = False  # only silences a warning about the memory cache, which does not affect results
        super().__init__(
            img_path=str(data.root),
            imgsz=settings.imgsz,
            batch_size=batch,
            augment=training,
            hyp=settings,
            rect=not stretch and (settings.rect or not training),
            cache=settings.cache or None,
            single_cls=settings.single_cls,
            classes=settings.classes,
            stride=stride,
            pad=0.0 if training else 0.5,
            fraction=settings.fraction if training else 1.0,
            data={},
        )

    @override
    def get_img_files(self, img_path: str) -> list[str]:
        """A `fraction` is spread over the list, whose start would be all of one condition."""
        paths = list(self.samples)
        count = self.fraction if isinstance(self.fraction, int) else max(1, round(len(paths) * self.fraction))
        return [paths[index] for index in np.unique(np.linspace(0, len(paths) - 1, count).round().astype(int))]

    @override
    def get_labels(self) -> list[dict[str, Any]]:
        return [self._label(self.samples[path]) for path in self.im_files]

    def _label(self, sample: Sample) -> dict[str, Any]:
        objects = [box for box in sample.boxes if not box.ignore]
        rows = [((b.x0 + b.x1) / 2, (b.y0 + b.y1) / 2, b.x1 - b.x0, b.y1 - b.y0) for b in objects]
        return {
            "im_file": sample.path,
            "shape": (sample.height, sample.width),
            "cls": np.array([self.class_ids[box.label] for box in objects], np.float32).reshape(-1, 1),
            "bboxes": (np.reshape(rows, (-1, 4)) / ([sample.width, sample.height] * 2)).astype(np.float32),
            "segments": [],
            "keypoints": None,
            "normalized": True,
            "bbox_format": "xywh",
        }

    @override
    def check_cache_ram(self, safety_margin: float = 0) -> bool:
        return True  # decided beforehand, without decoding a sample of the images

    @override
    def cache_images(self) -> None:
        """Straight into one buffer, which the workers share. A list of the images would double the memory."""
        samples = [self.samples[path] for path in self.im_files]
        blanks = [np.broadcast_to(np.uint8(0), _shape(sample, self.imgsz, self.stretch)) for sample in samples]
        self.ims = self._ImageCache(blanks)

        def fill(index: int) -> None:
            self.ims[index][:] = self._decode(samples[index])

        list(map_in_order(fill, range(len(samples))))

    @override
    def load_image(self, i: int, *_: object) -> tuple[Pixels, tuple[int, int], tuple[int, ...]]:
        sample, image = self.samples[self.im_files[i]], self.ims[i]
        if image is None:
            image = self._decode(sample)
            if self.augment and self.cache != "ram":  # without a cache, mosaics are made of the latest images
                self.ims[i] = image
                self.buffer.append(i)
                if len(self.buffer) > max(self.max_buffer_length, 1):
                    self.ims[self.buffer.pop(0)] = None
        return image, (sample.height, sample.width), image.shape[:2]

    def _decode(self, sample: Sample) -> Pixels:
        size = _shape(sample, self.imgsz, self.stretch)[1::-1]
        with required(sample):
            # Linear, though it aliases, since Ultralytics' prediction resizes so.
            resized = cv2.resize(load(sample), size, interpolation=cv2.INTER_LINEAR)
        return np.asarray(cv2.cvtColor(resized, cv2.COLOR_RGB2BGR, dst=resized))

    @override
    def get_image_and_label(self, index: int) -> dict[str, Any]:
        """Mosaic calls this for each of its tiles, so every tile has weather of its own."""
        label: dict[str, Any] = super().get_image_and_label(index)
        path = self.im_files[index]
        if self.weather and path not in self.weathered:
            self.weather.apply(label)
        label["img"] = _hide_ignore_regions(label["img"], self.samples[path])
        return label


def _hide_ignore_regions(image: Pixels, sample: Sample) -> Pixels:
    """Paint them the padding's grey, except under real boxes, so that what they hold is not learned as background.

    A box that the weather erased holds nothing, and grey there would be the only trace of it.
    """
    boxes = [box for box in sample.boxes if not (box.attributes or {}).get("erased")]
    if not any(box.ignore for box in boxes):
        return image
    x, y = image.shape[1] / sample.width, image.shape[0] / sample.height

    def area(box: Box) -> tuple[slice, slice]:
        return slice(int(box.y0 * y), ceil(box.y1 * y)), slice(int(box.x0 * x), ceil(box.x1 * x))

    painted = image.copy()
    for box in sorted(boxes, key=lambda box: not box.ignore):
        painted[area(box)] = PADDING_GREY if box.ignore else image[area(box)]
    return painted
