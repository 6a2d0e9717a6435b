"""The user's own depth maps: finding each image's, checking it and reading it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256
from io import BytesIO
from itertools import takewhile
from os.path import realpath
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import cv2
import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.parallel import Workers, map_in_order
from weathersyn.datasets.images import decode, read_bytes, turned
from weathersyn.datasets.paths import fold, folder_of, list_files, stem_of
from weathersyn.depth.photo import MapFile, Photo
from weathersyn.depth.settings import Depth
from weathersyn.errors import WeathersynError

_SUFFIXES = (".npy", ".png", ".tif", ".tiff")
_SHAPE_TOLERANCE = 0.01


def find_maps(depth: Depth, photos: Sequence[Photo], workers: Workers, progress: bool) -> list[MapFile]:
    """Every map is read once here, so that a bad one stops the work before it starts."""
    jobs = list(zip(photos, _pair(Path(str(depth.maps)), photos), strict=True))
    label = "checking depth maps" if progress else None
    return list(map_in_order(lambda job: _checked(depth, *job), jobs, workers=workers, progress=label))


def read_metres(file: MapFile, units_per_metre: float | None) -> NDArray[np.float32]:
    values, _ = _read(file.path)
    return turned(values.astype(np.float32) / np.float32(units_per_metre or 1), file.orientation)


def _pair(folder: Path, photos: Sequence[Photo]) -> list[str]:
    """Of the maps with an image's stem, the one whose path ends most like the image's."""
    if not folder.is_dir():
        raise WeathersynError(f"depth.maps: {folder}: no such folder")

    images = {realpath(str(photo.sample.path)) for photo in photos if photo.name.lower().endswith(_SUFFIXES)}
    by_stem: dict[str, list[str]] = defaultdict(list)
    by_folder: dict[tuple[str, str], list[str]] = defaultdict(list)  # or each frame would meet every video's namesake
    for name in list_files(folder):
        if name.lower().endswith(_SUFFIXES) and not (images and realpath(folder / name) in images):
            by_stem[fold(stem_of(name))].append(name)
            by_folder[fold(stem_of(name)), _folders(name)[0]].append(name)
    paths, missing = [], []
    owners: dict[str, Photo] = {}
    for photo in photos:
        stem, own = fold(stem_of(photo.name)), _folders(photo.name)
        namesakes = by_folder.get((stem, own[0])) or [
            name for name in by_stem.get(stem, []) if not _are_siblings(own[0], _folders(name)[0])
        ]
        if not namesakes:
            missing.append(photo.name)
            continue
        fits = [_likeness(own, _folders(name)) for name in namesakes]
        closest = max(fits)
        best = [name for name, fit in zip(namesakes, fits, strict=True) if fit == closest]
        if len(best) > 1:
            raise WeathersynError(f"{folder}: {best[0]} and {best[1]} could each be the depth map of {photo.name}")
        if (owner := owners.setdefault(best[0], photo)).sha256 != photo.sha256 and owner.name != photo.name:
            raise WeathersynError(
                f"{folder}: {best[0]} could be the depth map of {owner.name} or of {photo.name}. "
                "Give each its own, at the same relative path as the image"
            )
        paths.append(str(folder / best[0]))
    if missing:
        raise WeathersynError(
            f"{folder} has no depth map for {len(missing):,} of {len(photos):,} images, such as {missing[0]}. "
            f"Expected {stem_of(missing[0])}.npy, .png or .tiff"
        )
    return paths


def _folders(name: str) -> list[str]:
    """From the innermost."""
    return fold(folder_of(name)).split("/")[::-1]


def _are_siblings(image_folder: str, map_folder: str) -> bool:
    """As clip1 and clip2 are, whose frames share their names. `images` and `depth` are not."""
    differ_in_numbers = re.sub(r"\d+", "", image_folder) == re.sub(r"\d+", "", map_folder)
    return bool(image_folder and map_folder) and differ_in_numbers


def _likeness(first: list[str], second: list[str]) -> tuple[int, bool]:
    return sum(takewhile(bool, map(str.__eq__, first, second))), first == second


def _read(path: str) -> tuple[NDArray[Any], memoryview]:
    """The map's values, and the file's bytes."""
    try:
        data = read_bytes(path)
        is_array = path.lower().endswith(".npy")
        values = np.asarray(np.load(BytesIO(data.data))) if is_array else decode(data, cv2.IMREAD_UNCHANGED, 1)
    except (ValueError, EOFError, BadZipFile) as error:
        raise WeathersynError(f"{path}: not a readable depth map: {error}") from None
    values = values.squeeze() if values.ndim > 2 else values
    if values.ndim != 2 or not values.size or values.dtype.kind not in "fiu" or values.itemsize == 1:
        raise WeathersynError(
            f"{path}: expected distances in one channel of 16 bits or more, got {values.dtype} {values.shape}. "
            "A picture of a depth map, in colour or 8-bit grey, holds no distances"
        )
    return values, data.data


def _checked(depth: Depth, photo: Photo, path: str) -> MapFile:
    values, data = _read(path)
    if values.dtype.kind != "f" and depth.units_per_metre is None:
        raise WeathersynError(
            f"{path} holds whole numbers, whose unit it does not tell. "
            "Set depth.units_per_metre: 256 for KITTI, 1000 for millimetres, 1 for metres"
        )
    if not (values > 0).any():
        raise WeathersynError(f"{path}: the map holds no distance above zero")
    return MapFile(path, sha256(data).hexdigest(), _orientation(depth, photo, path, *values.shape))


def _orientation(depth: Depth, photo: Photo, path: str, rows: int, columns: int) -> int:
    sample, stored = photo.sample, photo.source_orientation or photo.sample.orientation

    def fits(orientation: int) -> bool:
        width, height = (rows, columns) if orientation >= 5 else (columns, rows)
        rounding = 1 / min(width, height, sample.width, sample.height)
        return abs(width * sample.height / (height * sample.width) - 1) <= _SHAPE_TOLERANCE + rounding

    possible = {None: {1, stored}, True: {1}, False: {stored}}[depth.maps_upright]
    fitting = list(filter(fits, possible))
    if not fitting:
        raise WeathersynError(
            f"{path} is {columns}x{rows}, which is not the shape of {photo.name} ({sample.width}x{sample.height}). "
            "A map may have another resolution, but must cover the same view"
        )
    if len(fitting) > 1:
        raise WeathersynError(
            f"{photo.name} has an EXIF rotation, and the shape of {path} does not tell whether the map follows it. "
            "Set depth.maps_upright: true if the maps are as the photos are shown, false if as they are stored"
        )
    return fitting[0]
