"""Reading a dataset from wherever its user points: a folder, a label file, an image or a zip."""

import os
import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from weathersyn.datasets.discovery.archives import count_images, unpack
from weathersyn.datasets.discovery.pairing import assemble
from weathersyn.datasets.discovery.recognition import other_label_files, recognise
from weathersyn.datasets.duplicates.scene_records import SCENES_FILE, read_scenes
from weathersyn.datasets.formats.base import Labels
from weathersyn.datasets.formats.yolo_config import CONFIG_SUFFIXES, data_root
from weathersyn.datasets.image_index import ImageIndex
from weathersyn.datasets.in_memory import checked_copy
from weathersyn.datasets.manifest import MANIFEST, RECIPE_FILE, check_readable
from weathersyn.datasets.masks import sort_images_beside
from weathersyn.datasets.model import MODEL_LABELLED, MODEL_LABELLED_FILE, SPLITS, Dataset, Problem, Sample
from weathersyn.datasets.paths import (
    IMAGE_FOLDER,
    LABEL_FOLDER,
    UNDECODABLE_SUFFIXES,
    folder_of,
    is_image,
    list_files,
    split_named_in,
    stem_of,
)
from weathersyn.errors import WeathersynError

Location = str | PathLike[str]
_LABEL_FOLDER_DEPTH = 3


def read_dataset(
    source: Location | Dataset, *, format: str | None = None, images: Location | None = None, frame_step: int = 1
) -> Dataset:
    """Read a dataset in any known format. What had to be repaired or left out is in its `problems`.

    `format` and `images` settle what cannot be recognised. `frame_step` keeps every n-th frame of a video. A
    `Dataset` is checked against its images, and copied.
    """
    if isinstance(source, Dataset):
        if format or images:
            raise WeathersynError("`format` and `images` say how to read a dataset, and this one is read already")
        return checked_copy(source)
    if frame_step < 1:
        raise WeathersynError(f"frame step: expected 1 or more, got {frame_step}")
    unpacked: list[Any] = []
    given = [Path(path).expanduser() for path in (source, images) if path is not None]
    path, *image_folder = (_opened(path, unpacked) for path in given)
    if image_folder and not image_folder[0].is_dir():
        raise WeathersynError(f"{images}: expected a folder of images")

    check_readable(path if path.is_dir() else _root_around(path))
    root, files, label_files, config = _locate(path, format)
    image_root, image_names = _find_images(root, files, image_folder, unpacked)
    sorted_images = sort_images_beside(image_root, _without_converted(image_names), root, files)
    index = ImageIndex(sorted_images.photos)
    found = recognise(root, label_files, index, format or ("yolo" if config and path.is_file() else None))
    is_one_file = path.is_file() and not (config or is_image(path.name))
    is_unlabelled = "images" in found.files and format is None
    if is_unlabelled and is_one_file:
        raise WeathersynError(f"{source}: not a label file that weathersyn recognises; name the dataset's folder")
    if is_unlabelled and not image_folder and _split_archives(files) and image_root != root:
        root, files = image_root, list_files(image_root)  # the zips may hold their own labels
        found = recognise(root, files, index, None)
    labels = Labels(root, [], files, index, image_root, frame_step, config, is_one_file, sorted_images.masks)
    labels.unread = other_label_files(root, files, found, index)
    labels.problems += sorted_images.problems
    for name in found.originals:
        message = f"is in another format than the {next(iter(found.files))} labels that were read; choose with --format"
        labels.problems.append(Problem("not selected", message, name))
    if is_unlabelled and path.is_dir() and not labels.masks and (beside := _labels_beside(path)):
        advice = f"only images were read; for the labels in {beside}, name {beside.parent}"
        labels.problems.append(Problem("labels not read", advice, "."))
    dataset = assemble(found.files, labels)
    _refuse_total_loss(dataset, source, is_thinned=frame_step > 1)
    if SCENES_FILE in files:
        _restore_scenes(dataset.samples, root)
    if MODEL_LABELLED_FILE in files:
        mark = (root / MODEL_LABELLED_FILE).read_text("utf-8", "replace")
        dataset.metadata.info.setdefault(MODEL_LABELLED, " ".join(mark.split()))
    image_folders = {name.partition("/")[0] for name in image_names if "/" in name} if path.is_file() else ()
    dataset.locations = given + [image_root / name for name in image_folders]
    dataset.label_paths = [f"{root}/{name}" for names in found.files.values() for name in names]
    dataset.label_paths += (str(place) for place in labels.consulted if os.path.isfile(place))
    dataset.image_folders = [] if is_image(path.name) else _image_folders(image_root, sorted_images.photos)
    dataset.unpacked = unpacked
    temporary = [Path(folder.name) for folder in unpacked]
    used = *given, root, image_root, *labels.consulted
    dataset.watched = [place for place in used if not any(map(place.is_relative_to, temporary))]
    return dataset


def _without_converted(names: list[str]) -> list[str]:
    """Without the originals, such as `a.heic`, whose conversion lies beside them."""
    undecodable = {name for name in names if name.lower().endswith(UNDECODABLE_SUFFIXES)}
    converted = {name.rpartition(".")[0] for name in names if name not in undecodable} if undecodable else ()
    return [name for name in names if name not in undecodable or name.rpartition(".")[0] not in converted]


def _refuse_total_loss(dataset: Dataset, source: Location, is_thinned: bool) -> None:
    losses = [problem for problem in dataset.problems if problem.images]
    labelled = [problem for problem in losses if problem.boxes or problem.kind in ("bad labels", "other labels")]
    if not dataset.samples:
        cause = next((f": {problem}" for problem in (*labelled, *losses)), "")
        raise WeathersynError(f"{source} holds no usable image or labels{cause}")
    labelled = [problem for problem in labelled if not (is_thinned and problem.kind == "not selected")]
    if not any(sample.masks for sample in dataset.samples):
        labelled += (problem for problem in dataset.problems if problem.kind == "not a box" and problem.boxes)
    if labelled and not any(sample.boxes for sample in dataset.samples):
        raise WeathersynError(f"{source}: every image with objects had to be left out, as in {labelled[0]}")


def _restore_scenes(samples: list[Sample], root: Path) -> None:
    """What weathersyn knew of these images when it wrote them, which their new names and format may not tell."""
    by_stem = {record.stem: record for record in read_scenes(root) if record.stem}
    for sample in samples:
        stem = stem_of(sample.name)
        if record := by_stem.get(stem):
            sample.first_name = record.name
        if record := record or by_stem.get(stem.rpartition("__")[0]):
            sample.group = sample.group or record.group or record.video


def _image_folders(root: Path, names: list[str]) -> list[Path]:
    """The folders that hold images, or the outermost above them with a name like `images`."""
    folders = set()
    for parts in {tuple(folder_of(name).split("/")) for name in names}:
        depth = next((depth for depth, part in enumerate(parts, 1) if IMAGE_FOLDER.fullmatch(part)), len(parts))
        folders.add(root.joinpath(*parts[:depth]))
    return sorted(folders)


def _opened(path: Path, unpacked: list[Any]) -> Path:
    if not path.exists():
        raise WeathersynError(f"{path}: no such file or folder")
    if path.is_file() and path.suffix.lower() == ".zip":
        return unpack(path, _temporary_folder(unpacked) / path.name)
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _temporary_folder(unpacked: list[Any]) -> Path:
    unpacked.append(TemporaryDirectory(prefix="weathersyn-"))
    return Path(unpacked[-1].name)


def _locate(path: Path, format: str | None) -> tuple[Path, list[str], list[str], Path | None]:
    """The dataset's root, its files, those that may hold the labels asked for, and its YOLO configuration."""
    if path.is_file() and is_image(path.name):
        return path.parent, [path.name], [], None
    if path.is_file() and path.suffix.lower() in CONFIG_SUFFIXES:
        root = data_root(path)
        files = list_files(root, skip_results=True)
        return root, files, files, path
    root = _root_around(path)
    files = list_files(root, skip_results=root != path)
    chosen = path.relative_to(root).as_posix()
    label_files = [name for name in files if chosen in (".", name) or name.startswith(f"{chosen}/")]
    if format is None and root == path and MANIFEST in files and RECIPE_FILE in files:
        # A built dataset has its labels in several formats, and COCO alone has all of them.
        return root, files, [name for split in SPLITS if (name := f"annotations/{split}.json") in files], None
    return root, files, label_files, None


def _root_around(path: Path) -> Path:
    """`annotations/`, `labels/train/` and `labels/det_20/det_val.json` lie beside their images."""
    folder = path if path.is_dir() else path.parent
    for depth, inner in enumerate([folder, *folder.parents][:_LABEL_FOLDER_DEPTH]):
        if not LABEL_FOLDER.fullmatch(inner.name):
            continue
        if depth == 0 or (depth == 1 and split_named_in(path.name)) or _folders_in(inner.parent, IMAGE_FOLDER):
            return folder if (depth or path.is_dir()) and _has_own_images(folder) else inner.parent
    return folder


def _has_own_images(label_folder: Path) -> bool:
    """Images beside label files or in an `images` folder, that is. Others are masks, as in COCO and BDD100K."""
    files = list_files(label_folder)
    image_folders = {folder_of(name) for name in files if is_image(name)}
    return any(folder_of(name) in image_folders for name in files if not is_image(name)) or any(
        IMAGE_FOLDER.fullmatch(part) for folder in image_folders for part in folder.split("/")
    )


def _folders_in(folder: Path, named: re.Pattern[str]) -> list[Path]:
    try:
        return sorted(entry for entry in folder.iterdir() if named.fullmatch(entry.name) and entry.is_dir())
    except PermissionError:  # above the dataset, on a shared machine
        return []


def _labels_beside(folder: Path) -> Path | None:
    inners = (inner for inner in (folder, folder.parent) if IMAGE_FOLDER.fullmatch(inner.name))
    return next((labels for inner in inners for labels in _folders_in(inner.parent, LABEL_FOLDER)), None)


def check_outside_images(out: Path, folders: Iterable[Path] = ()) -> None:
    """Refuse a place for results in these `folders` or among any dataset's images, which its plots would join."""
    given = {folder.resolve() for folder in folders}
    for folder in out.resolve(), *out.resolve().parents:
        beside = (
            LABEL_FOLDER if IMAGE_FOLDER.fullmatch(folder.name) else IMAGE_FOLDER if folder.name == "labels" else None
        )
        if folder in given or (beside and folder.is_dir() and _folders_in(folder.parent, beside)):
            raise WeathersynError(f"{out} overlaps {folder}, which holds a dataset's images or labels; choose another")


def _split_archives(files: list[str]) -> list[str]:
    return [name for name in files if name.lower().endswith(".zip") and split_named_in(name)]


def _find_images(root: Path, files: list[str], given: list[Path], unpacked: list[Any]) -> tuple[Path, list[str]]:
    def images_in(folder: Path) -> tuple[Path, list[str]]:
        return folder, list(filter(is_image, files if folder == root else list_files(folder)))

    if given:
        return images_in(given[0])
    _, loose = images_in(root)
    archives = _split_archives(files)
    # BGVP ships a zip for each split. Loose images are then a README's pictures, or the zips' content.
    if archives and len(loose) < _zipped_images(root, archives, strict=not loose):
        folder = _temporary_folder(unpacked)
        for name in archives:
            unpack(root / name, folder / name[: -len(".zip")])
        return images_in(folder)
    beside = [] if loose else _folders_in(root.parent, IMAGE_FOLDER)
    return images_in(beside[0]) if len(beside) == 1 else (root, loose)


def _zipped_images(root: Path, archives: list[str], strict: bool) -> int:
    try:
        return sum(count_images(root / name) for name in archives)
    except WeathersynError:
        if strict:
            raise
        return 0  # a broken download beside its unpacked successor
