"""The plan of a build: every image that will be written, with its name, split, condition and seed."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from weathersyn.builder.gathering import Gathered, Origin
from weathersyn.builder.placing import place
from weathersyn.datasets.boxes import scaled
from weathersyn.datasets.duplicates import duplicate_pairs, survey
from weathersyn.datasets.images import fitted_size
from weathersyn.datasets.model import Dataset, Sample
from weathersyn.datasets.naming import unique_stems
from weathersyn.datasets.selection import keep_images
from weathersyn.errors import WeathersynError
from weathersyn.recipe.schema import Recipe
from weathersyn.seeds import derive_seed
from weathersyn.splits import SPLITS, Split


class Scene(Struct, gc=False):
    """One source image, at the size at which it is written, and the conditions that it gets."""

    sample: Sample
    origin: Origin
    sha256: str
    stem: str
    conditions: tuple[str, ...]

    def name(self, condition: str) -> str:
        """Unique across the dataset, since no condition's name has a double underscore."""
        return f"{self.stem}__{condition}"

    def file(self, kind: str, condition: str, suffix: str) -> str:
        return f"{kind}/{self.sample.split}/{condition}/{self.name(condition)}.{suffix}"

    def copy(self, condition: str, suffix: str) -> Sample:
        """The labels of one written image. Its group keeps the copies together if they are ever split again."""
        source = self.sample
        ours = {"condition": condition, "real": self.origin.is_real, "scene": self.stem}
        # BDD100K has a `scene` of its own, such as "highway".
        attributes = {f"source_{key}" if key in ours else key: value for key, value in source.attributes.items()} | ours
        name, group = self.file("images", condition, suffix), source.group or self.stem
        return replace(source, name=name, group=group, attributes=attributes)


@dataclass
class Plan:
    recipe: Recipe
    dataset: Dataset
    scenes: list[Scene]
    notes: list[str]

    def subsets(self) -> Iterator[tuple[Split, str, list[Scene]]]:
        """The scenes of each split and condition that has any."""
        for split in SPLITS:
            in_split = [scene for scene in self.scenes if scene.sample.split == split]
            for condition in self.recipe.conditions:
                if scenes := [scene for scene in in_split if condition in scene.conditions]:
                    yield split, condition, scenes


def plan(recipe: Recipe, gathered: Gathered, workers: int | None, progress: bool) -> Plan:
    dataset, origins = gathered.dataset, gathered.origins
    fingerprints = survey(dataset, workers, progress)
    _refuse_empty(gathered)
    hashes = {sample.name: print_.sha256 for sample, print_ in zip(dataset.samples, fingerprints, strict=True)}
    notes = place(gathered, duplicate_pairs(fingerprints), recipe)

    def drawn(split: Split, purpose: str) -> list[str]:
        names = (s.name for s in dataset.samples if s.split == split and not origins[s.name].is_real)
        return sorted(names, key=lambda name: derive_seed(recipe.seed, purpose, name))

    if limit := recipe.max_test_images:
        surplus = set(drawn("test", "max_test_images")[limit:])
        keep_images(dataset, lambda sample: sample.name not in surplus, f"is beyond max_test_images of {limit}")
    conditions: dict[str, tuple[str, ...]] = {
        name: (str(origin.name),) for name, origin in origins.items() if origin.is_real
    }
    for split in SPLITS:
        conditions.update(_deal_conditions(recipe, split, drawn(split, "shares")))
    keep_images(dataset, lambda sample: bool(conditions[sample.name]), "is in a split without synthetic conditions")
    _refuse_empty(gathered)

    scenes = [
        Scene(
            _resized(sample, recipe.output.max_size),
            origins[sample.name],
            hashes[sample.name],
            stem,
            conditions[sample.name],
        )
        for sample, stem in zip(dataset.samples, unique_stems(dataset.samples), strict=True)
    ]
    return Plan(recipe, dataset, scenes, notes)


def _refuse_empty(gathered: Gathered) -> None:
    """Every source must add something, or a condition would silently be missing."""
    left = {gathered.origins[sample.name].name for sample in gathered.dataset.samples}
    for name in gathered.sources:
        if name not in left:
            losses = (p for p in reversed(gathered.dataset.problems) if p.images and p.file.startswith(name or ""))
            raise WeathersynError(f"no image of {name or 'the source'} is left to build. The last: {next(losses)}")


def _deal_conditions(recipe: Recipe, split: Split, names: list[str]) -> Iterator[tuple[str, tuple[str, ...]]]:
    synthetic = recipe.synthetic_conditions
    chosen = getattr(recipe.split_conditions, split) or tuple(synthetic)
    if isinstance(chosen, tuple):
        every = tuple(condition for condition in synthetic if condition in chosen)
        yield from ((name, every) for name in names)
        return
    ends = [round(len(names) * total / sum(chosen.values())) for total in accumulate(chosen.values())]
    for condition, start, end in zip(chosen, [0, *ends], ends, strict=False):
        yield from ((name, (condition,)) for name in names[start:end])


def _resized(sample: Sample, long_side: int | None) -> Sample:
    width, height = fitted_size(sample.width, sample.height, long_side)
    if (width, height) == (sample.width, sample.height):
        return sample
    boxes = scaled(sample.boxes, width / sample.width, height / sample.height)
    return replace(sample, width=width, height=height, boxes=boxes)
