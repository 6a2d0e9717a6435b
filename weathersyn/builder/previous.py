"""The previous build in a folder: where it placed each source image, and which files are its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct

from weathersyn._utils.output import STATE_FOLDER, own_files
from weathersyn.datasets.built import BuiltDataset
from weathersyn.datasets.manifest import CHECKSUMS, MANIFEST, manifest_lines, stem_in_build
from weathersyn.datasets.model import SPLITS, Problem, Sample, Split
from weathersyn.datasets.paths import unique_stems
from weathersyn.datasets.problems import PROBLEMS_FILE
from weathersyn.errors import WeathersynError
from weathersyn.recipe.schema import Recipe

_DECIDES_SPLITS = {"seed", "split", "default_split", "group_by"}


class Placed(Struct, gc=False):
    split: Split
    sha256: str = ""
    stem: str = ""
    conditions: tuple[str, ...] = ()
    """Empty for an image that was placed and then left out."""
    path: str = ""
    """Below its source's root."""


@dataclass
class PreviousBuild:
    settings: dict[str, Any] = field(default_factory=dict)
    placed: dict[str, Placed] = field(default_factory=dict)
    """By sample name."""
    by_stem: dict[str, Placed] = field(default_factory=dict)
    """In their place, where the manifest is lost."""

    @classmethod
    def read(cls, built: BuiltDataset, manifest: str = MANIFEST) -> Self:
        root, previous = built.root, cls(built.recipe)
        shared: dict[tuple[str, ...], tuple[str, ...]] = {}
        for line in manifest_lines(root / manifest) if (root / manifest).is_file() else ():
            if line.split not in SPLITS:
                raise WeathersynError(f"{root / manifest}: {line.image} is in no split")
            stem = stem_in_build(line.image)
            placed = previous.placed.setdefault(
                line.sample_name, Placed(line.split, line.source_sha256, stem, (), line.source)
            )
            conditions = (*placed.conditions, line.condition)
            placed.conditions = shared.setdefault(conditions, conditions)
        return previous

    @classmethod
    def in_folder(cls, out: Path) -> Self:
        """With the images that it left out. Without a sound manifest, the names of its files still tell the splits."""
        built = BuiltDataset(out)
        try:
            previous = cls.read(built) if built.has_sound_manifest() else cls(built.recipe, {}, _by_file_names(out))
            listed = (
                (out / PROBLEMS_FILE).read_bytes()
                if PROBLEMS_FILE in built.checksums and (out / PROBLEMS_FILE).is_file()
                else b""
            )
            for problem in msgspec.json.Decoder(Problem).decode_lines(listed):
                if problem.split:
                    previous.placed.setdefault(problem.file, Placed(problem.split, problem.sha256 or ""))
        except msgspec.DecodeError as error:
            raise WeathersynError(f"{out / PROBLEMS_FILE}: {error}. Delete it, and build again") from None
        return previous

    def find(self, hashes: Mapping[str, str], samples: list[Sample]) -> dict[str, Placed]:
        """For the images of these names and hashes. Content counts before name, since files get renumbered."""
        if self.by_stem:
            stems = zip(samples, unique_stems(samples), strict=True)
            return {
                sample.name: was
                for sample, stem in stems
                if (was := self.by_stem.get(stem) or self.placed.get(sample.name))
            }
        by_content, found = {placed.sha256: placed for placed in self.placed.values()}, {}
        for name, digest in hashes.items():
            namesake = self.placed.get(name)
            if placed := namesake if namesake and namesake.sha256 == digest else by_content.get(digest, namesake):
                found[name] = placed
        return found

    def splits_like(self, recipe: Recipe) -> bool:
        """Another seed or other shares ask for other splits."""
        now = recipe.model_dump(mode="json", include=_DECIDES_SPLITS)
        return all(self.settings.get(key, value) == value for key, value in now.items())

    def assigns_like(self, recipe: Recipe, split: Split) -> bool:
        now = recipe.split_conditions.model_dump(mode="json")[split]
        return bool((self.settings.get("split_conditions") or {}).get(split, now) == now)


def _by_file_names(out: Path) -> dict[str, Placed]:
    placed: dict[str, Placed] = {}
    for name in sorted(own_files(out)):
        kind, split, condition, *_ = *name.split("/"), "", ""
        if kind == "images" and split in SPLITS:
            placed.setdefault(stem_in_build(name), Placed(split)).conditions += (condition,)
    return placed


def files_of_copy(out: Path) -> list[str]:
    """The files of a build that was copied without its hidden folder. Nothing for any other folder."""
    built = BuiltDataset(out)
    if (out / STATE_FOLDER).exists() or MANIFEST not in built.checksums or not built.has_sound_manifest():
        return []
    with_voc = built.has_voc
    return [
        *built.checksums,
        CHECKSUMS,
        "README.md",
        *(name for line in built.lines() for name in line.files(with_voc)),
    ]
