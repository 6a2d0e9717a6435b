"""Detections from a COCO results file, or from a folder of Ultralytics' `save_txt` files."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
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
from weathersyn.scoring.ground_truth import BuiltSplit, LabelledSplit
from weathersyn.scoring.tables import Detections

EXPECTED_BOXES = "expected bbox as [x, y, width, height] in the pixels of the dataset's images"
_NAMES_FILES = "labels", "classes"


class _Result(Struct, gc=False):
    category_id: int
    bbox: tuple[float, float, float, float]
    score: float
    image_id: int | str | None = None
    file_name: str | None = None
    category_name: str | None = None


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

    def __init__(self, pictures: list[ImageRecord], test: LabelledSplit, path: Path) -> None:
        """The `pictures` start with those of `test`."""
        self._pictures, self._test, self._path = pictures, test, path
        self._by_id: dict[str, list[int]] = defaultdict(list)
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        self._found: dict[tuple[str | None, int | str | None], int] = {}
        for row, picture in enumerate(pictures):
            self._by_id[str(picture.id)].append(row)
            self._by_stem[stem_of(picture.file_name)].append(row)

    def find(self, file_name: str | None, id: int | str | None = None) -> int:
        if (file_name, id) not in self._found:
            self._found[file_name, id] = self._search(file_name, id)
        return self._found[file_name, id]

    def _search(self, file_name: str | None, id: int | str | None) -> int:
        key = file_name or id
        rows = self._named(file_name) if file_name else self._by_id.get(str(id)) or self._named(str(id))
        if not rows and isinstance(self._test, BuiltSplit):
            raise WeathersynError(
                f"{self._path}: image id {key!r} is not in annotations/test.json. The file was not made on this build"
            )
        if not rows:
            first = self._pictures[0]
            raise WeathersynError(
                f"{self._path}: image {key!r} is not in {self._test.root}, whose images have names and ids such as "
                f"{first.file_name} and {first.id!r}. Give each detection the file_name of its image"
            )
        # Ids often start again in each split. The scored images come first, and so they win.
        if len(rows) > 1 and rows[1] < len(self._test.pictures):
            one, other = (self._pictures[row].file_name for row in rows[:2])
            raise WeathersynError(
                f"{self._path}: image {key!r} could be {one} or {other}. Give each detection such a file_name"
            )
        return rows[0]

    def _named(self, name: str) -> list[int]:
        """Among namesakes, those whose path ends most like this one."""
        *folders, file = name.replace("\\", "/").split("/")
        rows = self._by_stem.get(stem_of(file) if is_image(file) else file, [])

        def likeness(row: int) -> tuple[int, bool]:
            *own_folders, own_file = self._pictures[row].file_name.split("/")
            pairs = zip(reversed(folders), reversed(own_folders), strict=False)
            shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            return shared, own_file == file

        exact = [row for row in rows if self._pictures[row].file_name == name]
        best = max(map(likeness, rows), default=None)
        return exact or [row for row in rows if likeness(row) == best]


def read_results(path: Path, splits: list[LabelledSplit]) -> Predictions:
    """`splits` are the one that is scored and, if there is one, val."""
    test = splits[0]
    pictures = [picture for split in splits for picture in split.pictures] + test.unscored
    rows = _Rows(pictures, test, path)
    if path.is_dir():
        results, names = list(_text_results(path, pictures, rows)), dict(enumerate(test.classes))
        for file in (path / f"{stem}.txt" for stem in _NAMES_FILES):
            names = read_names_file(file) if file.is_file() else names
    else:
        results, names = _json_results(path)
        names = names or _names_in_rows(path, results, test)
    images = np.array([rows.find(result.file_name, result.image_id) for result in results], np.int64)
    if len(images) and images.min() >= len(test.pictures) and not isinstance(test, BuiltSplit):
        raise WeathersynError(
            f"{path}: all its detections are on images that are not scored, such as {pictures[images[0]].file_name}. "
            "Choose theirs with `split`"
        )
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


def _names_in_rows(path: Path, results: list[_Result], test: LabelledSplit) -> dict[int, str]:
    """Nothing where they are the dataset's own, since rows do not tell which classes a model has and did not find."""
    names: dict[int, str] = {}
    for result in results:
        id, name = result.category_id, result.category_name
        if name and names.setdefault(id, name) != name:
            raise WeathersynError(f"{path}: category id {id} is called both {names[id]} and {name}")
    return {} if names.items() <= set(zip(test.category_ids, test.classes, strict=True)) else names


def _text_results(folder: Path, pictures: list[ImageRecord], rows: _Rows) -> Iterator[_Result]:
    """An image without detections has no file."""
    files = [name for name in list_files(folder) if name.endswith(".txt") and stem_of(name) not in _NAMES_FILES]
    if not files:
        raise WeathersynError(f"{folder}: expected a COCO results file, or a folder that save_txt=True wrote")
    own_rows = [rows.find(name.removesuffix(".txt")) for name in files]
    if len(set(own_rows)) < len(files):
        raise WeathersynError(f"{folder}: holds several files for one image; name the folder of one run")
    for name, row in zip(files, own_rows, strict=True):
        picture = pictures[row]
        try:
            for line, fields in rows_of(read_label_file(f"{folder}/{name}")):
                if len(fields) not in (6, 7):  # a track's id may follow
                    raise LabelError("expected 'class cx cy w h confidence'; predict boxes with save_conf=True", line)
                label, x, y, width, height, score = (number(text, "a field", line) for text in fields[:6])
                if max(x, y) > 1.5 or score > 1:
                    raise LabelError("expected 'class cx cy w h confidence', in fractions", line)
                x, y = (x - width / 2) * picture.width, (y - height / 2) * picture.height
                bbox = x, y, width * picture.width, height * picture.height
                yield _Result(whole(label), bbox, score, file_name=picture.file_name)
        except LabelError as fault:
            raise WeathersynError(f"{folder / name}{f':{fault.line}' if fault.line else ''}: {fault}") from None
