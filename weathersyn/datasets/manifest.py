"""The files that describe a built dataset: its manifest, recipe and checksums."""

from collections.abc import Iterator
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
CHECKSUMS = "checksums.txt"
MARK_LENGTH = 16


class ManifestLine(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """An image of a built dataset, and where it came from. A dataset of weathersyn 0.1.0 lacks some of the fields."""

    image: str
    source: str
    """The source image's path below its source's root."""
    source_name: str | None = None
    """The source's key in the recipe. None for the main source."""
    source_orientation: int = 1
    split: str
    condition: str
    real: bool
    seed: str = ""
    """As text, since many JSON readers round such large numbers."""
    parameters: list[Any]
    contrast: list[float] | None = None
    """The fraction that each box has left. None in real weather, and in a dataset from before it was measured."""
    depth: dict[str, Any] | None = None
    masks: tuple[str, ...] = ()
    sha256: str
    labels_sha256: str = ""
    bytes: int = 0
    """Of the image and its label files together."""
    source_sha256: str
    spots: str = ""
    """A few of its pixel values in hexadecimal, to tell how close another build has come without the image."""
    key: str = ""
    """A hash of everything that the image and its labels were made from."""

    @property
    def sample_name(self) -> str:
        return joined_name(self.source_name, self.source)

    def files(self, with_voc: bool) -> list[str]:
        """List the image, and then its label files."""
        place = self.image.removeprefix("images/").rpartition(".")[0]
        return [self.image, f"labels/{place}.txt", *([f"voc/{place}.xml"] if with_voc else []), *self.masks]


decode_line = msgspec.json.Decoder(ManifestLine).decode


def joined_name(source_name: str | None, path: str) -> str:
    """A source image's identity among those of all of a recipe's sources, from which its seeds derive."""
    return f"{source_name}:/{path}" if source_name else path


def stem_in_build(image: str) -> str:
    """What all copies of a scene have in their names."""
    return image.rpartition("/")[2].rpartition("__")[0]


def is_built(root: Path) -> bool:
    return (root / MANIFEST).is_file()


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
    with open(path, "rb") as file:
        for number, text in enumerate(file, 1):
            try:
                if text.strip():
                    yield decode_line(text)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise WeathersynError(f"{path}:{number}: {error}. Building into its folder again repairs it") from None


def write_checksums(root: Path) -> None:
    """Hash the files that describe the dataset as a whole, in the format of `sha256sum`."""
    paths = (path for place in ("*.*", "annotations/*", "voc/*.txt") for path in root.glob(place))
    names = sorted(path.relative_to(root).as_posix() for path in paths)
    (root / CHECKSUMS).write_text("".join(f"{path_sha256(root / name)}  {name}\n" for name in names), "utf-8")
