"""COCO JSON, as the COCO tools, Roboflow, CVAT, Label Studio and converters write it."""

import shutil
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from math import isfinite
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from weathersyn.datasets.formats import citypersons
from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.formats.parsing import Flag, is_set, mirrored_order, parse_json, whole
from weathersyn.datasets.images import MAX_PIXELS
from weathersyn.datasets.model import (
    Attributes,
    BenchmarkLabels,
    Box,
    Metadata,
    Problem,
    Sample,
    Skeleton,
    for_each_class,
    relicensed,
)
from weathersyn.datasets.paths import split_named_in, stem_of
from weathersyn.datasets.problems import PROBLEMS_FILE
from weathersyn.datasets.shapes import Shape, checked_rle, oriented_box, points_of, polygon_of

Id = int | float | str
# The official download keeps these beside `instances_*.json`, about the same images.
_OTHER_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_")
_CREDITS = ("license", "coco_url", "flickr_url", "date_captured")
_NOTHING = msgspec.Raw(b"null")


class _Image(Struct, gc=False):
    id: Id
    file_name: str | None = None
    im_name: str | None = None
    width: float | None = None
    height: float | None = None
    video_id: Id | None = None
    group: Id | None = None
    attributes: Attributes | list[Any] | None = None
    weather: Any = None
    timeofday: Any = None
    license: Any = None
    coco_url: Any = None
    flickr_url: Any = None
    date_captured: Any = None
    benchmark_labels: BenchmarkLabels | None = None


class _Annotation(Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float | None, ...] | None = None
    segmentation: msgspec.Raw = _NOTHING
    keypoints: msgspec.Raw = _NOTHING
    area: Any = None
    iscrowd: Flag = None
    ignore: Flag = None
    difficult: Flag = None
    occluded: Flag = None
    truncated: Flag = None
    vis_ratio: float | None = None
    attributes: Attributes | list[Any] | None = None


class _Rle(Struct, gc=False):
    size: tuple[int, int]
    counts: str | list[int]


_decode_outline = msgspec.json.Decoder(list[list[float] | float] | _Rle | None, strict=False).decode
_decode_keypoints = msgspec.json.Decoder(list[float] | None, strict=False).decode


class _Category(Struct):
    id: Id
    name: str | int
    supercategory: str | None = None
    keypoints: Any = None
    skeleton: Any = None
    flip_idx: Any = None


class _File(Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] | None = None
    info: Any = None
    licenses: Any = None


def read(labels: Labels) -> Iterator[Entry]:
    instances = [file for file in labels.files if not stem_of(file).startswith(_OTHER_TASKS)]
    for file in labels.files if instances else ():
        if stem_of(file).startswith("person_keypoints_"):
            labels.problems.append(
                Problem("not selected", "is not read beside the instances; name it to read it", file)
            )
    return labels.each_set(partial(_parse, labels), instances or labels.files)


def _parse(labels: Labels, data: bytes, file: str) -> Iterator[Entry]:
    content = parse_json(data, _File)
    del data
    names = _by_id(content.categories, "category", lambda category: str(category.name).strip() or str(category.id))
    entries = _by_id(content.images, "image", lambda image: _entry(image, file))
    if content.annotations is None:  # a benchmark's list of test images: their objects are secret, not absent
        return
    is_ours = PROBLEMS_FILE in labels.all_files or any("condition" in entry.attributes for entry in entries.values())
    if not (content.annotations or is_ours) and split_named_in(file) == "test" and len(labels.files) > 1:
        return  # the same, as converters write it
    _take_credits(content, list(entries.values()), labels)
    used = set()
    for annotation in content.annotations:
        entry = entries.get(annotation.image_id) or entries.get(_normal(annotation.image_id))
        if entry is None:
            message = f"a box names image id {annotation.image_id!r}, which is not listed; left out"
            labels.problems.append(Problem("box without image", message, file, boxes=1))
            continue
        category = annotation.category_id
        if category not in names:
            category = _normal(category)
        used.add(category)
        try:
            if category not in names:
                raise LabelError(f"a box has category id {category!r}, which is not listed")
            entry.boxes.append(_box(annotation, names[category], entry, labels.problems))
        except LabelError as fault:
            entry.fault = fault.with_traceback(None)
    if content.annotations and content.annotations[0].vis_ratio is not None:  # as for CityPersons' own script
        for entry in (entry for entry in entries.values() if "_leftImg8bit" in entry.image):
            entry.benchmark = citypersons.benchmark_labels(entry.boxes)
    # Roboflow lists a parent of all classes, without boxes. As a class it would shift every id.
    parents = {category.supercategory for category in content.categories}
    abstract = {_normal(c.id) for c in content.categories if c.name in parents and c.supercategory != c.name} - used
    labels.classes += (names[id] for id in sorted(names.keys() - abstract, key=lambda id: (isinstance(id, str), id)))
    labels.metadata.coco_categories[file] = {id: names[id] for id in names.keys() - abstract if isinstance(id, int)}
    for described in content.categories:
        if described.supercategory and _normal(described.id) not in abstract:
            labels.metadata.supercategories.setdefault(names[_normal(described.id)], described.supercategory)
        if skeleton := _skeleton(described):
            labels.metadata.skeletons.setdefault(names[_normal(described.id)], skeleton)
    yield from entries.values()


def _take_credits(content: _File, entries: list[Entry], labels: Labels) -> None:
    info = content.info if isinstance(content.info, dict) else {}
    licenses = [one for one in content.licenses if isinstance(one, dict)] if isinstance(content.licenses, list) else []
    new_ids = labels.metadata.add_credits(info, licenses)
    for entry in entries:
        entry.credits = relicensed(entry.credits, new_ids)
        # It labels the image as a browser shows it, and then exports the size of the stored pixels.
        entry.drawn_upright = info.get("contributor") == "Label Studio"


def _skeleton(category: _Category) -> Skeleton | None:
    if not (category.keypoints and isinstance(category.keypoints, list)):
        return None
    names = tuple(map(str, category.keypoints))
    try:
        edges = msgspec.convert(category.skeleton or (), tuple[tuple[int, ...], ...], strict=False)
        mirrored = msgspec.convert(category.flip_idx or (), tuple[int, ...], strict=False)
    except msgspec.ValidationError as error:
        raise LabelError(f"the skeleton of category {category.id!r}: {error}") from None
    return Skeleton(names, edges, mirrored if sorted(mirrored) == list(range(len(names))) else mirrored_order(names))


def _normal(id: Id) -> Id:
    """One file may write an id as 7 here and "7" there."""
    return int(id) if isinstance(id, str) and id.isascii() and id.isdigit() and len(id) < 30 else id


def _as_result_id(id: Id) -> int | str:
    """A results file has whole numbers or text."""
    id = _normal(id)
    if isinstance(id, float):
        return int(id) if id.is_integer() else str(id)
    return id


def _by_id(records: list[Any], kind: str, value: Callable[[Any], Any]) -> dict[Id, Any]:
    found: dict[Id, Any] = {}
    for record in records:
        item = value(record)
        if found.setdefault(_normal(record.id), item) != item:
            raise LabelError(f"{kind} id {record.id!r} is used twice, so its boxes cannot be placed")
    return found


def _entry(image: _Image, file: str) -> Entry:
    name = image.file_name or image.im_name
    if not name:
        raise LabelError(f"image {image.id!r} has no file_name")
    attributes = image.attributes if isinstance(image.attributes, dict) else {}
    attributes.update((key, value) for key in ("weather", "timeofday") if (value := getattr(image, key)))
    group = image.group if image.video_id is None else f"{file}:{image.video_id}"
    size = whole(image.width), whole(image.height)
    entry = Entry(name, file, [], *size, group=None if group is None else str(group), attributes=attributes)
    entry.benchmark = image.benchmark_labels
    entry.coco_id = _as_result_id(image.id)
    if image.license is not None or image.coco_url or image.flickr_url or image.date_captured:
        entry.credits = {key: value for key in _CREDITS if (value := getattr(image, key)) not in (None, "")}
    return entry


def box_from(annotation: Attributes, label: str, entry: Entry, problems: list[Problem]) -> Box:
    """For other formats that describe an object with COCO's keys."""
    text = msgspec.json.encode(annotation | {"image_id": 0, "category_id": 0})
    return _box(parse_json(text, _Annotation), label, entry, problems)


def _box(annotation: _Annotation, label: str, entry: Entry, problems: list[Problem]) -> Box:
    has_shape = len(annotation.segmentation) > len(_NOTHING) or len(annotation.keypoints) > len(_NOTHING)
    shape = _shape(annotation, label, entry, problems) if has_shape else None
    try:
        if shape and shape.has_outline and not annotation.bbox:
            box = Box(label, *shape.bounds())
        else:
            x, y, width, height = annotation.bbox  # type: ignore[misc]
            box = Box(label, x, y, x + width, y + height)  # type: ignore[arg-type, operator]
    except (ValueError, TypeError):
        raise LabelError(f"expected a bbox of [x, y, width, height], got {annotation.bbox}") from None
    box.shape, area = shape, annotation.area
    if shape and shape.polygons:
        _match_units(box, shape, entry)
    is_an_area = type(area) in (int, float) and 0 < area < 1e15
    if is_an_area and (shape or abs(area - (box.x1 - box.x0) * (box.y1 - box.y0)) > 1e-3):
        box.area = area
    if annotation.iscrowd or annotation.ignore:
        box.ignore = is_set(annotation.iscrowd) or is_set(annotation.ignore)
    if annotation.attributes and isinstance(annotation.attributes, dict):
        box.attributes = annotation.attributes
        if box.attributes.get("rotation") and not (shape and shape.has_outline):
            _rotate(box, box.attributes)
    if annotation.difficult or annotation.occluded or annotation.truncated or annotation.vis_ratio is not None:
        flags = {key: True for key in ("difficult", "occluded", "truncated") if is_set(getattr(annotation, key))}
        visible = {"visible": share} if (share := annotation.vis_ratio) is not None and isfinite(share) else {}
        box.attributes = {**(box.attributes or {}), **flags, **visible}
    return box


def _match_units(box: Box, shape: Shape, entry: Entry) -> None:
    """Some converters leave either the box or its polygons in fractions of the image's size."""
    reach, own_reach = max(map(max, shape.polygons)), max(box.x1, box.y1)
    if own_reach <= 1.05 and reach > 3:
        box.x0, box.y0, box.x1, box.y1 = shape.bounds()
    elif reach <= 1.05 and own_reach > 3 and entry.width:
        size = entry.width, entry.height
        box.shape = replace(shape, polygons=tuple(polygon_of(points_of(part) * size) for part in shape.polygons))


def _rotate(box: Box, attributes: Attributes) -> None:
    """CVAT exports a turned box as the upright one and its `rotation` in degrees."""
    try:
        degrees = float(attributes["rotation"]) % 360
    except (ValueError, TypeError, OverflowError):
        return
    if degrees:
        turned = oriented_box(box.corners, degrees)
        box.shape = replace(turned, keypoints=box.shape.keypoints) if box.shape else turned
        box.x0, box.y0, box.x1, box.y1 = turned.bounds()
        box.attributes = {key: value for key, value in attributes.items() if key != "rotation"} or None


def _shape(annotation: _Annotation, label: str, entry: Entry, problems: list[Problem]) -> Shape | None:
    """A faulty outline or list of keypoints costs only itself."""

    def report(kind: str, cause: object) -> None:
        message = f"a '{label}' in {entry.image} has a {kind}, which is left out: {cause}"
        problems.append(Problem(kind, message, entry.file))

    shape = Shape()
    try:
        outline = _decode_outline(annotation.segmentation)
        if isinstance(outline, _Rle):
            if not (min(outline.size) > 0 and outline.size[0] * outline.size[1] <= MAX_PIXELS):
                raise ValueError(f"its size is {list(outline.size)}")
            shape = Shape(rle=checked_rle(*outline.size, outline.counts))
        elif outline:
            parts = [part for part in (outline if isinstance(outline[0], list) else [outline]) if part]
            shape = Shape(tuple(array("d", part) for part in parts if len(part) >= 6 and len(part) % 2 == 0))
            if len(shape.polygons) < len(parts):
                report("bad outline", "a polygon needs an x and a y for each of at least three corners")
    except (ValueError, TypeError, RecursionError) as error:
        report("bad outline", error)
    try:
        keypoints = _decode_keypoints(annotation.keypoints) or ()
        if len(keypoints) % 3:
            raise ValueError("expected an x, a y and a visibility for each")
        shape = replace(shape, keypoints=tuple(keypoints))
    except (ValueError, RecursionError) as error:
        report("bad list of keypoints", error)
    return shape if shape.has_outline or shape.keypoints else None


# Label Studio's notes and Scalabel's settings list categories too, so those count only if they fill what is looked at.
_SIGNATURE = (
    rb'(?s)\A(?!\s*\[)(?=.*"(images|annotations)"\s*:\s*\[\s*[{\]]|(?=.{60000}).*"categories"\s*:\s*\[\s*\{[^{}]*"id")'
)
FORMAT = Format("coco", {".json": _SIGNATURE}, read)


_encode = msgspec.json.Encoder().encode


class WrittenAnnotation(Struct, omit_defaults=True, gc=False):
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


class ImageAttributes(Struct, gc=False):
    condition: str
    real: bool
    scene: str


class ImageRecord(Struct, gc=False):
    id: int
    file_name: str
    width: int
    height: int
    attributes: ImageAttributes
    group: str = ""
    benchmark_labels: BenchmarkLabels | None = None

    def sample(self, root: Path) -> Sample:
        """What it takes to read the image, without its labels. `root` is the dataset's."""
        return Sample(self.file_name, f"{root}/{self.file_name}", self.width, self.height, [])


class SourceImage(ImageRecord, gc=False):
    """An image of a dataset that was not built, which may lie anywhere, and may be stored turned."""

    id: Any
    """A source's own may be text."""
    path: str = ""
    """Empty where the labels came without images."""
    orientation: int = 1

    def sample(self, root: Path) -> Sample:
        return Sample(self.file_name, self.path, self.width, self.height, [], orientation=self.orientation)


class WrittenCategory(Struct):
    id: int
    name: str


class WrittenFile(Struct):
    """A COCO file of a built dataset."""

    images: list[ImageRecord]
    annotations: list[WrittenAnnotation]
    categories: list[WrittenCategory]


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
                annotations = self.annotations(sample.boxes, self._image_id)
                self._image_id, self._annotation_id = self._image_id + 1, self._annotation_id + len(annotations)
                encoded = _encode(record), _encode(annotations)[1:-1]
                for target in filter(None, (file, also)):
                    target.add(*encoded)

    def annotations(self, boxes: list[Box], image_id: int) -> list[WrittenAnnotation]:
        written, ids = [], self._ids
        for id, box in enumerate(for_each_class(boxes, ids), self._annotation_id):
            # Thousandths of a pixel. This is several times faster than round(value, 3), and no corner is negative.
            x, y = int(box.x0 * 1e3 + 0.5), int(box.y0 * 1e3 + 0.5)
            width, height = int(box.x1 * 1e3 + 0.5) - x, int(box.y1 * 1e3 + 0.5) - y
            bbox, area = (x / 1e3, y / 1e3, width / 1e3, height / 1e3), box.area or width * height / 1e6
            annotation = WrittenAnnotation(id, image_id, ids[box.label], bbox, area, +box.ignore, box.attributes)
            if box.shape or self._metadata.skeletons:
                self._add_shape(annotation, box, box.shape or Shape())
            written.append(annotation)
        return written

    def _add_shape(self, annotation: WrittenAnnotation, box: Box, shape: Shape) -> None:
        if shape.has_outline:
            annotation.segmentation = shape.rle.as_coco() if shape.rle else [part.tolist() for part in shape.polygons]
            annotation.area = box.area or round(shape.area(), 6)
        # pycocotools needs all of a class's keypoints on each of its objects.
        skeleton = self._metadata.skeletons.get(box.label)
        missing = 3 * len(skeleton.names) - len(shape.keypoints) if skeleton else 0
        if values := [int(value) if value % 1 == 0 else value for value in shape.keypoints] + [0] * missing:
            annotation.keypoints, annotation.num_keypoints = values, sum(map(bool, values[2::3]))
