"""What identifies an image: the hash of its file, and a thumbnail that an altered copy shares."""

from hashlib import sha256
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace

from weathersyn._utils.caching import file_mark, recall, remember
from weathersyn._utils.parallel import Workers, map_in_order
from weathersyn._utils.pixels import Pixels
from weathersyn.datasets.images import ImageError, decode_small, read_bytes
from weathersyn.datasets.model import Dataset, Sample, left_out

SIDE = 16
"""Of a thumbnail. Datasets and checkpoints store thumbnails, so the way to make them is part of those formats."""
_LEAST_CONTRAST = 6
_BAR_NOISE = 3
_BAR_EDGE = 12
"""All three in grey levels."""


class Fingerprint(NamedTuple):
    sha256: str
    thumbnail: bytes
    """Grey, without letterbox bars, and stretched to full contrast. All zero for a blank image."""


def survey(dataset: Dataset, workers: Workers = None, progress: bool = False) -> tuple[Dataset, list[Fingerprint]]:
    """Fingerprint every sample. In the returned dataset, those that cannot be decoded are problems and not samples."""
    identity = [[str(place.resolve()) for place in dataset.locations], cv2.__version__]
    marks = [(sample.name, *file_mark(str(sample.path))) for sample in dataset.samples]
    known = recall("fingerprints", identity, dict[tuple[str, int, int, int], Fingerprint]) or {}
    results: list[Fingerprint | str | None] = list(map(known.get, marks))
    if unknown := [index for index, result in enumerate(results) if result is None]:
        samples, label = [dataset.samples[index] for index in unknown], "checking" if progress else None
        for index, made in zip(
            unknown, map_in_order(fingerprint, samples, workers=workers, progress=label), strict=True
        ):
            results[index] = made
        made_now = {mark: one for mark, one in zip(marks, results, strict=True) if isinstance(one, Fingerprint)}
        remember("fingerprints", identity, made_now)
    readable, fingerprints, problems = [], [], list(dataset.problems)
    for sample, result in zip(dataset.samples, results, strict=True):
        if isinstance(result, Fingerprint):
            readable.append(sample)
            fingerprints.append(result)
        else:
            problems.append(left_out(sample, "unreadable image", str(result)))
    return replace(dataset, samples=readable, problems=problems), fingerprints


def fingerprint(sample: Sample) -> Fingerprint | str:
    """The image's fingerprint, or the reason why it cannot be decoded."""
    try:
        data = read_bytes(str(sample.path))
        grey = decode_small(data, sample, at_least=4 * SIDE)
    except ImageError as error:
        return str(error)
    return Fingerprint(sha256(data.data).hexdigest(), thumbnail(grey))


def thumbnail(grey: Pixels) -> bytes:
    content = _without_bars(_without_bars(grey).T).T
    cells = cv2.resize(content.astype(np.float32), (2 * SIDE, 2 * SIDE), interpolation=cv2.INTER_AREA)
    # Cells that overlap keep their values under a shift of part of a cell.
    cells = cv2.resize(cv2.GaussianBlur(cells, (5, 5), 0.8), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    darkest, brightest, _, _ = cv2.minMaxLoc(cells)
    gain = 255 / (brightest - darkest) if brightest - darkest >= _LEAST_CONTRAST else 0
    return cv2.convertScaleAbs(cells - darkest, alpha=gain).tobytes()


def _without_bars(grey: Pixels) -> Pixels:
    """Cut off rows of one colour at the bottom, and at the top if that has them too, as letterboxing adds them."""
    darkest, brightest, _, _ = cv2.minMaxLoc(grey[-1:])
    if brightest - darkest > 4 * _BAR_NOISE:
        return grey
    distance = np.abs(grey - np.float32(np.median(grey[-1])))
    content = np.flatnonzero(distance.mean(axis=1) > _BAR_NOISE)
    if len(content) < 8:
        return grey
    top, bottom = int(content[0]), len(grey) - 1 - int(content[-1])
    if top and bottom:  # a dark sky must not count as part of a black bar
        top = bottom = min(top, bottom)
    elif not bottom or np.percentile(distance[-bottom - 3], 75) < _BAR_EDGE:  # a dark road fades; a bar has an edge
        return grey
    return grey[top and top + 1 : len(grey) - bottom - 1]  # the next row is part bar
