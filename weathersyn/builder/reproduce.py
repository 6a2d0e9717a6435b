"""Making a dataset again from its manifest and its source, and comparing the two."""

from copy import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from weathersyn._utils.parallel import Workers
from weathersyn._utils.yamlfile import read_yaml
from weathersyn.builder.metadata import IMAGE_COUNT, built_with
from weathersyn.builder.plan import BuildPlan, plan_of, scene_of
from weathersyn.builder.previous import PreviousBuild
from weathersyn.builder.sources import Sources
from weathersyn.builder.splits import name_recordings, relations_of
from weathersyn.datasets.built import BuiltDataset
from weathersyn.datasets.duplicates.fingerprints import survey
from weathersyn.datasets.manifest import MANIFEST, RECIPE_FILE, manifest_lines
from weathersyn.datasets.model import left_out
from weathersyn.datasets.paths import is_safe_stem
from weathersyn.errors import WeathersynError
from weathersyn.recipe.schema import Recipe

_CLOSE = 1
"""In grey levels, on average."""


def find_manifest(given: Path) -> Path:
    manifest = given / MANIFEST if given.is_dir() else given
    if not manifest.is_file():
        raise WeathersynError(f"{manifest}: no such file. `from_manifest` takes a manifest.jsonl, or its folder")
    return manifest


def recipe_beside(manifest: Path) -> Path:
    """It comes from someone else, so it does not get to run code unasked."""
    path = manifest.with_name(RECIPE_FILE)
    if not path.is_file():
        raise WeathersynError(f"{path}: no such file. Put the build's recipe there, or name it as RECIPE")
    if isinstance(settings := read_yaml(path), dict) and (settings.get("effect_files") or "extends" in settings):
        raise WeathersynError(f"{path} may run Python files. If you trust them, name it as RECIPE too")
    return path


def plan_from(manifest: Path, recipe: Recipe, sources: Sources, workers: Workers, progress: bool) -> BuildPlan:
    """Exactly the manifest's images, under its names and in its splits. Nothing is drawn."""
    wanted = PreviousBuild.read(BuiltDataset(manifest.parent), manifest.name).placed
    lines = str(sum(len(was.conditions) for was in wanted.values()))
    if recipe.built_with.get(IMAGE_COUNT, lines) != lines:
        raise WeathersynError(
            f"{manifest} has {lines} images, but its recipe was built with {recipe.built_with[IMAGE_COUNT]}"
        )
    dataset, fingerprints = survey(sources.dataset, workers, progress)
    dataset.samples = list(map(copy, dataset.samples))
    relations, hashes = (
        relations_of(sources.with_dataset(dataset), fingerprints, recipe),
        [one.sha256 for one in fingerprints],
    )
    by_content = dict(zip(hashes, dataset.samples, strict=True))
    by_name = {(sample.name, digest): sample for sample, digest in zip(dataset.samples, hashes, strict=True)}
    found = {name: by_name.get((name, was.sha256)) or by_content.get(was.sha256) for name, was in wanted.items()}
    if not wanted or (missing := [name for name, sample in found.items() if sample is None]):
        what = f"{len(missing):,} of its {len(wanted):,} source images, such as {missing[0]}" if wanted else "images"
        raise WeathersynError(f"{manifest}: the source lacks, or has other bytes for, {what}")
    scenes, used = [], {sample.name: name for name, sample in found.items() if sample}
    for source in dataset.samples:
        source.split = wanted[used[source.name]].split if source.name in used else None
    name_recordings(dataset.samples, relations)
    for name, was in wanted.items():
        if not is_safe_stem(was.stem) or not {*was.conditions} <= recipe.conditions.keys():
            raise WeathersynError(f"{manifest}: its lines for {name} do not fit the recipe")
        if sample := found[name]:
            renamed = replace(sample, name=name, split=was.split)
            origin = sources.origins[sample.name]._replace(path=was.path)
            scenes.append(scene_of(renamed, recipe, origin, was.sha256, was.stem, was.conditions))
    dataset.problems += [
        left_out(s, "not selected", "is not in the manifest") for s in dataset.samples if s.name not in used
    ]
    notes = ["The images and their splits are those of an earlier build's manifest."]
    names = [used.get(sample.name, "") for sample in dataset.samples]
    related = sorted(index for block in relations.blocks if any(names[i] for i in block) for index in block)
    return plan_of(recipe, dataset, scenes, notes, [(names[index], relations.records[index]) for index in related])


@dataclass(frozen=True)
class Comparison:
    images: int
    other_images: list[str]
    other_labels: list[str]
    """The images whose file, or whose labels, differ from the manifest's."""
    mean_difference: float | None
    largest_difference: int | None
    """In grey levels before encoding, at the few pixels that the manifest records. None if it records none."""
    other_versions: dict[str, tuple[str, str]]
    """Then and now."""

    @property
    def is_same(self) -> bool:
        return not (self.other_images or self.other_labels)

    @property
    def is_explained(self) -> bool:
        """Other versions may move pixels a little, and with them a training box across `min_contrast`."""
        moved = {name for name in self.other_images if name.startswith("images/train/")}
        return self.is_same or (
            bool(self.other_versions) and (self.mean_difference or 0) <= _CLOSE and moved.issuperset(self.other_labels)
        )

    def __str__(self) -> str:
        if self.is_same:
            return f"All {self.images:,} images and their labels are the same as in the manifest, byte for byte."
        differing = (("images", self.other_images), ("label files", self.other_labels))
        said = [
            f"{len(names):,} of {self.images:,} {what} differ, such as {names[0]}."
            for what, names in differing
            if names
        ]
        if self.other_images and self.mean_difference is not None:
            mean, largest = self.mean_difference, self.largest_difference
            said.append(f"Sampled pixels differ by {mean:.2f} grey levels on average, and {largest} at most.")
        versions = ", ".join(f"{name} {now}, not {then}" for name, (then, now) in self.other_versions.items())
        return " ".join([*said, f"This build has {versions}." if versions else "The library versions are the same."])


def compare(manifest: Path, recipe: Recipe, out: Path) -> Comparison:
    made = {line.image: (line.sha256, line.labels_sha256, line.spots) for line in BuiltDataset(out).lines()}
    other_images, other_labels, then, now = [], [], bytearray(), bytearray()
    for line in manifest_lines(manifest):
        image, labels, spots = made.get(line.image, ("", "", ""))
        if line.sha256 != image:
            other_images.append(line.image)
        if line.labels_sha256 not in ("", labels):
            other_labels.append(line.image)
        if len(line.spots) == len(spots):
            then += bytes.fromhex(line.spots)
            now += bytes.fromhex(spots)
    gaps = np.abs(np.frombuffer(then, np.uint8).astype(np.int16) - np.frombuffer(now, np.uint8))
    versions = {name: (recipe.built_with.get(name, number), number) for name, number in built_with(recipe).items()}
    other_versions = {name: pair for name, pair in versions.items() if pair[0] != pair[1] and name != "weathersyn"}
    mean, largest = (float(gaps.mean()), int(gaps.max())) if len(gaps) else (None, None)
    return Comparison(len(made), other_images, other_labels, mean, largest, other_versions)
