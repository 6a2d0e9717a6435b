"""File and folder names: what they say in a dataset on disk, and safe ones for the images that we write."""

import os
import re
import unicodedata
from collections import Counter
from functools import lru_cache
from pathlib import Path

from weathersyn._utils.output import STATE_FOLDER
from weathersyn._utils.seeds import derive_seed
from weathersyn.datasets.model import Sample, Split

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff")
UNDECODABLE_SUFFIXES = tuple(
    f".{suffix}"
    for suffix in "avif heic heif jxl jp2 gif mpo ppm pgm pnm exr hdr tga psd dcm dng cr2 cr3 nef arw raf orf".split()  # noqa: SIM905
)
"""Images all the same, so that they are reported and not passed over."""
_ANY_IMAGE_SUFFIX = IMAGE_SUFFIXES + UNDECODABLE_SUFFIXES

IMAGE_FOLDER = re.compile(r"(jpeg)?images?|imgs?|image_2|pictures|photos|frames|leftimg8bit", re.I)
LABEL_FOLDER = re.compile(
    r"labels?|label_2|labeltxt(-v[\d.]+)?|ann?otations?(_xml)?|anns?|xmls?|ground_?truth|gt(fine|bboxcitypersons)?"
    r"|.*_pascal_voc|.*_yolo_darknet|detrac-.*-annotations-xml.*",
    re.I,
)
SPLIT_WORD = re.compile(
    r"(?<![a-z])(?:(?P<train>train(?:ing|val)?)|(?P<val>val(?:id|idation)?)|(?P<test>test(?:ing)?))(?![a-z])"
)


def list_files(root: Path, *, skip_results: bool = False) -> list[str]:
    """Sorted paths below `root`, without hidden files. `skip_results` passes over folders that weathersyn wrote."""
    found: list[str] = []
    pending: list[tuple[str, frozenset[str]]] = [("", frozenset())]
    while pending:
        prefix, ancestors = pending.pop()
        real = os.path.realpath(root / prefix)
        if real in ancestors or (skip_results and prefix and os.path.isdir(f"{real}/{STATE_FOLDER}")):
            continue
        with os.scandir(real) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name == "__MACOSX":
                    continue
                if entry.is_dir():
                    pending.append((f"{prefix}{entry.name}/", ancestors | {real}))
                elif entry.is_file() or not os.path.exists(entry):  # a dead link is reported when it is read
                    found.append(prefix + entry.name)
    return sorted(found)


def is_image(name: str) -> bool:
    return name.lower().endswith(_ANY_IMAGE_SUFFIX)


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def stem_of(name: str) -> str:
    """The file name without its last suffix."""
    base = name.rpartition("/")[2]
    return base.rpartition(".")[0] or base


def fold(text: str) -> str:
    """The form in which names are compared: macOS and Windows ignore letter case and the way accents are stored,
    and text copied from a web page has no-break spaces.
    """
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def printable(name: str) -> str:
    """A file name that can be written as UTF-8, even if its bytes were in another encoding."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


@lru_cache(maxsize=4096)
def split_named_in(path: str) -> Split | None:
    """The split that the innermost part of `path` names, as in `valid/`, `train2017/` or `det_val.json`."""
    for part in reversed(path.lower().split("/")):
        named = {match.lastgroup for match in SPLIT_WORD.finditer(part)}
        if len(named) == 1:
            return named.pop()  # type: ignore[return-value]
    return None


def roboflow_family(name: str) -> str | None:
    """Roboflow names every augmented copy of a photo `<photo>.rf.<hash>.jpg`."""
    photo, mark, _ = name.rpartition("/")[2].partition(".rf.")
    return f"roboflow:{photo}" if mark else None


_UNSAFE = re.compile(r'[\x00-\x1f\x7f\x85\u2028\u2029<>:"/\\|?*]|^[.\s]|\s$')
_MAX_STEM_BYTES = 160


def is_safe_stem(stem: str) -> bool:
    return bool(stem) and not _UNSAFE.search(stem.rstrip())


def unique_stems(samples: list[Sample]) -> list[str]:
    """Each image's own stem. Namesakes get a tag made from their path, which no other image can change."""
    stems = [_UNSAFE.sub("_", stem_of(s.name)).encode()[:_MAX_STEM_BYTES].decode(errors="ignore") for s in samples]
    uses = Counter(map(fold, stems))
    for index, (sample, stem) in enumerate(zip(samples, stems, strict=True)):
        if uses[fold(stem)] > 1 or not stem:
            attempt = 0
            while fold(tagged := f"{stem}-{derive_seed(sample.name, attempt) % 16**8:08x}") in uses:
                attempt += 1
            uses[fold(tagged)] = 1
            stems[index] = tagged
    return stems
