"""The user's own depth maps: finding each image's, checking it and reading it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from io import BytesIO
from itertools import takewhile
from os.path import basename, realpath
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import cv2
import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.parallel import Workers, map_in_order
from weathersyn.datasets.images import decode, read_bytes, turned
from weathersyn.datasets.masks import has_depth_tag, is_named_disparity, photo_key
from weathersyn.datasets.paths import fold, folder_of, list_files, stem_of
from weathersyn.depth.photo import MapFile, Photo
from weathersyn.depth.settings import Depth
from weathersyn.errors import WeathersynError

_SUFFIXES = (".npy", ".png", ".tif", ".tiff")
_SHAPE_TOLERANCE = 0.01
_INVERTED_RATIO = 1.5
_INVERTED_FRACTION = 0.8
_LEAST_INVERTED = 3
"""One or two photos may well look up at a ceiling or out from under a bridge."""
_SAMPLED_VALUES = 10_000


def find_maps(depth: Depth, photos: Sequence[Photo], workers: Workers, progress: bool) -> list[MapFile]:
    """Every map is read once here, so that a bad one stops the work before it starts."""
    jobs = list(zip(photos, _pair(Path(str(depth.maps)), photos), strict=True))
    label = "checking depth maps" if progress else None
    checked = list(map_in_order(lambda job: _checked(depth, *job), jobs, workers=workers, progress=label))
    if depth.maps_hold is None:
        _refuse_inverted(depth, [grows for file, grows in checked if not file.is_disparity])
    return [file for file, _ in checked]


def read_map(file: MapFile, units_per_metre: float | None) -> NDArray[np.float32]:
    """Read the upright map, with 0 in its holes. Distances are in metres, and disparities are as the file has them."""
    values = _without_holes(_read(file.path)[0], file.is_disparity)
    if not file.is_disparity:
        values /= np.float32(units_per_metre or 1)
    return turned(values, file.orientation)


def _without_holes(values: NDArray[Any], is_disparity: bool) -> NDArray[np.float32]:
    """Give every kind of hole the value 0."""
    known = values > 0
    if is_disparity:  # an infinite distance is sky, but an infinite disparity is how Middlebury marks a hole
        known &= np.isfinite(values)
    return np.where(known, values, 0).astype(np.float32, copy=False)


class _MapIndex:
    """Finds the maps whose names have the same key as an image's."""

    def __init__(self, names: Iterable[str], key: Callable[[str], str]) -> None:
        self._key = key
        self._by_key: dict[str, list[str]] = defaultdict(list)
        # Or each frame would meet every video's namesake.
        self._by_folder: dict[tuple[str, str], list[str]] = defaultdict(list)
        for name in names:
            self._by_key[key(name)].append(name)
            self._by_folder[key(name), _folders(name)[0]].append(name)

    def namesakes(self, image: str) -> list[str]:
        key, folder = self._key(image), _folders(image)[0]
        return self._by_folder.get((key, folder)) or [
            name for name in self._by_key.get(key, []) if not _are_siblings(folder, _folders(name)[0])
        ]


def _pair(folder: Path, photos: Sequence[Photo]) -> list[str]:
    """Of the maps with an image's stem, or else with that and a tag, the one whose path ends most like the image's."""
    if not folder.is_dir():
        raise WeathersynError(f"depth.maps: {folder}: no such folder")

    images = {realpath(str(photo.sample.path)) for photo in photos if photo.name.lower().endswith(_SUFFIXES)}
    names = [
        name
        for name in list_files(folder)
        if name.lower().endswith(_SUFFIXES) and not (images and realpath(folder / name) in images)
    ]
    by_stem = _MapIndex(names, lambda name: fold(stem_of(name)))
    by_tag = _MapIndex(filter(has_depth_tag, names), photo_key)
    paths, missing = [], []
    owners: dict[str, Photo] = {}
    for photo in photos:
        namesakes, own = by_stem.namesakes(photo.name), _folders(photo.name)
        # For a built dataset's image, a file of the very same name may be its source, which lies among the maps.
        if all(basename(name) == basename(photo.name) for name in namesakes):
            namesakes = by_tag.namesakes(photo.name) or namesakes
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
            f"Expected {stem_of(missing[0])}.npy, .png or .tiff, or such a name with _depth or _disparity"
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


def _checked(depth: Depth, photo: Photo, path: str) -> tuple[MapFile, bool]:
    """The map, and whether its values grow towards the bottom of the picture."""
    values, data = _read(path)
    is_disparity = _holds_disparity(depth, path)
    if values.dtype.kind != "f" and depth.units_per_metre is None and not is_disparity:
        raise WeathersynError(
            f"{path} holds whole numbers, whose unit it does not tell. "
            "Set depth.units_per_metre: 256 for KITTI, 1000 for millimetres, 1 for metres. "
            "If they are disparities, set depth.maps_hold: disparity. "
            "Outside a recipe, write `depth='{maps: FOLDER, units_per_metre: 256}'`"
        )
    values = _without_holes(values, is_disparity)
    if not values.any():
        raise WeathersynError(f"{path}: the map holds no {'disparity' if is_disparity else 'distance'} above zero")
    orientation = _orientation(depth, photo, path, *values.shape)
    file = MapFile(path, sha256(data).hexdigest(), orientation, is_disparity)
    return file, _grows_downwards(turned(values, orientation))


def _holds_disparity(depth: Depth, path: str) -> bool:
    if depth.maps_hold:
        return depth.maps_hold == "disparity"
    # The folders above that of the maps say where a user keeps things, and not what these are.
    return is_named_disparity(Path(path).relative_to(Path(str(depth.maps)).parent).as_posix())


def _grows_downwards(upright: NDArray[np.float32]) -> bool:
    """Compares the first and last third of the measured pixels, since a lidar's map has none at the top."""
    measured = upright[upright > 0]
    measured = measured[:: 1 + len(measured) // _SAMPLED_VALUES]
    third = max(len(measured) // 3, 1)
    return bool(np.median(measured[-third:]) > _INVERTED_RATIO * np.median(measured[:third]))


def _refuse_inverted(depth: Depth, grow_downwards: list[bool]) -> None:
    inverted, total = sum(grow_downwards), len(grow_downwards)
    if inverted >= max(_LEAST_INVERTED, _INVERTED_FRACTION * total):
        raise WeathersynError(
            f"{depth.maps}: read as distances, {inverted:,} of {total:,} maps get farther towards the bottom of the "
            "picture, where the ground is nearest. They seem to hold disparity or inverse depth, which would invert "
            "the weather. Set depth.maps_hold: disparity, or distance if they are right as they are. "
            "Outside a recipe, write `depth='{maps: FOLDER, maps_hold: disparity}'`"
        )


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
