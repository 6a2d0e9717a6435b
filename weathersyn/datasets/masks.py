"""Mask images: telling them from photos, pairing them with their photos, and writing them without loss."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from weathersyn.datasets.image_index import ImageIndex, Mention
from weathersyn.datasets.images import ImageError, decode, open_image, read_bytes, read_header, turned
from weathersyn.datasets.model import Mask, Problem, Sample
from weathersyn.datasets.paths import SPLIT_WORD, fold, folder_of, printable, split_named_in, stem_of
from weathersyn.datasets.shapes import resampled
from weathersyn.errors import WeathersynError

_MASK_WORDS = (
    r"[a-z]*masks?|seg(?:s|m|mentation)?|sem(?:seg|antic)?|inst(?:ance)?s?|(?:instance|label)(?:train)?ids?"
    r"|lab(?:els?)?|gt(?:fine|coarse)?|ann(?:ot(?:ation)?)?|colou?r|panoptic|trimap|drivable|train_id|[lp]|labelcolor|inv(?:gray|ids)"
)
_DISPARITY_WORDS = r"disp(?:arity)?"
_DEPTH_WORDS = rf"depths?|{_DISPARITY_WORDS}"
_TAG = re.compile(rf"(?<![^\W_])(?:{_MASK_WORDS}|{_DEPTH_WORDS})(?![^\W_])")
_PHOTO_TAG = re.compile(r"(?<![^\W_])(?:leftimg8bit(?:_foggy_beta_[\d.]+)?|ima?ge?|rgb|anon|sat|photo|frame)(?![^\W_])")
_MASK_FOLDER = re.compile(r"mask|seg|annot|label|(?<![a-z])gt|ground.?truth|semantic|instance|panoptic|trimap")
_DEPTH = re.compile(rf"(?<![a-z])(?:{_DEPTH_WORDS})(?![a-z])")
_DISPARITY = re.compile(rf"(?<![a-z])(?:{_DISPARITY_WORDS})(?![a-z])")
_OVERLAY_FOLDER = re.compile(r"visuali[sz]ation|overlay")
_SEPARATORS = re.compile(r"[\W_]+")
_LOSSY = (".jpg", ".jpeg", ".jfif")
_LOSSLESS = (".png", ".tif", ".tiff", ".bmp")
_SAMPLED_FILES = 3
_MAX_VALUES = 64

_Kind = tuple[str, str, str]
"""What the files of one kind share: their folder without its numbers and split, their names' tags, and their suffix."""


@dataclass
class SortedImages:
    photos: list[str]
    masks: dict[str, dict[str, str]] = field(default_factory=dict)
    """For a photo, the mask in each layer."""
    problems: list[Problem] = field(default_factory=list)


def sort_images(root: Path, names: list[str]) -> SortedImages:
    """Tell photos from masks and depth maps, by their names and by the content of a few files of each kind."""
    kinds: dict[_Kind, list[str]] = defaultdict(list)
    for name in names:
        folder, _, base = name.lower().rpartition("/")
        stem, _, suffix = base.rpartition(".")
        kinds[_folder_pattern(folder), "_".join(_TAG.findall(stem)), f".{suffix}"].append(name)
    suspects = [kind for kind in kinds if _is_named_mask(kind) or kind[2] not in _LOSSY] if len(kinds) > 1 else []
    if not suspects:
        return SortedImages(names)
    keys = {name: photo_key(name) for name in names}
    kinds_with: dict[str, set[_Kind]] = defaultdict(set)
    for kind, members in kinds.items():
        for name in members:
            kinds_with[keys[name]].add(kind)

    masks, derived = list[_Kind](), set[str]()
    for kind in suspects:
        partners = next((others for name in kinds[kind] if (others := kinds_with[keys[name]] - {kind})), set())
        if _is_derived(kind):
            derived.update(kinds[kind] if any(not _is_derived(other) for other in partners) else ())
        elif _is_named_mask(kind):
            if _are_flat(root, kinds[kind], 0.7, _MAX_VALUES):
                masks.append(kind)
        elif (
            partners and _are_flat(root, kinds[kind], 0.9) and not all(_are_flat(root, kinds[k], 0.5) for k in partners)
        ):
            masks.append(kind)
    not_photos = derived.union(*(kinds[kind] for kind in masks))
    if len(not_photos) == len(names):
        return SortedImages(names)
    found = SortedImages([name for name in names if name not in not_photos])
    found.problems += (
        Problem("unlabelled image", "is a depth map or an overlay; left out", n, images=1) for n in sorted(derived)
    )
    if masks:
        _pair(found, [(kind[1], kinds[kind]) for kind in masks], keys)
    return found


def sort_images_beside(root: Path, names: list[str], label_root: Path, label_files: list[str]) -> SortedImages:
    """Also takes the masks that lie with the labels, where the images are elsewhere. Their names start with `..`."""
    others = (os.path.relpath(f"{label_root}/{name}", root) for name in label_files if name.lower().endswith(_LOSSLESS))
    outside = [name.replace(os.sep, "/") for name in others if name.startswith("..")] if label_root != root else []
    found = sort_images(root, names + outside)
    if outside:
        found.photos = [name for name in found.photos if not name.startswith("../")]
        found.problems = [problem for problem in found.problems if not problem.file.startswith("../")]
    return found


@lru_cache(maxsize=4096)
def _folder_pattern(folder: str) -> str:
    return re.sub(r"\d+", "#", SPLIT_WORD.sub("*", folder))


def _is_named_mask(kind: _Kind) -> bool:
    return bool(kind[1] or _MASK_FOLDER.search(kind[0]))


def _is_derived(kind: _Kind) -> bool:
    """Whether it is named as a photo's depth map, or as a photo with its labels drawn in."""
    return bool(_DEPTH.search(f"{kind[0]}/{kind[1]}") or _OVERLAY_FOLDER.search(kind[0]))


def photo_key(name: str) -> str:
    """Equal for `a_1_leftImg8bit.png` and `a_1_gtFine_labelIds.png`."""
    return _SEPARATORS.sub("_", _PHOTO_TAG.sub("", _TAG.sub("", fold(stem_of(name))))).strip("_") or "_"


def has_depth_tag(name: str) -> bool:
    """True for `a_depth.png` and `a_L_disp.png`, but not for `a_depth_mask.png`: the last tag says what a file is."""
    tags = _TAG.findall(fold(stem_of(name)))
    return bool(tags and _DEPTH.fullmatch(tags[-1]))


def is_named_disparity(path: str) -> bool:
    return bool(_DISPARITY.search(fold(path)))


def _are_flat(root: Path, names: list[str], least: float, few_values: int = 0) -> bool:
    """Whether at `least` this fraction of the pixels equal their neighbour, or there are only a few values."""
    verdicts = []
    for name in names[:: -(-len(names) // _SAMPLED_FILES)]:
        with suppress(ImageError):
            read_header(f"{root}/{name}")  # which refuses a file that is too large
            pixels = np.atleast_3d(decode(read_bytes(f"{root}/{name}"), cv2.IMREAD_UNCHANGED, 1))
            rows = pixels[:: 1 + len(pixels) // 64].sum(axis=2)
            is_flat = np.count_nonzero(rows[:, 1:] == rows[:, :-1]) >= least * rows[:, 1:].size
            if not (is_flat or len(np.unique(rows)) <= few_values):
                return False
            verdicts.append(True)
    return bool(verdicts)


def _pair(found: SortedImages, kinds: list[tuple[str, list[str]]], keys: dict[str, str]) -> None:
    by_key = defaultdict(list)  # Foggy Cityscapes has three photos for a mask
    for name in found.photos:
        by_key[f"{folder_of(name)}/{keys[name]}.png".lstrip("/")].append(name)
    index = ImageIndex(list(by_key))
    for tag, names in kinds:
        folders = [folder_of(name).lower().replace("annot", "/") for name in names]  # CamVid has `trainannot`
        mentions = [
            Mention(keys[name], folder, listed_in=split_named_in(folder), is_stem=True)
            for name, folder in zip(names, folders, strict=True)
        ]
        for name, (matches, _, _) in zip(names, index.match(mentions), strict=True):
            photos = by_key[matches[0]] if len(matches) == 1 else []
            taken = {found.masks.setdefault(one, {}).setdefault(_layer(name, one, tag), name) for one in photos}
            if name not in taken:
                found.problems.append(Problem("mask without image", "is the mask of no one image; left out", name))


def _layer(mask: str, photo: str, tag: str) -> str:
    """The words that tell this kind of mask from the photo's others, such as `gtfine_labelids`."""
    shared = fold(folder_of(photo)).split("/")
    own = [part for part in fold(folder_of(mask)).split("/") if part not in shared]
    folders = re.sub(r"^(train|val|test)(?=annot)", "", " ".join(own))
    words = _SEPARATORS.split(printable(f"{SPLIT_WORD.sub('', folders)} {tag}"))
    return "_".join(dict.fromkeys(word for word in words if word not in ("", "masks") and not word.isdigit()))[:80]


def attached(
    names: dict[str, str], root: Path, sample: Sample, is_unturned: bool, problems: list[Problem]
) -> dict[str, Mask]:
    """The masks that fit the sample's image. `is_unturned` says that its boxes were drawn before its EXIF turn."""
    masks = {}
    for layer, name in names.items():
        try:
            header = read_header(f"{root}/{name}")
        except ImageError as error:
            problems.append(Problem("bad mask", f"{error}; left out", name))
            continue
        size, orientation = (header.width, header.height), header.orientation
        if orientation == 1 and sample.orientation >= 5 and (is_unturned or not sample.has_shape_of(*size)):
            size, orientation = size[::-1], sample.orientation
        if sample.has_shape_of(*size):
            masks[layer] = Mask(f"{root}/{name}", orientation, size)
        else:
            message = (
                f"is {header.width}x{header.height}, but {sample.name} is {sample.width}x{sample.height}; left out"
            )
            problems.append(Problem("bad mask", message, name))
    return masks


def mask_folders(samples: Iterable[Sample]) -> dict[str, str]:
    """For each layer, the folder that it is written to. A single one gets the name that Ultralytics looks for."""
    layers = sorted({layer for sample in samples for layer in sample.masks or ()})
    return {layer: f"masks_{layer}" if layer and len(layers) > 1 else "masks" for layer in layers}


def mask_suffix(mask: Mask) -> str:
    """PNG cannot hold all that TIFF can."""
    return ".tif" if mask.path.lower().endswith((".tif", ".tiff")) else ".png"


def mask_ids(mask: Mask) -> NDArray[np.int64]:
    """One number for each pixel of the upright mask, equal where its values or colours are."""
    try:
        pixels = np.atleast_3d(decode(read_bytes(mask.path), cv2.IMREAD_UNCHANGED, mask.orientation))
    except (ImageError, OSError) as error:
        raise WeathersynError(f"{mask.path}: {error}") from None
    return np.asarray(pixels[..., :3].astype(np.int64) @ (65536 ** np.arange(min(pixels.shape[2], 3))))


def mask_bytes(mask: Mask, size: tuple[int, int]) -> bytes:
    """The mask's file for an upright image of this size, with the same values, bit depth and palette."""
    try:
        data = read_bytes(mask.path)
        image = open_image(BytesIO(data.data))
        if (mask.orientation, mask.size) == (1, size) and image.format in ("PNG", "TIFF"):
            return data.tobytes()
        if image.mode not in ("P", "1"):
            pixels = resampled(decode(data, cv2.IMREAD_UNCHANGED, mask.orientation), size)
            return cv2.imencode(mask_suffix(mask), pixels)[1].tobytes()
        # OpenCV would give the palette's colours, where the ids are its indices.
        indexed = Image.fromarray(resampled(turned(np.asarray(image).astype(np.uint8), mask.orientation), size))
        if palette := image.getpalette():
            indexed.putpalette(palette)
        indexed.save(file := BytesIO(), "TIFF" if mask_suffix(mask) == ".tif" else "PNG")
        return file.getvalue()
    except (ImageError, OSError, SyntaxError) as error:
        raise WeathersynError(f"{mask.path}: {error}") from None
