"""Reading a dataset from wherever its user points: a folder, a label file, an image or a zip."""

from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from weathersyn.datasets.archives import unpack
from weathersyn.datasets.assembly import assemble
from weathersyn.datasets.formats.base import Labels
from weathersyn.datasets.formats.yolo_config import CONFIG_SUFFIXES, data_root
from weathersyn.datasets.layout import IMAGE_FOLDER, LABEL_FOLDER, is_image, list_files, split_named_in
from weathersyn.datasets.model import Dataset
from weathersyn.datasets.pairing import ImageIndex
from weathersyn.datasets.recognition import recognise
from weathersyn.errors import WeathersynError
from weathersyn.splits import SPLITS

Location = str | PathLike[str]


def read_dataset(
    source: Location, *, format: str | None = None, images: Location | None = None, frame_step: int = 1
) -> Dataset:
    """Read a dataset in any known format. What had to be mended or left out is in its `problems`.

    `format` and `images` settle what cannot be recognised. `frame_step` keeps every n-th frame of a video.
    """
    if frame_step < 1:
        raise WeathersynError(f"frame step: expected 1 or more, got {frame_step}")
    unpacked: list[Any] = []
    given = [Path(path).expanduser() for path in (source, images) if path is not None]
    path, *image_folder = (_opened(path, unpacked) for path in given)
    if image_folder and not image_folder[0].is_dir():
        raise WeathersynError(f"{images}: expected a folder of images")

    root, files, label_files, config = _locate(path, format)
    image_root, image_names = _find_images(root, files, image_folder, unpacked)
    index = ImageIndex(image_names)
    found, label_files = recognise(root, label_files, index, format or ("yolo" if config and path.is_file() else None))
    labels = Labels(root, label_files, files, index, image_root, frame_step, config)
    dataset = assemble(found, labels, image_root)
    if not dataset.samples:
        cause = next((f": {problem}" for problem in dataset.problems if problem.images), "")
        raise WeathersynError(f"{source} holds no usable image or labels{cause}")
    image_folders = {name.partition("/")[0] for name in image_names if "/" in name} if path.is_file() else ()
    dataset.locations = given + [image_root / name for name in image_folders]
    dataset.unpacked = unpacked
    return dataset


def _opened(path: Path, unpacked: list[Any]) -> Path:
    if not path.exists():
        raise WeathersynError(f"{path}: no such file or folder")
    if path.is_file() and path.suffix.lower() == ".zip":
        return unpack(path, _temporary_folder(unpacked) / path.stem)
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
    root = folder = path if path.is_dir() else path.parent
    for inner in (folder, folder.parent):  # `annotations/` and `labels/train/` lie beside their images
        if LABEL_FOLDER.fullmatch(inner.name) and (inner == folder or split_named_in(path.name)):
            root = inner.parent
    if root != folder and path.is_dir() and any(map(is_image, list_files(folder))):
        root = folder
    files = list_files(root, skip_results=root != path)
    chosen = path.relative_to(root).as_posix()
    label_files = [name for name in files if chosen in (".", name) or name.startswith(f"{chosen}/")]
    if format is None and root == path and "manifest.jsonl" in files and "recipe.yaml" in files:
        # A built dataset has its labels in several formats, and COCO alone has all of them.
        return root, files, [name for split in SPLITS if (name := f"annotations/{split}.json") in files], None
    return root, files, label_files, None


def _find_images(root: Path, files: list[str], given: list[Path], unpacked: list[Any]) -> tuple[Path, list[str]]:
    def images_in(folder: Path) -> tuple[Path, list[str]]:
        return folder, list(filter(is_image, files if folder == root else list_files(folder)))

    if given:
        return images_in(given[0])
    if any(map(is_image, files)):
        return images_in(root)
    archives = [name for name in files if name.lower().endswith(".zip") and split_named_in(name)]
    if archives:  # BGVP ships a zip for each split
        folder = _temporary_folder(unpacked)
        for name in archives:
            unpack(root / name, folder / name[: -len(".zip")])
        return images_in(folder)
    beside = [entry for entry in root.parent.iterdir() if IMAGE_FOLDER.fullmatch(entry.name) and entry.is_dir()]
    return images_in(beside[0] if len(beside) == 1 else root)
