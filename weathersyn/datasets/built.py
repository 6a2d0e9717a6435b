"""A build on disk: its splits, conditions, manifest and recipe."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from weathersyn._utils.caching import path_sha256
from weathersyn.datasets.discovery.reading import Location, read_dataset
from weathersyn.datasets.duplicates.fingerprints import survey
from weathersyn.datasets.duplicates.scene_records import SCENES_FILE, SceneRecord, read_scenes
from weathersyn.datasets.formats.coco import WrittenFile
from weathersyn.datasets.images import ImageError, read_header
from weathersyn.datasets.manifest import (
    CHECKSUMS,
    MANIFEST,
    ManifestLine,
    check_readable,
    is_built,
    manifest_lines,
    stem_in_build,
    stored_recipe,
)
from weathersyn.datasets.model import SPLITS, Dataset, Sample
from weathersyn.errors import WeathersynError, unknown


@dataclass(frozen=True)
class BuiltDataset:
    """A dataset that `build` wrote. Each part is read when it is first asked for.

    `open_dataset` gives one that is finished. Made directly, it also reads a folder that is unfinished or damaged.
    """

    root: Path

    def __fspath__(self) -> str:
        return str(self.root)

    @cached_property
    def recipe(self) -> dict[str, Any]:
        """What its recipe.yaml says, with every default filled in."""
        return stored_recipe(self.root)

    def lines(self) -> Iterator[ManifestLine]:
        """Read the manifest a line at a time."""
        return manifest_lines(self.root / MANIFEST)

    @cached_property
    def manifest(self) -> dict[str, ManifestLine]:
        """By the image's path below the root."""
        return {line.image: line for line in self.lines()}

    @property
    def splits(self) -> list[str]:
        return [split for split in SPLITS if self.annotation_file(split).is_file()]

    def conditions(self, split: str = "test") -> list[str]:
        """List the conditions that a split has images of."""
        if split not in SPLITS:
            raise WeathersynError(unknown("split", split, SPLITS))
        return list(dict.fromkeys(line.condition for line in self.manifest.values() if line.split == split))

    def annotation_file(self, split: str, condition: str | None = None) -> Path:
        return self.root / "annotations" / (f"{split}_{condition}.json" if condition else f"{split}.json")

    def annotations(self, split: str, condition: str | None = None) -> WrittenFile:
        """Decode a COCO file as it was written, with its ids."""
        path = self.annotation_file(split, condition)
        try:
            return msgspec.json.decode(path.read_bytes(), type=WrittenFile)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
            cause = getattr(error, "strerror", error)
            raise WeathersynError(f"{path} does not fit its dataset ({cause}); build it again") from None

    def read(self, split: str | None = None, condition: str | None = None) -> Dataset:
        """Read the samples with all their labels: every one, or a split's, in all conditions or in one."""
        if split is None:
            if condition:
                raise WeathersynError("`condition` needs a `split`")
            return read_dataset(self.root)
        if not self.annotation_file(split, condition).is_file():
            raise WeathersynError(f"{self.root} has no {split} split{f' in {condition}' if condition else ''}")
        return read_dataset(self.annotation_file(split, condition), format="coco")

    @property
    def folders(self) -> list[Path]:
        """Those with its images and labels. Results may lie in its root, but not in these."""
        return [*(self.root / name for name in ("images", "labels", "annotations", "voc")), *self.root.glob("masks*/")]

    @cached_property
    def checksums(self) -> dict[str, str]:
        """Of the files that describe it as a whole, by name. A dataset of weathersyn 0.1.0 has none."""
        path = self.root / CHECKSUMS
        lines = path.read_text("utf-8", "replace").splitlines() if path.is_file() else []
        return {line[66:]: line[:64] for line in lines}

    @property
    def has_voc(self) -> bool:
        """By the checksums where it has them, since a user may have edited the recipe."""
        if self.checksums:
            return any(name.startswith("voc/") for name in self.checksums)
        return bool((self.recipe.get("output") or {}).get("voc"))

    def has_sound_manifest(self) -> bool:
        """Whether there is a manifest, and no checksum says that it has changed."""
        return is_built(self.root) and self.checksums.get(MANIFEST) in (None, path_sha256(self.root / MANIFEST))

    def scenes(self, from_images: bool = False) -> list[SceneRecord]:
        """As the build recorded them or, `from_images` or where it did not, as its manifest and clear images tell."""
        if (self.root / SCENES_FILE).is_file() and not from_images:
            return read_scenes(self.root)
        records: dict[tuple[str, str], SceneRecord] = {}
        clear: dict[tuple[str, str], Sample] = {}
        for line in self.lines():
            key, split = (line.sample_name, line.split), line.split if line.split in SPLITS else None
            stem = stem_in_build(line.image)
            records.setdefault(key, SceneRecord(line.sample_name, stem, split, sha256=line.source_sha256))
            # Weather hides what an image shows, and makes different scenes alike.
            if not line.parameters and key not in clear:
                with suppress(ImageError):
                    width, height, *_ = read_header(path := f"{self.root}/{line.image}")
                    clear[key] = Sample(line.image, path, width, height, [])
        images, fingerprints = survey(Dataset("images", [], list(clear.values()), locations=[self.root / MANIFEST]))
        thumbnails = {sample.name: one.thumbnail for sample, one in zip(images.samples, fingerprints, strict=True)}
        for key, sample in clear.items():
            records[key].thumbnail = thumbnails.get(sample.name, b"")
        return list(records.values())


def find_built(location: Location | Dataset) -> BuiltDataset | None:
    """Open the built dataset at a folder, or at a file in it such as its data.yaml. None for any other place."""
    if isinstance(location, Dataset):
        raise WeathersynError("expected a dataset on disk; `build` writes one from a dataset in memory")
    path = Path(location).expanduser()
    root = path.parent if path.is_file() and is_built(path.parent) else path
    check_readable(root)
    return BuiltDataset(root) if is_built(root) else None


def open_dataset(dataset: Location) -> BuiltDataset:
    """Open what `build` wrote, by its folder, its data.yaml or the build's result."""
    if built := find_built(dataset):
        return built
    if not (path := Path(dataset).expanduser()).exists():
        raise WeathersynError(f"{path}: no such folder")
    raise WeathersynError(
        f"{path} is not a built dataset: it has no {MANIFEST}. "
        "To test on all of a dataset, build it with `overrides=['split={test: 1}']`"
    )
