"""The file that gives a YOLO dataset its class names and splits: Ultralytics' `data.yaml` or Darknet's `obj.data`."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from weathersyn.datasets.formats.base import LabelError, Labels
from weathersyn.datasets.formats.parsing import lines_of
from weathersyn.datasets.layout import folder_of, split_named_in
from weathersyn.datasets.model import Problem
from weathersyn.errors import WeathersynError
from weathersyn.splits import SPLITS, Split
from weathersyn.yamlfile import read_yaml

CONFIG_SUFFIXES = (".yaml", ".yml", ".data")
_SPLIT_KEYS: dict[str, Split] = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


@dataclass
class Config:
    path: Path
    names: dict[int, str]
    places: list[tuple[Split, str, Path | None]]
    """Each split's folders and list files: as written, and as found here."""
    has_keypoints: bool


def load_config(path: Path) -> Config:
    """Only the keys read here are looked at, so a `download` script is never run."""
    if path.suffix.lower() == ".data":
        settings: Any = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in _lines(path))}
    else:
        settings = read_yaml(path)
    if not isinstance(settings, dict):
        raise WeathersynError(f"{path}: expected the keys of a YOLO dataset, such as 'train' and 'names'")
    base = str(settings.get("path") or ".")
    places = []
    for key, split in _SPLIT_KEYS.items():
        value = settings.get(key) or []
        for place in map(str, value if isinstance(value, list) else [value]):
            places.append((split, place, _locate(path.parent, base, place)))
    return Config(path, _names(path, settings), places, "kpt_shape" in settings)


def _lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in lines_of(path.read_bytes())]
    except LabelError as fault:
        raise WeathersynError(f"{path}: {fault}") from None


def read_names_file(path: Path) -> dict[int, str]:
    return {id: name for id, name in enumerate(_lines(path)) if name}


def _names(path: Path, settings: dict[Any, Any]) -> dict[int, str]:
    names = settings.get("names") or {}
    if isinstance(names, str):
        file = _locate(path.parent, ".", names)
        if file is None or not file.is_file():
            raise WeathersynError(f"{path}: 'names' is neither a list of classes nor a file that exists: {names!r}")
        return read_names_file(file)
    try:
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        found = {int(id): str(name).strip() for id, name in pairs}
    except (TypeError, ValueError):
        raise WeathersynError(f"{path}: expected 'names' to be a list, or a map from class id to name") from None
    if found and str(settings.get("nc", len(found))) != str(len(found)):
        raise WeathersynError(f"{path}: 'nc' is {settings['nc']}, but 'names' lists {len(found)} classes")
    return dict(sorted(found.items()))


def _locate(folder: Path, base: str, place: str) -> Path | None:
    """Find a path that may have been written on another machine. What lies beside the configuration comes first."""
    base, place = base.replace("\\", "/"), place.replace("\\", "/")
    parts = [part for part in place.split("/") if part not in ("", ".", "..") and not part.endswith(":")]
    as_written = folder / base / place
    base_parts = [part for part in base.split("/") if part not in ("", ".", "..")]
    candidates = [
        *([as_written] if Path(os.path.normpath(as_written)).is_relative_to(folder) else []),
        *(folder.joinpath(*base_parts[start:], *parts) for start in range(len(base_parts), -1, -1)),
        as_written,
        # Never as far as a bare `images`, which would be every split's.
        *(folder.joinpath(*parts[start:]) for start in range(1, len(parts)) if parts[start:] != ["images"]),
    ]
    return next((Path(os.path.normpath(path)) for path in candidates if os.path.exists(path)), None)


def data_root(path: Path) -> Path:
    """The folder that holds the data: the configuration's own, unless all its splits lie elsewhere."""
    found = [place for _, _, place in load_config(path).places if place]
    if all(place.is_relative_to(path.parent) for place in found):
        return path.parent
    root = Path(os.path.commonpath([place if place.is_dir() else place.parent for place in found]))
    parts = root.parts  # labels lie beside `images`, so the root is above it
    return Path(*parts[: len(parts) - 1 - parts[::-1].index("images")]) if "images" in parts[-2:] else root


def find_config(labels: Labels) -> Config | None:
    if labels.config:
        return load_config(labels.config)
    paths = [labels.root / name for name in labels.all_files if name.lower().endswith(CONFIG_SUFFIXES)]
    paths = [path for path in paths if re.search(rb"(?m)^\W*(names|nc)\W*[:=]", path.read_bytes().replace(b"\0", b""))]
    if not paths and split_named_in(labels.root.name):  # one split of a Roboflow export
        return _without_splits(labels.root.parent / "data.yaml")
    if not paths:
        return None
    top = min(len(path.parts) for path in paths)
    paths = [path for path in paths if len(path.parts) == top]
    configs = [load_config(path) for path in [path for path in paths if path.name == "data.yaml"] or paths]
    for other in configs[1:]:
        if (other.names, other.places) != (configs[0].names, configs[0].places):
            raise WeathersynError(f"{configs[0].path} and {other.path} both describe this dataset; name one of them")
    return configs[0]


def _without_splits(path: Path) -> Config | None:
    if not path.is_file():
        return None
    config = load_config(path)
    config.places = []
    return config


def listed_images(config: Config, labels: Labels) -> dict[str, Split] | None:
    """The split of every image that the configuration lists, or None if it lists none that is here."""
    listed: dict[str, Split] = {}
    missing = []
    for split, written, place in sorted(config.places, key=lambda place: SPLITS.index(place[0])):
        names = list(_images_at(place, labels)) if place else []
        if not names:
            missing.append(Problem("missing split", f"no image was found at {split}: {written}", config.path.name))
        for name in names:
            if listed.get(name, split) != split:
                labels.problems.append(
                    Problem("leak", f"is listed in {listed[name]} and {split}; kept in {split} alone", name)
                )
            listed[name] = split
    if labels.images.names:
        labels.problems += missing
    if missing and listed:  # the split that was not found may be here under another name, such as `valid`
        absent = {split for split, _, _ in config.places} - set(listed.values())
        for name in labels.images.names:
            if (named := split_named_in(folder_of(name))) in absent:
                listed.setdefault(name, named)
    return listed or None


def _images_at(place: Path, labels: Labels) -> Iterator[str]:
    if place.is_file():
        for line in filter(None, _lines(place)):
            names, _ = labels.images.find(line.replace("\\", "/"), "", None)
            yield from names if len(names) == 1 else ()
    elif place.is_relative_to(labels.image_root):
        prefix = f"{place.relative_to(labels.image_root).as_posix()}/".removeprefix("./")
        yield from (name for name in labels.images.names if name.startswith(prefix))
