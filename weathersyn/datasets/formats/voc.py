"""Pascal VOC: an XML file per image, as LabelImg writes it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from math import pi
from pathlib import Path
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.formats.parsing import element_lines, is_set, number, parse_xml, whole
from weathersyn.datasets.formats.yolo_config import read_lines, read_names_file
from weathersyn.datasets.model import SPLITS, BenchmarkLabels, Box, Problem, Sample, Split, for_each_class
from weathersyn.datasets.paths import fold, is_image, split_named_in, stem_of
from weathersyn.datasets.shapes import Shape, oriented_box, outlined

_FLAGS = ("difficult", "truncated", "occluded")
_IMAGE_SET = re.compile(r"(.*?)ImageSets/(?:Main/)?(train|val|valid|validation|test|trainval)\.txt", re.I)


def read(labels: Labels) -> Iterator[Entry]:
    if "classes.txt" in labels.all_files:
        labels.classes += read_names_file(labels.root / "classes.txt").values()
    image_sets = _image_sets(labels)
    for splits in image_sets.values():
        labels.splits_by_stem.update(splits)
    for entry in labels.each_image(_parse):
        for folder, splits in image_sets.items():
            if entry.file.startswith(folder):
                below_annotations = entry.file[len(folder) : -len(".xml")].partition("/")[2]
                entry.split = splits.get(fold(below_annotations)) or splits.get(fold(entry.image))
        yield entry


def _image_sets(labels: Labels) -> dict[str, dict[str, Split]]:
    """For each folder that has an `ImageSets`, the split of every listed path and stem."""
    found: dict[str, dict[str, Split]] = {}
    in_train: set[str] = set()
    for match in filter(None, map(_IMAGE_SET.fullmatch, labels.all_files)):
        split = split_named_in(match[2]) or "train"
        splits = found.setdefault(match[1], {})
        for line in filter(None, read_lines(labels.root / match[0])):
            path = fold(line.replace("\\", "/"))
            if is_image(path) and not labels.images.has_stem(path.rpartition("/")[2]):
                path = path.rpartition(".")[0]
            earlier = splits.setdefault(path, split)
            for key in (path, path.rpartition("/")[2]):
                splits[key] = max(splits.get(key, split), split, key=SPLITS.index)
            # `trainval` repeats `val` by design.
            if earlier != split and ("test" in (earlier, split) or path in in_train):
                message = f"{line} is listed in {earlier} and {split}; kept in {splits[path]} alone"
                labels.problems.append(Problem("leak", message, match[0]))
            if match[2].lower() == "train":
                in_train.add(path)
    return found


def _parse(data: bytes, file: str) -> Entry:
    """The image is found by this file's stem, since `<filename>` is often stale."""
    root = parse_xml(data)
    if root.tag != "annotation":
        raise LabelError(f"expected <annotation>, got <{root.tag}>", 1)
    boxes = list(map(_box, root.findall("object"), element_lines(data, b"object")))
    size = whole(root.findtext("size/width")), whole(root.findtext("size/height"))
    official = BenchmarkLabels("voc") if b"<database>The VOC20" in data else None
    return Entry(stem_of(file), file, boxes, *size, drawn_upright=b">Label Studio<" in data, benchmark=official)


def _box(element: Element, line: int | None) -> Box:
    label, given = element.findtext("name", "").strip(), element.find("bndbox")
    shape = _outline(element, line)
    if not label or (given is None and not shape):
        raise LabelError("expected <name> and <bndbox> in every <object>", line)
    if given is not None:
        x0, y0, x1, y1 = _numbers(given, ("xmin", "ymin", "xmax", "ymax"), line)
        for attribute in element.iterfind("attributes/attribute") if element.find("attributes") is not None else ():
            if attribute.findtext("name") == "rotation" and (
                degrees := number(attribute.findtext("value"), "'rotation'", line)
            ):
                shape = oriented_box((x0, y0, x1, y1), degrees)  # as CVAT exports it
    if shape and (shape.is_oriented or given is None):
        x0, y0, x1, y1 = shape.bounds()
    flags = {flag: True for flag in _FLAGS if (text := element.findtext(flag)) != "0" and is_set(text)}
    ignore = is_set(element.findtext("ignore"))
    if ignore:
        flags.pop("difficult", None)  # only there for tools that do not know <ignore>
    return Box(label, x0, y0, x1, y1, ignore, flags or None, line, shape)


def _numbers(element: Element, tags: Iterable[str], line: int | None) -> list[float]:
    return [number(element.findtext(tag), f"<{tag}>", line) for tag in tags]


def _outline(element: Element, line: int | None) -> Shape | None:
    """roLabelImg's turned box, whose angle is in radians, or Roboflow's polygon."""
    if (turned := element.find("robndbox")) is not None:
        x, y, width, height, angle = _numbers(turned, ("cx", "cy", "w", "h", "angle"), line)
        return oriented_box((x - width / 2, y - height / 2, x + width / 2, y + height / 2), angle * 180 / pi)
    if (polygon := element.find("polygon")) is not None:
        values = [number(node.text, "a polygon's point", line) for node in polygon.iter() if node.tag[0] in "xy"]
        return outlined(values) if len(values) >= 6 and len(values) % 2 == 0 else None
    return None


FORMAT = Format("voc", {".xml": rb"<annotation[\s>/]"}, read, file_per_image=True, skips_empty_files=True)

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _text(value: str) -> str:
    return escape(_NOT_IN_XML.sub("_", value))


def label_text(sample: Sample, classes: list[str]) -> bytes:
    """Corners are whole pixels, which VOC tools expect. An ignore region is `difficult`, which they do not score."""
    folder, _, name = sample.name.rpartition("/")
    parts = [
        f"<annotation>\n\t<folder>{_text(folder.rpartition('/')[2])}</folder>\n\t<filename>{_text(name)}</filename>\n"
        f"\t<size>\n\t\t<width>{sample.width}</width>\n\t\t<height>{sample.height}</height>\n\t\t<depth>3</depth>\n"
        "\t</size>\n\t<segmented>0</segmented>\n"
    ]
    for box in for_each_class(sample.boxes, classes):
        x0, y0 = min(round(box.x0), sample.width - 1), min(round(box.y0), sample.height - 1)
        x1, y1 = max(round(box.x1), x0 + 1), max(round(box.y1), y0 + 1)
        difficult, truncated, occluded = (
            [is_set(box.attributes.get(f)) for f in _FLAGS] if box.attributes else (0, 0, 0)
        )
        extras = "\t\t<occluded>1</occluded>\n" if occluded else ""
        if box.ignore:
            extras += "\t\t<ignore>1</ignore>\n"
        parts.append(
            f"\t<object>\n\t\t<name>{_text(box.label)}</name>\n\t\t<pose>Unspecified</pose>\n"
            f"\t\t<truncated>{+truncated}</truncated>\n"
            f"\t\t<difficult>{+(difficult or box.ignore)}</difficult>\n{extras}"
            f"\t\t<bndbox>\n\t\t\t<xmin>{x0}</xmin>\n\t\t\t<ymin>{y0}</ymin>\n\t\t\t<xmax>{x1}</xmax>\n"
            f"\t\t\t<ymax>{y1}</ymax>\n\t\t</bndbox>\n\t</object>\n"
        )
    return f"{''.join(parts)}</annotation>\n".encode()


def losses(sample: Sample) -> Iterator[Problem]:
    """What a VOC file cannot hold of the sample's objects."""
    shapes = [box.shape for box in sample.boxes if box.shape]
    for kind, count in (
        ("outline", sum(shape.has_outline for shape in shapes)),
        ("keypoints", sum(shape.has_keypoints for shape in shapes)),
    ):
        if count:
            yield Problem(f"{kind} not written", f"VOC labels hold only boxes: {count} of its objects", sample.name)


def write_lists(root: Path, classes: list[str], image_sets: Mapping[str, list[str]]) -> None:
    """The class order, which the XML files cannot hold, and the stems in each split."""
    (root / "classes.txt").write_text("".join(f"{name}\n" for name in classes), "utf-8")
    for name, stems in image_sets.items():
        (root / "ImageSets" / "Main").mkdir(parents=True, exist_ok=True)
        (root / "ImageSets" / "Main" / f"{name}.txt").write_text("".join(f"{stem}\n" for stem in stems), "utf-8")
