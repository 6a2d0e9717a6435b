"""Telling a dataset's format from the first bytes of its label files."""

import re
from collections import defaultdict
from pathlib import Path

from weathersyn.datasets.formats import FORMATS
from weathersyn.datasets.formats.base import Format
from weathersyn.datasets.layout import fold, folder_of, stem_of
from weathersyn.datasets.pairing import ImageIndex
from weathersyn.errors import WeathersynError, unknown

_SNIFFED_FILES = 24
_SNIFFED_BYTES = 1 << 16
_LABEL_SUFFIXES = {suffix for format in FORMATS.values() for suffix in format.signatures} | {".csv", ".mat", ".odgt"}
_NOT_LABELS = re.compile(r"readme.*|licen[cs]e.*|notes?|classes|labels|names|(train|val|valid|test|trainval)\d*")


def recognise(root: Path, files: list[str], images: ImageIndex, wanted: str | None) -> tuple[Format, list[str]]:
    """The format of `files`, and those among them that hold its labels."""
    if wanted is not None and wanted not in FORMATS:
        raise WeathersynError(unknown("format", wanted, FORMATS))
    if wanted == "images":
        return FORMATS[wanted], []
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name in files:
        suffix = name[name.rfind(".") :].lower()
        if suffix in _LABEL_SUFFIXES:
            groups[folder_of(name), suffix].append(name)
    claims: dict[str, list[str]] = defaultdict(list)
    strays: list[str] = []
    for (_, suffix), names in groups.items():
        candidates = [name for name in names if suffix != ".txt" or _may_be_labels(name, images)]
        found = _sniff(root, candidates, suffix)
        for format_name, matching in found.items():
            whole_folder = FORMATS[format_name].file_per_image or len(candidates) > _SNIFFED_FILES
            claims[format_name] += candidates if whole_folder else matching
        if not found:
            strays += (name for name in candidates if _may_be_labels(name, images))
    if wanted is None and len(claims) > 1:
        readings = " or ".join(f"{name} ({found[0]})" for name, found in claims.items())
        raise WeathersynError(
            f"{root} can be read as {readings}; choose with --format, or name the label file or folder"
        )
    if wanted is None and not claims:
        if strays:
            raise WeathersynError(
                f"{root / strays[0]}: not in a label format that weathersyn recognises; name one with --format "
                f"({', '.join(FORMATS)}), where 'images' reads no labels"
            )
        return FORMATS["images"], []
    format = FORMATS[wanted or next(iter(claims))]
    claimed = claims[format.name]
    # Empty and broken files have no signature, and must be read or reported all the same.
    unsure = [name for name in strays if name.lower().endswith(tuple(format.signatures))]
    if format.file_per_image and claimed:
        claimed += (name for name in unsure if images.has_stem(stem_of(name)))
    if not (claimed or unsure):
        raise WeathersynError(f"{root} holds no {format.name} labels ({', '.join(format.signatures)} files)")
    return format, sorted(claimed or unsure)


def _may_be_labels(name: str, images: ImageIndex) -> bool:
    stem = stem_of(name)
    return images.has_stem(stem) or not (_NOT_LABELS.fullmatch(fold(stem)) or "imagesets/" in name.lower())


def _sniff(root: Path, names: list[str], suffix: str) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name in names[:: 1 + (len(names) - 1) // _SNIFFED_FILES] if names else []:
        try:
            with open(root / name, "rb") as file:
                # Without its zero bytes a UTF-16 file is recognised too, and then refused for its encoding.
                head = file.read(_SNIFFED_BYTES).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
        except OSError:
            continue
        for format in FORMATS.values():
            if suffix in format.signatures and re.search(format.signatures[suffix], head):
                found[format.name].append(name)
                break
    return found
