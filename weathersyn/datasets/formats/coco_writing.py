"""Writing COCO files a piece at a time, so that a million images need no more memory than one."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec
from msgspec import Struct

from weathersyn.datasets.model import Attributes, Box, Metadata, Sample, for_each_class
from weathersyn.datasets.shapes import Shape

_encode = msgspec.json.Encoder().encode


class _WrittenAnnotation(Struct, omit_defaults=True, gc=False):
    id: int
    image_id: int
    category_id: int
    bbox: tuple[float, float, float, float]
    area: float
    iscrowd: int
    attributes: Attributes | None = None
    segmentation: Any = None
    keypoints: list[float] | None = None
    num_keypoints: int | None = None


class CocoFile:
    def __init__(self, images: IO[bytes], annotations: IO[bytes]) -> None:
        self._lists, self._separators = (images, annotations), [b"\n", b"\n"]

    def add(self, *encoded: bytes) -> None:
        for index, text in enumerate(encoded):
            if text:
                self._lists[index].write(self._separators[index] + text)
                self._separators[index] = b",\n"


class CocoWriter:
    """Numbers images and annotations on from file to file. Category ids count from 1, as Ultralytics' `save_json`."""

    def __init__(self, classes: list[str], first_image_id: int = 1, metadata: Metadata | None = None) -> None:
        self._metadata = metadata or Metadata()
        self._ids = {name: id for id, name in enumerate(classes, 1)}
        self._image_id, self._annotation_id = first_image_id, 1

    @contextmanager
    def opened(self, path: Path) -> Iterator[CocoFile]:
        heading = self._metadata.info, self._metadata.licenses, list(map(self._category, self._ids))
        with open(path, "wb") as file, TemporaryFile(dir=path.parent) as annotations:
            file.write(b'{"info":%b,"licenses":%b,"categories":%b,\n"images":[' % tuple(map(_encode, heading)))
            yield CocoFile(file, annotations)
            file.write(b'],\n"annotations":[')
            annotations.seek(0)
            shutil.copyfileobj(annotations, file)
            file.write(b"]}\n")

    def _category(self, name: str) -> Attributes:
        parent = self._metadata.supercategories.get(name, "")
        category: Attributes = {"id": self._ids[name], "name": name, "supercategory": parent}
        if skeleton := self._metadata.skeletons.get(name):
            category |= {"keypoints": skeleton.names, "skeleton": skeleton.edges}
            category |= {"flip_idx": skeleton.mirrored} if skeleton.mirrored else {}
        return category

    def write(self, path: Path, samples: Iterable[Sample], also: CocoFile | None = None) -> None:
        """`also` gets the same images under the same ids."""
        with self.opened(path) as file:
            for sample in samples:
                record: Attributes = {
                    "id": self._image_id,
                    "file_name": sample.name,
                    "width": sample.width,
                    "height": sample.height,
                }
                record.update((key, value) for key in ("group", "attributes") if (value := getattr(sample, key)))
                record.update(sample.credits or ())
                if sample.benchmark and sample.split != "train":
                    record["benchmark_labels"] = sample.benchmark
                annotations = self._annotations(sample.boxes)
                self._image_id, self._annotation_id = self._image_id + 1, self._annotation_id + len(annotations)
                encoded = _encode(record), _encode(annotations)[1:-1]
                for target in filter(None, (file, also)):
                    target.add(*encoded)

    def _annotations(self, boxes: list[Box]) -> list[_WrittenAnnotation]:
        written, ids, image_id = [], self._ids, self._image_id
        for id, box in enumerate(for_each_class(boxes, ids), self._annotation_id):
            # Thousandths of a pixel. This is several times faster than round(value, 3), and no corner is negative.
            x, y = int(box.x0 * 1e3 + 0.5), int(box.y0 * 1e3 + 0.5)
            width, height = int(box.x1 * 1e3 + 0.5) - x, int(box.y1 * 1e3 + 0.5) - y
            bbox, area = (x / 1e3, y / 1e3, width / 1e3, height / 1e3), box.area or width * height / 1e6
            annotation = _WrittenAnnotation(id, image_id, ids[box.label], bbox, area, +box.ignore, box.attributes)
            if box.shape or self._metadata.skeletons:
                self._add_shape(annotation, box, box.shape or Shape())
            written.append(annotation)
        return written

    def _add_shape(self, annotation: _WrittenAnnotation, box: Box, shape: Shape) -> None:
        if shape.has_outline:
            annotation.segmentation = shape.rle.as_coco() if shape.rle else [part.tolist() for part in shape.polygons]
            annotation.area = box.area or round(shape.area(), 6)
        # pycocotools needs all of a class's keypoints on each of its objects.
        skeleton = self._metadata.skeletons.get(box.label)
        missing = 3 * len(skeleton.names) - len(shape.keypoints) if skeleton else 0
        if values := [int(value) if value % 1 == 0 else value for value in shape.keypoints] + [0] * missing:
            annotation.keypoints, annotation.num_keypoints = values, sum(map(bool, values[2::3]))
