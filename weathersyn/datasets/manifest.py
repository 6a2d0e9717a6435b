"""Reading a built dataset's manifest."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from weathersyn._utils.caching import path_sha256
from weathersyn._utils.output import is_unfinished
from weathersyn._utils.yamlfile import read_yaml
from weathersyn.errors import WeathersynError

FORMAT_VERSION = 1
"""Of the recipe and the built dataset."""
MANIFEST = "manifest.jsonl"
RECIPE_FILE = "recipe.yaml"
MARK_LENGTH = 16


class ManifestLine(msgspec.Struct, gc=False):
    """Where an image came from. The last four are missing from a dataset of weathersyn 0.1.0."""

    image: str
    source: str
    sha256: str
    source_sha256: str
    split: str = ""
    condition: str = "clear"
    parameters: list[Any] = []
    contrast: list[float] | None = None
    """The share that each box has left. None in real weather, and in a dataset from before it was measured."""
    source_name: str | None = None
    source_orientation: int = 1
    key: str = ""
    """A hash of everything that the image and its labels were made from."""
    labels_sha256: str = ""
    bytes: int = 0
    """Of the image and its label files together."""
    spots: str = ""
    """A few of its pixel values in hexadecimal, to tell how close another build has come without the image."""
    masks: tuple[str, ...] = ()

    @property
    def sample_name(self) -> str:
        """As a build names the source image among those of all its sources."""
        return f"{self.source_name}:/{self.source}" if self.source_name else self.source


def files_of(image: str, with_voc: bool, masks: Iterable[str] = ()) -> list[str]:
    """An image of a built dataset, and then its label files."""
    place = image.removeprefix("images/").rpartition(".")[0]
    return [image, f"labels/{place}.txt", *([f"voc/{place}.xml"] if with_voc else []), *masks]


def stem_in_build(image: str) -> str:
    """What all copies of a scene have in their names."""
    return image.rpartition("/")[2].rpartition("__")[0]


def content_folders(root: Path) -> list[Path]:
    """Of a built dataset. Results may lie in its root, but not in these."""
    return [*(root / name for name in ("images", "labels", "annotations", "voc")), *root.glob("masks*/")]


def is_built(root: Path) -> bool:
    return (root / MANIFEST).is_file()


def built_root(path: Path) -> Path:
    """The built dataset that a file such as its data.yaml stands for, or else `path` itself."""
    return path.parent if path.is_file() and is_built(path.parent) else path


def check_readable(root: Path) -> None:
    """Refuse a dataset that is still being written, or that a later weathersyn wrote."""
    if is_unfinished(root):
        raise WeathersynError(f"{root} is unfinished: its build is running or was cut short. The same command ends it")
    stored_recipe(root)


def stored_recipe(root: Path) -> dict[str, Any]:
    """What a built dataset's recipe.yaml says. Nothing for any other folder."""
    settings = read_yaml(root / RECIPE_FILE) if is_built(root) and (root / RECIPE_FILE).is_file() else {}
    settings = settings if isinstance(settings, dict) else {}
    if isinstance(version := settings.get("format_version"), int) and version > FORMAT_VERSION:
        raise WeathersynError(f"{root} has format version {version}, from a newer weathersyn; upgrade to open it")
    return dict(settings)


def marks(origin: ManifestLine) -> tuple[str, str]:
    """Short hashes of an image and of its source. Either recognises it: a built image may become another's source."""
    return origin.sha256[:MARK_LENGTH], origin.source_sha256[:MARK_LENGTH]


def manifest_lines(path: Path) -> Iterator[ManifestLine]:
    """One at a time, since there may be a million."""
    decode = msgspec.json.Decoder(ManifestLine).decode
    with open(path, "rb") as file:
        for number, text in enumerate(file, 1):
            try:
                yield from [decode(text)] if text.strip() else []
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise WeathersynError(f"{path}:{number}: {error}. Building into its folder again mends it") from None


def read_manifest(root: Path) -> dict[str, ManifestLine]:
    """By image."""
    return {line.image: line for line in manifest_lines(root / MANIFEST)}


CHECKSUMS = "checksums.txt"


def write_checksums(root: Path) -> None:
    paths = (path for place in ("*.*", "annotations/*", "voc/*.txt") for path in root.glob(place))
    names = sorted(path.relative_to(root).as_posix() for path in paths)
    (root / CHECKSUMS).write_text("".join(f"{path_sha256(root / name)}  {name}\n" for name in names), "utf-8")


def read_checksums(root: Path) -> dict[str, str]:
    """By name. A dataset of weathersyn 0.1.0 has none."""
    lines = (root / CHECKSUMS).read_text("utf-8", "replace").splitlines() if (root / CHECKSUMS).is_file() else []
    return {line[66:]: line[:64] for line in lines}


def has_sound_manifest(root: Path) -> bool:
    """As far as can be told."""
    return is_built(root) and read_checksums(root).get(MANIFEST) in (None, path_sha256(root / MANIFEST))
