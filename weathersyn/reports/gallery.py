"""Crops of the objects that a model finds in clear weather and loses in another."""

from pathlib import Path

import cv2
import numpy as np

from weathersyn.datasets.images import ImageError, encode, load, read_header
from weathersyn.datasets.model import Sample

_SIDE_PX = 176
_CONTEXT = 1.6
FOUND, LOST = (40, 220, 90), (255, 60, 60)


def crop(path: Path, bbox: list[float], colour: tuple[int, int, int]) -> bytes | None:
    """A square JPEG around the box, with the box drawn. None if the image is gone."""
    try:
        header = read_header(str(path))
        image = load(Sample(path.name, str(path), header.width, header.height, []))
    except ImageError:
        return None
    corner, size = np.array(bbox[:2]), np.array(bbox[2:])
    side = min(max(_CONTEXT * size.max(), 48), max(image.shape))
    room = np.array([header.width, header.height]) - side
    origin = np.where(room < 0, room / 2, np.clip(corner + size / 2 - side / 2, 0, room))
    scale = _SIDE_PX / side
    if scale < 0.5:  # or sampling would alias the weather's grain
        image = cv2.GaussianBlur(image, (0, 0), 0.4 / scale)  # type: ignore[assignment]
    view = cv2.warpAffine(
        image, np.column_stack([np.eye(2), -origin]) * scale, (_SIDE_PX, _SIDE_PX), borderValue=(240,) * 3
    )
    first, last = (((point - origin) * scale).round().astype(int).tolist() for point in (corner, corner + size))
    return encode(np.asarray(cv2.rectangle(view, first, last, colour, 2)), ".jpg", 82).tobytes()
