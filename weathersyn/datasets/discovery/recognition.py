"""Telling a dataset's format from the first bytes of its label files."""

import re
from collections import defaultdict
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from weathersyn.datasets.duplicates.scene_records import SCENES_FILE
from weathersyn.datasets.formats import FORMATS
from weathersyn.datasets.formats.yolo_config import CONFIG_SUFFIXES
from weathersyn.datasets.image_index import ImageIndex
from weathersyn.datasets.paths import LABEL_FOLDER, SPLIT_WORD, fold, folder_of, is_image, split_named_in, stem_of
from weathersyn.datasets.problems import PROBLEMS_FILE
from weathersyn.errors import WeathersynError, unknown

_SNIFFED_FILES = 24
_SNIFFED_BYTES = 1 << 16
_LABEL_SUFFIXES = {suffix for format in FORMATS.values() for suffix in format.signatures} | {".csv", ".tsv"}
_SERIAL = re.compile(r"[a-f]*[0-9][0-9a-f]*")
_DOCUMENTS = re.compile(r"(readme|licen[cs]e|copying|citation|changelog|requirements|credits).*|notes?")
_LISTS = re.compile(
    r"_?classes|labels|names|codes|class_(dict|names)|.*-list|(label_?)?(colou?rs|map|palette)|(train|val|valid|test|trainval)\d*"
)
_FOUR_NUMBERS = re.compile(rb"(?:(?<![\w./-])\d[\d.]*(?![\w/-])[^\n\r]{0,200}?){4}")
_IMAGE_AND_NUMBERS = re.compile(rb"(?i)\.(jpe?g|png|bmp|tiff?|webp)\W+\d[\d.]*[^\w\n.][^\w.]*\d[\d.]*[\s,\]]")
_NEVER_LABELS = re.compile(
    r"(.*\.(md|rst|pdf|docx?|html?|py|ipynb|sh|bat|ini|url|log|cache|names|xmp|aae|thm|pt|pth|onnx|weights|ttf"
    r"|mp4|mov|avi|mkv|webm|m4v|mp3|wav|srt)|thumbs\.db|.*:zone\.identifier)"
)
_SETTINGS = re.compile(rb"(?m)^\W{0,4}(conditions|extends|names|nc|backbone)\W{0,2}[:=]")


class Recognised(NamedTuple):
    files: dict[str, list[str]]
    """The label files of each format, the commonest format first. There are several if each has its own images."""
    originals: list[str] = []
    """A file of each further format that is recognised, and is passed over for its conversion."""


def recognise(root: Path, files: list[str], images: ImageIndex, wanted: str | None) -> Recognised:
    """The format of `files`, and those among them that hold its labels."""
    if wanted is not None and wanted not in FORMATS:
        raise WeathersynError(unknown("format", wanted, FORMATS))
    if wanted == "images":
        return Recognised({wanted: []})
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name in files:
        if (suffix := _suffix(name)) in _LABEL_SUFFIXES:
            groups[folder_of(name), suffix].append(name)
    claims: dict[str, list[str]] = defaultdict(list)
    strays: list[str] = []
    sniffed: list[str] = []
    for (_, suffix), names in groups.items():
        candidates = [name for name in names if suffix != ".txt" or _may_be_labels(root, name, images)]
        found = _sniff(root, candidates, suffix)
        sniffed += candidates
        for format_name, matching in found.items():
            whole_folder = FORMATS[format_name].file_per_image or len(candidates) > _SNIFFED_FILES
            claims[format_name] += filter(FORMATS[format_name].allows, candidates) if whole_folder else matching
        if not found:
            strays += (name for name in candidates if _may_be_labels(root, name, images))
    if wanted is None and not claims:
        return _without_known_labels(root, files, strays, images)
    chosen = [wanted] if wanted else _choose(root, claims, images)
    originals = [found[0] for name, found in claims.items() if name not in chosen and not wanted]
    format = FORMATS[chosen[0]]
    claimed = claims[format.name]
    # Empty and broken files have no signature, and must be read or reported all the same.
    unsure = [name for name in strays if name.lower().endswith(tuple(format.signatures))]
    if format.file_per_image and claimed:
        claimed += _lying_like_labels(root, unsure, images)
    claimed += _named_alike(set(sniffed).difference(*claims.values()), claimed)
    if not (claimed or unsure):
        raise WeathersynError(f"{root} holds no {format.name} labels ({', '.join(format.signatures)} files)")
    return Recognised({name: sorted(claims[name] or unsure) for name in chosen}, originals)


def other_label_files(root: Path, files: list[str], recognised: Recognised, images: ImageIndex) -> list[str]:
    """Those of `files` that could hold labels and are not read."""
    unread = set(files).difference(*recognised.files.values())
    return sorted(name for name in unread if _suffix(name) in _LABEL_SUFFIXES and _may_be_labels(root, name, images))


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def _choose(root: Path, claims: dict[str, list[str]], images: ImageIndex) -> list[str]:
    if "caltech" in claims:  # whose download has detectors' results in `res`
        claims = {
            name: found for name, found in claims.items() if name == "caltech" or "res" not in found[0].split("/")
        }
    if len(claims) == 1:
        return list(claims)
    stems = [fold(stem) for found in claims.values() for stem in set(map(stem_of, found))]
    are_apart = len(set(stems)) == len(stems) and all(map(images.has_stem, stems))
    if are_apart and all(FORMATS[name].file_per_image for name in claims):
        return sorted(claims, key=lambda name: -len(claims[name]))
    converted = [name for name, found in claims.items() if {*map(_suffix, found)} - {*FORMATS[name].originals}]
    if claims.keys() == {"citypersons", "cityscapes"}:  # the first was drawn on the second's images
        converted = ["citypersons"]
    if len(converted) != 1:
        readings = " or ".join(f"{name} ({claims[name][0]})" for name in converted or claims)
        raise WeathersynError(
            f"{root} can be read as {readings}; choose with `format`, or name the label file or folder"
        )
    return converted


def _without_known_labels(root: Path, files: list[str], strays: list[str], images: ImageIndex) -> Recognised:
    """Images without labels, but only if no file could hold any."""
    if strays and all(name.lower().endswith(".txt") and not _head(root / name).strip() for name in strays):
        return Recognised({"yolo": sorted(strays)})  # of images without objects
    if strays and not _head(root / strays[0]).strip():
        raise WeathersynError(f"{root / strays[0]}: is empty or unreadable; `format='images'` reads no labels")
    others = (name for name in files if _suffix(name) not in _LABEL_SUFFIXES and _may_be_anything(root, name))
    if suspect := next(chain(strays, others), None):
        raise WeathersynError(
            f"{root / suspect}: not in a label format that weathersyn recognises; name one with `format` "
            f"({', '.join(FORMATS)}), where 'images' reads no labels"
        )
    return Recognised({"images": []})


def _may_be_anything(root: Path, name: str) -> bool:
    """For a file whose suffix none of our formats has: whether nothing shows that it holds no labels."""
    base, suffix = name.rpartition("/")[2].lower(), _suffix(name)
    if is_image(name) or _NEVER_LABELS.fullmatch(base) or _DOCUMENTS.fullmatch(stem_of(base)):
        return False
    if suffix in CONFIG_SUFFIXES:
        return not _SETTINGS.search(_head(root / name))
    if suffix == ".zip":  # a split's archive is opened, and its content is judged then
        return not split_named_in(name)
    return not (suffix in (".npy", ".npz") and "depth" in name.lower())


def _lying_like_labels(root: Path, names: list[str], images: ImageIndex) -> list[str]:
    """Other files are named after the images too, such as KITTI's `calib/000001.txt`."""
    image_folders = set(map(folder_of, images.names)) if names else set()
    return [
        name
        for name in names
        if (images.has_stem(stem_of(name)) or not images.names)
        and (
            folder_of(name) in image_folders
            or any(map(LABEL_FOLDER.fullmatch, name.split("/")))
            or (images.names and not _head(root / name).strip())
        )
    ]


def _named_alike(names: set[str], claimed: list[str]) -> list[str]:
    """A file whose path differs from a label file's only in its split or its numbers is one too, though damaged."""

    def pattern(name: str) -> str:
        return _SERIAL.sub("#", SPLIT_WORD.sub("*", name.lower()))

    patterns = set(map(pattern, claimed)) if names else set()
    return [name for name in names if pattern(name) in patterns]


def _may_be_labels(root: Path, name: str, images: ImageIndex) -> bool:
    stem = fold(stem_of(name))
    if images.has_stem(stem):
        return True
    if "imagesets/" in name.lower() or name in (SCENES_FILE, PROBLEMS_FILE):
        return False
    # A document or a list of images, classes or colours, unless it has the numbers of a point or a box.
    is_list = _LISTS.fullmatch(stem) and _suffix(name) in (".txt", ".csv")
    if not (is_list or _DOCUMENTS.fullmatch(stem)):
        return True
    head = _head(root / name)[:4096] if is_list or _suffix(name) != ".txt" else b""
    return bool(_IMAGE_AND_NUMBERS.search(head) or (is_list and _FOUR_NUMBERS.search(head)))


def _sniff(root: Path, names: list[str], suffix: str) -> dict[str, list[str]]:
    found = defaultdict(list)
    step = 1 + len(names) // (_SNIFFED_FILES + 1)
    for start in range(0, len(names), step):
        # Most files may be empty, as where few images hold an object.
        heads = ((name, _head(root / name)) for name in names[start : start + step])
        name, head = next(((name, head) for name, head in heads if head.strip()), ("", b""))
        for format in FORMATS.values():
            if suffix in format.signatures and format.allows(name) and re.search(format.signatures[suffix], head):
                found[format.name].append(name)
                break
    return found


def _head(path: Path) -> bytes:
    try:
        with open(path, "rb") as file:
            # Without its zero bytes a UTF-16 file is recognised too, and then refused for its encoding.
            return file.read(_SNIFFED_BYTES).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    except OSError:
        return b""
