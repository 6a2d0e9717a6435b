"""Detections from a COCO results file, or from a folder of Ultralytics' `save_txt` files."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from weathersyn.datasets.formats.base import LabelError, read_label_file
from weathersyn.datasets.formats.coco import ImageRecord
from weathersyn.datasets.formats.parsing import number, parse_json, rows_of, whole
from weathersyn.datasets.formats.yolo_config import read_names_file
from weathersyn.datasets.paths import is_image, list_files, stem_of
from weathersyn.errors import WeathersynError
from weathersyn.scoring.coordinates import check_boxes
from weathersyn.scoring.ground_truth import LabelledSplit
from weathersyn.scoring.tables import Detections

EXPECTED_BOXES = "expected bbox as [x, y, width, height] in the built images' pixels"
_NAMES_FILES = "labels", "classes"


class _Result(Struct, gc=False):
    category_id: int
    bbox: tuple[float, float, float, float]
    score: float
    image_id: int | str | None = None
    file_name: str | None = None


class _Category(Struct):
    id: int
    name: str


class _Image(Struct, gc=False):
    id: int | str
    file_name: str


class _Wrapped(Struct):
    annotations: list[_Result]
    categories: list[_Category] = []
    images: list[_Image] = []


class Predictions(NamedTuple):
    by_split: list[Detections]
    ids: list[int]
    """The file's category ids, which the labels index."""
    names: dict[int, str]
    """Of its ids, where the file or its format tells them."""


class _Rows:
    """The row of each picture, by its id or its file's name, with or without folders and suffix."""

    def __init__(self, pictures: list[ImageRecord], path: Path) -> None:
        self._path, self._rows = path, dict[int | str | None, int]()
        for row, picture in enumerate(pictures):
            self._rows[picture.id] = self._rows[str(picture.id)] = self._rows[stem_of(picture.file_name)] = row

    def __getitem__(self, key: int | str | None) -> int:
        if key not in self._rows:
            name = str(key).replace("\\", "/").rpartition("/")[2]
            if (stem := stem_of(name) if is_image(name) else name) not in self._rows:
                raise WeathersynError(
                    f"{self._path}: image id {key!r} is not in annotations/test.json. "
                    "The file was not made on this build"
                )
            self._rows[key] = self._rows[stem]
        return self._rows[key]


def read_results(path: Path, splits: list[LabelledSplit]) -> Predictions:
    pictures = [picture for split in splits for picture in split.pictures]
    rows = _Rows(pictures, path)
    if path.is_dir():
        results, names = list(_text_results(path, pictures, rows)), dict(enumerate(splits[0].classes))
        for file in (path / f"{stem}.txt" for stem in _NAMES_FILES):
            names = read_names_file(file) if file.is_file() else names
    else:
        results, names = _json_results(path)
    images = np.array([rows[result.file_name or result.image_id] for result in results], np.int64)
    ids = {id: label for label, id in enumerate(dict.fromkeys(result.category_id for result in results))}
    every = Detections(
        images,
        np.array([ids[result.category_id] for result in results], np.int64),
        np.array([result.bbox for result in results], np.float64).reshape(-1, 4),
        np.array([result.score for result in results], np.float64),
    )
    check_boxes(every, f"{path}: {EXPECTED_BOXES}")
    by_split, start = [], 0
    for split in splits:
        own = every[(images >= start) & (images < start + len(split.pictures))]
        by_split.append(Detections(own.image - start, own.label, own.box, own.score))
        start += len(split.pictures)
    return Predictions(by_split, list(ids), names)


def _json_results(path: Path) -> tuple[list[_Result], dict[int, str]]:
    try:
        content: list[_Result] | _Wrapped = parse_json(read_label_file(str(path)), list[_Result] | _Wrapped)  # type: ignore[arg-type]
    except LabelError as fault:
        raise WeathersynError(f"{path}: not a COCO results file: {fault}") from None
    if isinstance(content, list):
        return content, {}
    files = {str(image.id): image.file_name for image in content.images}
    for result in content.annotations if files else ():
        result.file_name = result.file_name or files.get(str(result.image_id))
    return content.annotations, {category.id: category.name for category in content.categories}


def _text_results(folder: Path, pictures: list[ImageRecord], rows: _Rows) -> Iterator[_Result]:
    """An image without detections has no file."""
    files = [name for name in list_files(folder) if name.endswith(".txt") and stem_of(name) not in _NAMES_FILES]
    if not files:
        raise WeathersynError(f"{folder}: expected a COCO results file, or a folder that save_txt=True wrote")
    if len(set(map(stem_of, files))) < len(files):
        raise WeathersynError(f"{folder}: holds several files for one image; name the folder of one run")
    for name in files:
        picture = pictures[rows[stem_of(name)]]
        try:
            for line, fields in rows_of(read_label_file(f"{folder}/{name}")):
                if len(fields) not in (6, 7):  # a track's id may follow
                    raise LabelError("expected 'class cx cy w h confidence'; predict boxes with save_conf=True", line)
                label, x, y, width, height, score = (number(text, "a field", line) for text in fields[:6])
                if max(x, y) > 1.5 or score > 1:
                    raise LabelError("expected 'class cx cy w h confidence', in fractions", line)
                x, y = (x - width / 2) * picture.width, (y - height / 2) * picture.height
                yield _Result(whole(label), (x, y, width * picture.width, height * picture.height), score, picture.id)
        except LabelError as fault:
            raise WeathersynError(f"{folder / name}{f':{fault.line}' if fault.line else ''}: {fault}") from None
