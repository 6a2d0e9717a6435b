"""CityPersons: a JSON file for each Cityscapes frame, or the authors' `anno_<split>.mat`."""

from collections.abc import Iterator

from msgspec import Struct, ValidationError, convert, field

from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.formats.matlab import read_variable
from weathersyn.datasets.formats.parsing import benchmark_box, parse_json, visibility
from weathersyn.datasets.model import ANY_CLASS, BenchmarkLabels, Box
from weathersyn.datasets.paths import split_named_in, stem_of

Rectangle = tuple[float, float, float, float]
_CLASSES = ("ignore", "pedestrian", "rider", "sitting person", "person (other)", "person group")
_IGNORE_REGIONS = {"ignore": ANY_CLASS, "person group": "pedestrian"}


class _Object(Struct):
    label: str
    bbox: Rectangle
    visible: Rectangle | None = field(default=None, name="bboxVis")


class _Frame(Struct):
    objects: list[_Object]
    width: int = field(default=0, name="imgWidth")
    height: int = field(default=0, name="imgHeight")


class _AlignedFrame(Struct):
    cityname: str
    im_name: str
    bbs: list[float]
    """Column by column: the class, the box, an instance id and the visible box."""


def read(labels: Labels) -> Iterator[Entry]:
    per_frame = [file for file in labels.files if not file.lower().endswith(".mat")]
    for entry in labels.each_image(_parse, per_frame):
        entry.image = entry.image.replace("_gtBboxCityPersons", "_leftImg8bit")
        yield in_city(entry)
    if not per_frame:  # the two hold the same labels
        yield from map(in_city, labels.each_set(_parse_mat))


def in_city(entry: Entry) -> Entry:
    """Cityscapes names a frame `<city>_<sequence>_<frame>`."""
    city, *numbers = entry.image.rpartition("/")[2].split("_")
    entry.group = "_".join([city, *numbers[:1]])
    entry.attributes = {"city": city, "sequence": entry.group}
    return entry


def _parse(data: bytes, file: str) -> Entry:
    frame = parse_json(data, _Frame)
    boxes = list(map(_box, frame.objects))
    return Entry(stem_of(file), file, boxes, frame.width, frame.height, benchmark=benchmark_labels(boxes))


def benchmark_labels(boxes: list[Box]) -> BenchmarkLabels:
    """Riders, sitting and other persons are ignore regions there."""
    return BenchmarkLabels(
        "citypersons",
        "pedestrian",
        tuple(
            benchmark_box(box, "pedestrian" if box.label == "pedestrian" and not box.ignore else "region")
            for box in boxes
        ),
    )


def _parse_mat(data: bytes, file: str) -> Iterator[Entry]:
    try:
        frames = convert(read_variable(data, r"anno_\w+"), list[tuple[_AlignedFrame]], strict=False)
    except ValidationError as error:
        raise LabelError(f"not CityPersons' annotations: {error}") from None
    for (frame,) in frames:
        count, boxes = len(frame.bbs) // 10, []
        if len(frame.bbs) % 10 or not set(frame.bbs[:count]) <= set(range(len(_CLASSES))):
            raise LabelError(f"expected ten numbers for each box of {frame.im_name}, the first a class from 0 to 5")
        for row in range(count):
            id, x, y, width, height, _, left, top, across, down = frame.bbs[row::count]
            boxes.append(_box(_Object(_CLASSES[int(id)], (x, y, width, height), (left, top, across, down))))
        name = f"{frame.cityname}/{frame.im_name}"
        yield Entry(name, file, boxes, split=split_named_in(file), benchmark=benchmark_labels(boxes))


def _box(item: _Object) -> Box:
    x, y, width, height = item.bbox
    if item.label in _IGNORE_REGIONS:
        return Box(_IGNORE_REGIONS[item.label], x, y, x + width, y + height, True, {"original_class": item.label})
    return Box(item.label, x, y, x + width, y + height, False, visibility(item.bbox, item.visible))


# Cityscapes' polygon files have the same outer keys, so an object's `bbox`, or no object, tells them apart.
_SIGNATURE = rb'(?s)\A(?=.*"imgHeight")(?=.*("bbox"|"objects"\s*:\s*\[\s*\]))'
FORMAT = Format(
    "citypersons",
    {".json": _SIGNATURE, ".mat": rb"\AMATLAB"},
    read,
    file_per_image=True,
    usual_size=(2048, 1024),
    file_name=r".*\.json|anno.*\.mat",
    originals=(".mat",),
)
