"""The file that gives a YOLO dataset its class names and splits: Ultralytics' `data.yaml` or Darknet's `obj.data`."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from weathersyn._utils.yamlfile import MAX_BYTES, read_yaml
from weathersyn.datasets.formats.base import LabelError, Labels, read_label_file
from weathersyn.datasets.formats.parsing import lines_of
from weathersyn.datasets.image_index import Mention
from weathersyn.datasets.model import SPLITS, Problem, Split
from weathersyn.datasets.paths import folder_of, is_image, split_named_in
from weathersyn.errors import WeathersynError

CONFIG_SUFFIXES = (".yaml", ".yml", ".data")
_MAX_PATH = 4096
_SPLIT_KEYS: dict[str, Split] = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_KEY = rb"""(?:\A|[\r\n,{])[^\w#]{0,20}(?:%b)["' \t]*[:=]"""


@dataclass
class Config:
    path: Path
    names: dict[int, str]
    places: list[tuple[Split, str, Path | None]]
    """Each split's folders and list files: as written, and as found here."""
    kpt_shape: tuple[int, int] | None = None
    keypoint_names: dict[int, tuple[str, ...]] = field(default_factory=dict)
    flip_idx: tuple[int, ...] = ()
    task: str | None = None
    label_mapping: dict[Any, Any] | None = None
    consulted: list[Path] = field(default_factory=list)
    """Itself, the files that it names, and where its missing splits should be."""


class _Extras(msgspec.Struct):
    kpt_shape: tuple[Annotated[int, msgspec.Meta(ge=1, le=10_000)], Literal[2, 3]] | None = None
    kpt_names: dict[int, list[str | int]] | list[Any] | None = None
    flip_idx: tuple[int, ...] | None = None
    label_mapping: dict[int | str, int | str] | None = None


def load_config(path: Path) -> Config:
    """Only the keys read here are looked at, so a `download` script is never run."""
    if path.suffix.lower() == ".data":
        settings: Any = {
            key.strip(): value.strip() for key, _, value in (line.partition("=") for line in read_lines(path))
        }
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
    try:
        extras = msgspec.convert({k: settings.get(k) for k in _Extras.__struct_fields__}, _Extras, strict=False)
    except msgspec.ValidationError as error:
        raise WeathersynError(f"{path}: {error}") from None
    names_file = _locate(path.parent, ".", settings["names"]) if isinstance(settings.get("names"), str) else None
    by_class = extras.kpt_names if isinstance(extras.kpt_names, dict) else {}
    named = (found or path.parent / base / place for _, place, found in places if len(base + place) <= _MAX_PATH)
    return Config(
        path,
        _names(path, settings, names_file),
        places,
        extras.kpt_shape,
        {id: tuple(map(str, names)) for id, names in by_class.items()},
        extras.flip_idx or (),
        settings["task"] if settings.get("task") in ("detect", "segment", "pose", "obb") else None,
        extras.label_mapping,
        [path, *filter(None, [names_file]), *(one for one in named if "\0" not in str(one) and not os.path.isdir(one))],
    )


def read_lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in lines_of(read_label_file(str(path)))]
    except LabelError as fault:
        raise WeathersynError(f"{path}: {fault}") from None


def read_names_file(path: Path) -> dict[int, str]:
    return {id: name for id, name in enumerate(read_lines(path)) if name}


def _names(path: Path, settings: dict[Any, Any], file: Path | None) -> dict[int, str]:
    names = settings.get("names") or {}
    if isinstance(names, str):
        if file is None or not file.is_file():
            raise WeathersynError(f"{path}: 'names' is neither a list of classes nor a file that exists: {names!r}")
        return read_names_file(file)
    try:
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        found = {int(id): str(id if name in (None, "") else name).strip() for id, name in pairs}
    except (TypeError, ValueError, OverflowError):
        raise WeathersynError(f"{path}: expected 'names' to be a list, or a map from class id to name") from None
    if len(found) < len(names):
        raise WeathersynError(f"{path}: 'names' gives a class id twice")
    if found and str(settings.get("nc", len(found))) != str(len(found)):
        raise WeathersynError(f"{path}: 'nc' is {settings['nc']}, but 'names' lists {len(found)} classes")
    return dict(sorted(found.items()))


def _locate(folder: Path, base: str, place: str) -> Path | None:
    """Find a path that may have been written on another machine. What lies beside the configuration comes first."""
    if len(base) + len(place) > _MAX_PATH:  # each of its tails would be tried
        return None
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


def apply_config(labels: Labels) -> Config | None:
    """Find the dataset's configuration, and take from it the list of images in each split."""
    config = _find_config(labels)
    if config:
        labels.listed = _listed_images(config, labels)
        labels.consulted += config.consulted
        labels.metadata.label_mapping = config.label_mapping
    return config


def _find_config(labels: Labels) -> Config | None:
    if labels.config:
        return load_config(labels.config)
    paths = [labels.root / name for name in labels.all_files if name.lower().endswith(CONFIG_SUFFIXES)]
    paths = list(filter(_names_classes, paths))
    above = labels.root.parent / "data.yaml"
    if not paths and split_named_in(labels.root.name):  # one split of a Roboflow export
        labels.consulted.append(above)
        if above.is_file():
            return replace(load_config(above), places=[])
    if not paths:
        return _of_list_files(labels)
    top = min(len(path.parts) for path in paths)
    paths = [path for path in paths if len(path.parts) == top]
    configs = [load_config(path) for path in [path for path in paths if path.name == "data.yaml"] or paths]
    for other in configs[1:]:
        if (other.names, other.places) != (configs[0].names, configs[0].places):
            raise WeathersynError(f"{configs[0].path} and {other.path} both describe this dataset; name one of them")
    return configs[0]


def _names_classes(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        head = file.read(MAX_BYTES).replace(b"\0", b"")  # other tools' `.data` files are huge
    has_names, has_count, has_splits = (re.search(_KEY % keys, head) for keys in (b"names", b"nc", b"train|val|test"))
    return path.name == "data.yaml" or bool(has_names or (has_count and has_splits))  # a network has `nc` too


def _of_list_files(labels: Labels) -> Config | None:
    """Darknet datasets often come with `train.txt` and `test.txt`, but without the file that names those."""
    lists = [(split, f"{key}.txt") for key, split in _SPLIT_KEYS.items() if not labels.images.has_stem(key)]
    places = [(split, name, labels.root / name) for split, name in lists if (labels.root / name).is_file()]
    return Config(places[0][2], {}, list(places)) if places else None


def _listed_images(config: Config, labels: Labels) -> dict[str, Split] | None:
    """The split of every image that the configuration lists, or None if it lists none that is here."""
    listed: dict[str, Split] = {}
    missing = []
    trained_on = {place for split, _, place in config.places if place and split == "train"}
    # Ultralytics insists on a `val`, so a dataset without one names its training images again. That is no split.
    repeated: set[Split] = {split for split, _, place in config.places if split != "train" and place in trained_on}
    repeated = {one for one in repeated if {place for split, _, place in config.places if split == one} <= trained_on}
    for split in sorted(repeated):
        message = f"{split} names the same images as train, so they are read as train alone"
        labels.problems.append(Problem("leak", message, config.path.name))
    for split, written, place in sorted(config.places, key=lambda place: SPLITS.index(place[0])):
        if split in repeated:
            continue
        names = _images_at(place, split, labels) if place else []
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
        absent = {split for split, _, _ in config.places} - repeated - set(listed.values())
        for name in labels.images.names:
            if (named := split_named_in(folder_of(name))) in absent:
                listed.setdefault(name, named)
    return listed or None


def _images_at(place: Path, split: Split, labels: Labels) -> list[str]:
    if place.is_file() and not is_image(place.name):
        return _images_in_list(place, split, labels)
    if not place.is_relative_to(labels.image_root):
        return []
    if place.is_file():
        return [place.relative_to(labels.image_root).as_posix()]
    prefix = f"{place.relative_to(labels.image_root).as_posix()}/".removeprefix("./")
    return [name for name in labels.images.names if name.startswith(prefix)]


def _images_in_list(path: Path, split: Split, labels: Labels) -> list[str]:
    file = path.relative_to(labels.root).as_posix() if path.is_relative_to(labels.root) else path.name
    lines = {number: line.replace("\\", "/") for number, line in enumerate(read_lines(path), 1) if line}
    matches = labels.images.match([Mention(line, folder_of(file), listed_in=split) for line in lines.values()])
    for (number, line), (names, _, _) in zip(lines.items(), matches, strict=True):
        if len(names) != 1 and labels.images.names:
            cause = f"could be {names[0]} or {names[1]}" if names else "names no image that was found"
            labels.problems.append(Problem("bad list entry", f"'{line}' {cause}", file, number))
    return [match.names[0] for match in matches if len(match.names) == 1]
