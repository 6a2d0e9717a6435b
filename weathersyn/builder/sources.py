"""Reading a recipe's sources into one dataset, with one set of classes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from weathersyn._utils.seeds import derive_seed
from weathersyn.datasets.boxes import drop_repeats
from weathersyn.datasets.discovery.reading import Location, read_dataset
from weathersyn.datasets.grouping import BAD_WEATHER, FAIR_WEATHER, WEATHER_ATTRIBUTES
from weathersyn.datasets.manifest import joined_name
from weathersyn.datasets.model import Dataset, Sample, relicensed
from weathersyn.datasets.paths import fold
from weathersyn.datasets.selection import accepting, ignore_boxes, keep_images, keep_images_where, map_classes
from weathersyn.errors import WeathersynError, unknown
from weathersyn.recipe.schema import ExtraSource, GroupBy, Recipe, Source

OWN_GROUP = "group:"
"""Starts the name of a group that the recipe's `group_by` made."""


class Origin(NamedTuple):
    """Which source a sample came from."""

    name: str | None
    """The key in the recipe's `sources` or `conditions`. None for the source on the command line."""
    is_real: bool
    is_placed: bool
    """Whether the recipe fixes its split."""
    path: str = ""
    """The sample's, below the source's root."""


@dataclass(frozen=True)
class Sources:
    dataset: Dataset
    origins: dict[str, Origin]
    """By sample name."""
    sources: list[str | None]

    def with_dataset(self, dataset: Dataset) -> "Sources":
        return Sources(dataset, self.origins, self.sources)


class InMemory(Source):
    """A dataset that is given as an object."""

    dataset: Any


def main_source(
    recipe: Recipe, given: Location | Dataset | None, format: str | None, images: Location | None
) -> Source | None:
    """The source that is named on the command line or in the call."""
    if given is None:
        return None
    if isinstance(given, Dataset):
        return InMemory.model_construct(dataset=given, format=format, images=images, where=recipe.filter.where)
    folder = None if images is None else Path(images)
    return Source.model_construct(
        path=Path(given).expanduser(), format=format, images=folder, where=recipe.filter.where
    )


def read_sources(recipe: Recipe, main: Source | None, check_classes: bool = True) -> Sources:
    parts = dict(_read_all(recipe, main))
    _refuse_unlabelled(recipe, parts)
    _without_real_weather(recipe, parts)
    source_classes = [name for part in parts.values() for name in part.classes]
    classes = recipe.classes or _own_classes(parts)
    for name in recipe.filter.with_class:
        if fold(name) not in map(fold, classes):
            raise WeathersynError(f"filter.with_class: {unknown('class', name, classes)}")
    wanted = {name for name in classes if fold(name) in map(fold, recipe.filter.with_class)}
    formats = "+".join(part.format for part in parts.values())
    joined = Sources(Dataset(formats, list(classes), []), {}, [origin.name for origin in parts])
    joined.dataset.locations += recipe.depth.folders if recipe.depth_conditions else []
    joined.dataset.watched += joined.dataset.locations
    for origin, part in parts.items():
        had, counted = list(part.classes), _counted_by_voc(part)
        is_matched = map_classes(part, classes, recipe.ignore) or _is_background(recipe, origin)
        if not is_matched and (recipe.classes or (origin.is_real and had)):
            raise WeathersynError(
                f"{part.locations[0]}: no box is of the classes {', '.join(classes)}. The source has "
                f"{', '.join(had) or 'no classes'}; map them under 'classes', as in "
                "`overrides=['classes={new: [old]}']`"
            )
        ignore_boxes(part, recipe.ignore_where)
        if _counted_by_voc(part) != counted:  # a score on other labels is not VOC's
            for sample in part.samples:
                sample.benchmark = None if _is_from_voc(sample) else sample.benchmark
        drop_repeats(part)
        if wanted:
            reason = f"holds no {' or '.join(sorted(wanted))}"
            keep_images(part, lambda s: any(box.label in wanted and not box.ignore for box in s.boxes), reason)
        if recipe.group_by:
            _regroup(part.samples, recipe.group_by, must_apply=origin.name is None)
        _join(joined, part, origin)
    if check_classes:
        _check_class_names(recipe, source_classes)
    if limit := recipe.filter.max_images:
        names = [name for name, origin in joined.origins.items() if not origin.is_real]
        surplus = set(sorted(names, key=lambda name: derive_seed(recipe.seed, "max_images", name))[limit:])
        keep_images(joined.dataset, lambda sample: sample.name not in surplus, f"is beyond max_images of {limit}")
    return joined


def _is_from_voc(sample: Sample) -> bool:
    return sample.benchmark is not None and sample.benchmark.name == "voc"


def _counted_by_voc(part: Dataset) -> list[int]:
    """The number of boxes that count in each class, whatever its name."""
    boxes = (box for sample in part.samples if _is_from_voc(sample) for box in sample.boxes)
    counted = Counter(box.label for box in boxes if not (box.ignore or (box.attributes or {}).get("difficult")))
    return sorted(counted.values())


def _read_all(recipe: Recipe, main: Source | None) -> Iterator[tuple[Origin, Dataset]]:
    sources: dict[str | None, Source] = {None: main} if main else {}
    sources.update(recipe.sources.items())
    tested = recipe.split_conditions.test or recipe.conditions
    real = {name: source for name, source in recipe.real_conditions.items() if name in tested}
    borrowing = [name for name, source in real.items() if source.path is None]
    if (borrowing and not main) or (recipe.synthetic_conditions and not sources):
        raise WeathersynError("no source: give a dataset with `source`")
    if not recipe.synthetic_conditions:
        if recipe.sources or (main and not borrowing):
            raise WeathersynError("no condition would use the source, since all have their own; add 'clear: []'")
        sources.clear()
    for key, own in real.items():
        selection = {"where": own.where, "frame_step": own.frame_step}
        sources[key] = main.model_copy(update=selection) if main and not own.path else own
    for name, source in sources.items():
        given = source.dataset if isinstance(source, InMemory) else str(source.path)
        step = source.frame_step or recipe.frame_step
        dataset = read_dataset(given, format=source.format, images=source.images, frame_step=step)
        if lacking := [sample.name for sample in dataset.samples if sample.path is None]:
            causes = (problem.message for problem in dataset.problems if problem.kind == "no images")
            cause = next(causes, f"{lacking[0]} has no path").replace("--images", "`images`")
            raise WeathersynError(f"{source.path or '`source`'}: the labels' images were not found: {cause}")
        if isinstance(source, InMemory) and len({sample.name for sample in dataset.samples}) < len(dataset.samples):
            raise WeathersynError("`source`: each sample needs a name of its own")
        dataset.locations = dataset.locations or sorted({Path(str(sample.path)).parent for sample in dataset.samples})
        try:
            keep_images_where(dataset, source.where)
        except WeathersynError as error:
            raise WeathersynError(f"{source.path}: where: {error}") from None
        is_real = name in recipe.real_conditions
        split = "test" if is_real else source.split if isinstance(source, ExtraSource) else None
        for sample in dataset.samples:
            sample.split = split or sample.split
        yield Origin(name, is_real, split is not None), dataset


def _is_background(recipe: Recipe, origin: Origin) -> bool:
    return origin.name in recipe.sources and recipe.sources[origin.name].background


def _refuse_unlabelled(recipe: Recipe, parts: dict[Origin, Dataset]) -> None:
    """The objects in images without labels would be learned as background, and scored as false positives."""
    labelled = [part for part in parts.values() if any(sample.boxes or sample.masks for sample in part.samples)]
    for origin, part in parts.items():
        if not labelled or any(part is other for other in labelled) or _is_background(recipe, origin):
            continue
        # An empty label file for every image says that they hold nothing.
        if len(part.label_paths) < max(len(part.samples), 2) or any(p.kind == "no label file" for p in part.problems):
            classes = ", ".join(recipe.classes or labelled[0].classes) or "in the masks"
            raise WeathersynError(
                f"{part.locations[0]} has no labels, so no box is of the classes "
                f"{classes}, and its objects would count as background. "
                "Label it or, if it holds none, list it under 'sources' with 'background: true'"
            )


def _without_real_weather(recipe: Recipe, parts: dict[Origin, Dataset]) -> None:
    """A source that gives a real condition is not clear throughout. Its frames of bad weather get no synthetic one."""
    for origin, part in parts.items():
        if origin.is_real:
            continue
        chosen = recipe.sources[origin.name].where if origin.name else recipe.filter.where
        for name, real in ((other.name, parts[other]) for other in parts if other.is_real):
            where = {key: own for key, own in recipe.real_conditions[str(name)].where.items() if key != "split"}
            files = {sample.path for sample in real.samples}
            if part.locations[0].resolve() != real.locations[0].resolve() and files.isdisjoint(part.files()):
                continue
            tests = [accepting({key: BAD_WEATHER}) for key in {*WEATHER_ATTRIBUTES, *where} - chosen.keys()]
            if not {fold(str(value)) for values in where.values() for value in values} <= FAIR_WEATHER:
                tests.append(accepting(where))
            elif where:
                files.clear()
            weathered = {s.name for s in part.samples if s.path in files or any(test(s.attributes) for test in tests)}
            keep_images(part, lambda s, names=weathered: s.name not in names, "shows real weather, and so is not clear")  # type: ignore[misc]


def _check_class_names(recipe: Recipe, source_classes: list[str]) -> None:
    """A misspelt name would silently drop the boxes that it was meant for."""
    present = set(map(fold, source_classes))
    for key, classes in ("classes", recipe.classes or {}), ("ignore", recipe.ignore):
        for new, names in classes.items():
            renamed = [name for name in names if fold(name) != fold(new)]
            for name in [new] if key == "classes" and not renamed else renamed:
                if fold(name) in present or fold(name) in map(fold, recipe.optional_classes):
                    continue
                # `pedestrian: [person]` has nothing to rename in a source that says `pedestrian` already.
                if not (fold(new) in present and {fold(new), fold(name)} == {"pedestrian", "person"}):
                    raise WeathersynError(
                        f"{key}: {unknown('source class', name, source_classes)}. "
                        "If the source may lack it, add it to 'optional_classes'"
                    )


def _own_classes(parts: dict[Origin, Dataset]) -> dict[str, tuple[str, ...]]:
    """Without a class map, the classes of the sources that are trained on. Real weather is matched to them."""
    trained_on = [part for origin, part in parts.items() if not origin.is_real] or list(parts.values())
    spellings: dict[str, str] = {}
    for part in trained_on:
        for name in part.classes:
            spellings.setdefault(fold(name), name)
    return dict.fromkeys(spellings.values(), ())


def _regroup(samples: list[Sample], rule: GroupBy, must_apply: bool) -> None:
    has_rule, applied = bool(rule.pattern or rule.attribute), False
    for sample in samples:
        match = rule.pattern.search(sample.name) if rule.pattern else None
        value = match[1 if match.re.groups else 0] if match else sample.attributes.get(rule.attribute or "")
        if value is not None:
            sample.group, applied = f"{OWN_GROUP}{value}", True
        elif not has_rule:  # under a rule that misses it, as in another source, a frame stays with its sequence
            sample.group = None
    if samples and has_rule and must_apply and not applied:
        has = ", ".join(samples[0].attributes) or "none"
        raise WeathersynError(f"group_by: applies to no image. The first is {samples[0].name}, with attributes: {has}")


def _join(joined: Sources, part: Dataset, origin: Origin) -> None:
    metadata = joined.dataset.metadata
    new_ids = metadata.add_credits(part.metadata.info, part.metadata.licenses)
    for name, skeleton in part.metadata.skeletons.items():
        if metadata.skeletons.setdefault(name, skeleton).names != skeleton.names:
            known = metadata.skeletons[name].names
            if len(known) != len(skeleton.names) or sorted(known) == sorted(skeleton.names):
                raise WeathersynError(f"{part.locations[0]}: the keypoints of '{name}' differ from another source's")
    metadata.supercategories = part.metadata.supercategories | metadata.supercategories
    metadata.label_mapping = metadata.label_mapping or part.metadata.label_mapping
    for sample in part.samples:
        name = joined_name(origin.name, sample.name)
        joined.origins[name] = origin._replace(path=sample.name)
        sample.name, sample.credits = name, relicensed(sample.credits, new_ids)
    for problem in part.problems:
        problem.file = joined_name(origin.name, problem.file)
    joined.dataset.samples += part.samples
    joined.dataset.problems += part.problems
    joined.dataset.locations += part.locations
    joined.dataset.watched += part.watched
    joined.dataset.label_paths += part.label_paths
    joined.dataset.unpacked += part.unpacked
