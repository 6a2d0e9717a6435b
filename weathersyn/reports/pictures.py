"""The page's photos, whole frames and crops of objects, few and small enough for the page to be sent."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from weathersyn._utils.pixels import Pixels
from weathersyn.datasets.images import ImageError, encode, fitted_size, load, read_header, shrink
from weathersyn.datasets.model import Sample
from weathersyn.reports.tables import Json

COLOURS = {"found": (40, 230, 140), "missed": (255, 60, 60), "false": (255, 220, 0)}
_FRAME_PX = 720
_LEAST_FRAME_PX = 320
_FRAMES_AT_FULL_SIZE = 8
_GALLERY_MODELS = 4
_MOST_CROPS = 120
_CROP_PX = 176
_CONTEXT = 1.6


class Frame(NamedTuple):
    jpeg: bytes
    width: int
    height: int
    """Of the upright image, in whose pixels the boxes are."""
    boxes: dict[str, Json]
    """For each model. The page draws them over the one JPEG, so further models add next to nothing to its size."""


class Crops(NamedTuple):
    condition: str
    objects: int
    """How many were lost or missed in all."""
    examples: list[tuple[str, list[bytes]]]
    """Each one's class and JPEGs: the clear one first, if there is one."""


def frames(results: Json) -> dict[str, Frame]:
    """Read each condition's frame. One whose image is gone is left out, and results of earlier releases have none."""
    scale = min(1.0, _FRAMES_AT_FULL_SIZE / len(results["conditions"])) ** 0.5
    side, shown = max(round(_FRAME_PX * scale), _LEAST_FRAME_PX), {}
    for condition in results["conditions"]:
        boxes = {name: model["conditions"][condition].get("frame") for name, model in results["models"].items()}
        first = next(iter(boxes.values()))
        image = _read(results, first["image"]) if first else None
        if image is not None:
            height, width = image.shape[:2]
            jpeg = encode(shrink(image, fitted_size(width, height, side)), ".jpg", 75).tobytes()
            shown[condition] = Frame(jpeg, width, height, boxes)
    return shown


def galleries(results: Json, key: str) -> dict[str, list[Crops]]:
    """Crop the examples under `key`, which is "lost" or "missed", for the best few models."""
    listed = [
        (name, condition, own[key])
        for name in _leaders(results, "synthetic" if key == "lost" else "real")
        for condition, own in results["models"][name]["conditions"].items()
        if key in own and own[key]["examples"]
    ]
    crops_each = 2 if key == "lost" else 1
    most_groups = _MOST_CROPS // crops_each
    shown: dict[str, list[Crops]] = {}
    for name, condition, group in listed[:most_groups]:
        chosen = group["examples"][: max(most_groups // len(listed), 1)]
        examples = [(one["class"], jpegs) for one in chosen if (jpegs := _crops(results, one))]
        if examples:
            shown.setdefault(name, []).append(Crops(condition, group["objects"], examples))
    return shown


def _leaders(results: Json, pool: str) -> list[str]:
    models = results["models"]
    return sorted(models, key=lambda name: -models[name]["means"].get(pool, {"map50": 0})["map50"])[:_GALLERY_MODELS]


def _read(results: Json, file_name: str) -> Pixels | None:
    """Read a test image upright, or give None if it is gone."""
    path = str(Path(results["dataset"]) / file_name)
    try:
        header = read_header(path)
        return load(Sample(file_name, path, header.width, header.height, [], orientation=header.orientation))
    except ImageError:
        return None


def _crops(results: Json, example: Json) -> list[bytes]:
    """Crop the object in each of its images, or in none if one is gone."""
    jpegs = []
    for key, outcome in (("clear", "found"), ("image", "missed")):
        if key in example:
            image = _read(results, example[key])
            if image is None:
                return []
            jpegs.append(_crop(image, example["bbox"], COLOURS[outcome]))
    return jpegs


def _crop(image: Pixels, bbox: list[float], colour: tuple[int, int, int]) -> bytes:
    """Make a square JPEG around the box, with the box drawn."""
    corner, size = np.array(bbox[:2]), np.array(bbox[2:])
    side = min(max(_CONTEXT * size.max(), 48), max(image.shape))
    room = np.array(image.shape[1::-1]) - side
    origin = np.where(room < 0, room / 2, np.clip(corner + size / 2 - side / 2, 0, room))
    scale = _CROP_PX / side
    if scale < 0.5:  # or sampling would alias the weather's grain
        image = np.asarray(cv2.GaussianBlur(image, (0, 0), 0.4 / scale))
    view = cv2.warpAffine(
        image, np.column_stack([np.eye(2), -origin]) * scale, (_CROP_PX, _CROP_PX), borderValue=(240,) * 3
    )
    first, last = (((point - origin) * scale).round().astype(int).tolist() for point in (corner, corner + size))
    return encode(np.asarray(cv2.rectangle(view, first, last, colour, 2)), ".jpg", 82).tobytes()
