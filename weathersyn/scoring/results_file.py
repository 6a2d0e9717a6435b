"""Detections from a COCO results file."""

from pathlib import Path

import numpy as np
from msgspec import Struct

from weathersyn.datasets.formats.base import MAX_JSON_BYTES, LabelError
from weathersyn.datasets.formats.parsing import parse_json
from weathersyn.datasets.layout import stem_of
from weathersyn.errors import WeathersynError
from weathersyn.scoring.splits import Labelled
from weathersyn.scoring.tables import Detections, Ints


class _Result(Struct, gc=False):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    score: float


class _Category(Struct):
    id: int
    name: str


class _Wrapped(Struct):
    annotations: list[_Result]
    categories: list[_Category] = []


def read_results(path: Path, splits: list[Labelled]) -> tuple[list[Detections], list[int], dict[int, str]]:
    """The detections on each split, the category ids that their labels index, and the file's own names for its ids.

    An image is named by its id or, as Ultralytics' `save_json` does, by its file's stem.
    """
    if path.is_dir():
        raise WeathersynError(
            f"{path} is a folder. Expected a COCO results file, as Ultralytics' save_json=True writes"
        )
    if path.stat().st_size > MAX_JSON_BYTES:
        raise WeathersynError(f"{path}: larger than the limit of {MAX_JSON_BYTES >> 30} GB")
    try:
        content: list[_Result] | _Wrapped = parse_json(path.read_bytes(), list[_Result] | _Wrapped)  # type: ignore[arg-type]
    except LabelError as fault:
        raise WeathersynError(f"{path}: not a COCO results file: {fault}") from None
    results = content if isinstance(content, list) else content.annotations
    pictures = [picture for split in splits for picture in split.pictures]
    rows: dict[int | str, int] = {}
    for row, picture in enumerate(pictures):
        rows[picture.id] = rows[str(picture.id)] = rows[stem_of(picture.file_name)] = row
    try:
        images = np.array([rows[result.image_id] for result in results], np.int64)
    except KeyError as error:
        raise WeathersynError(
            f"{path}: image id {error} is not in annotations/test.json. The file was not made on this build"
        ) from None
    ids = {id: label for label, id in enumerate(dict.fromkeys(result.category_id for result in results))}
    every = Detections(
        images,
        np.array([ids[result.category_id] for result in results], np.int64),
        np.array([result.bbox for result in results], np.float64).reshape(-1, 4),
        np.array([result.score for result in results], np.float64),
    )
    expected = f"{path}: expected bbox as [x, y, width, height] in pixels"
    check_boxes(every, expected)
    if _look_like_corners(every, np.array([(picture.width, picture.height) for picture in pictures])):
        raise WeathersynError(f"{expected}, but the boxes look like corners")
    per_split, start = [], 0
    for split in splits:
        own = every[(images >= start) & (images < start + len(split.pictures))]
        per_split.append(Detections(own.image - start, own.label, own.box, own.score))
        start += len(split.pictures)
    return per_split, list(ids), {} if isinstance(content, list) else {c.id: c.name for c in content.categories}


def check_boxes(detections: Detections, expected: str) -> None:
    """The usual mistakes, which would otherwise score close to zero without a word."""
    box = detections.box
    if not (np.isfinite(box).all() and np.isfinite(detections.score).all()) or (box[:, 2:] < 0).any():
        raise WeathersynError(f"{expected}, but a box has a negative size, or a value that is not a number")
    if len(box) and box.max() <= 1.5:
        raise WeathersynError(f"{expected}, but the boxes are fractions")


def _look_like_corners(detections: Detections, sizes: Ints) -> bool:
    box = detections.box
    passes_edge = (box[:, :2] + box[:, 2:] > 1.1 * sizes[detections.image]).any(axis=1)
    return bool(len(box) >= 20 and (box[:, 2:] >= box[:, :2]).all() and passes_edge.mean() > 0.1)
