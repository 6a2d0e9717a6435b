"""Deciding the split of every source image, before any weather."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from copy import copy
from typing import NamedTuple

from msgspec.structs import replace

from weathersyn.builder.sources import OWN_GROUP, Sources
from weathersyn.datasets.duplicates.fingerprints import Fingerprint
from weathersyn.datasets.duplicates.relations import Relations, components, relate
from weathersyn.datasets.duplicates.scene_records import record_of
from weathersyn.datasets.duplicates.sequences import LARGE_PART
from weathersyn.datasets.model import Dataset, Sample, Split, left_out
from weathersyn.datasets.paths import roboflow_family
from weathersyn.datasets.splitting import SplitAssigner
from weathersyn.errors import WeathersynError
from weathersyn.recipe.schema import Recipe

_CARVED_VAL_SHARE = 0.1
_LEAST_VIDEO_FRAMES = 30
_MANY_LOST = 10
_REDRAW = "Draw new splits with `overrides=['split={train: 0.7, val: 0.1, test: 0.2}']`"


def relations_of(sources: Sources, fingerprints: list[Fingerprint], recipe: Recipe) -> Relations:
    """Which of the samples are related. A sequence that is much of the dataset is a video, which may be cut."""
    samples = sources.dataset.samples
    records = list(map(record_of, samples, fingerprints))
    sizes, splits = Counter(record.group for record in records), defaultdict(set)
    for sample in samples:
        splits[sample.group].add(sample.split)
    least, is_drawn = max(LARGE_PART * len(samples), _LEAST_VIDEO_FRAMES), not _keeps_own(sources, recipe)
    rule = recipe.group_by
    for record in records:
        group = record.group or ""
        is_long = group and group != roboflow_family(record.name) and sizes[group] >= least
        if rule and (group.startswith(OWN_GROUP) or not (rule.pattern or rule.attribute)):
            record.may_be_frame = False
        elif is_long and (is_drawn or len(splits[group]) == 1):
            record.group, record.video = None, group
    return relate(records)


def _keeps_own(sources: Sources, recipe: Recipe) -> bool:
    own = {sample.split for sample in sources.dataset.samples if not sources.origins[sample.name].is_placed}
    return recipe.split is None and bool(own - {None, "train"})


class SplitSources(NamedTuple):
    dataset: Dataset
    """Without the samples that would leak, which are among its problems."""
    splits: dict[str, Split | None]
    """Of every sample, by name."""
    notes: list[str]


def split_sources(
    sources: Sources, relations: Relations, recipe: Recipe, previous: Mapping[str, Split]
) -> SplitSources:
    """Give a copy of each sample its split. Wherever that is ours to draw, a sample keeps its `previous` one."""
    samples = list(map(copy, sources.dataset.samples))
    free = [index for index, sample in enumerate(samples) if not sources.origins[sample.name].is_placed]
    is_drawn = bool(free) and not _keeps_own(sources, recipe)
    if is_drawn:
        shares = (recipe.split or recipe.default_split).by_split()
        _draw(samples, free, relations, shares, recipe.seed, previous)
        listing = ", ".join(f"{share:.0%} {split}" for split, share in shares.items() if share)
        notes = [f"The splits were drawn as {listing}, with related images kept together."]
    else:
        notes = _keep_own_splits([samples[index] for index in free]) if free else []
    leaks = relations.leaks([sample.split for sample in samples])
    if train := [index for index in free if samples[index].split == "train"]:
        _refuse_great_loss(samples, train, relations, leaks, is_drawn)
    # Without a val split, training would choose its best epoch on the test images.
    if not is_drawn and all(sample.split != "val" or index in leaks for index, sample in enumerate(samples)):
        kept = {index for index, sample in enumerate(samples) if sample.split == "train" and index not in leaks}
        if _carve_val(samples, kept, kept.intersection(free), relations, recipe.seed, previous):
            notes.append(f"Val is {_CARVED_VAL_SHARE:.0%} of the source's train split.")
            splits = [None if index in leaks else sample.split for index, sample in enumerate(samples)]
            leaks = dict(sorted((leaks | relations.leaks(splits)).items()))
    lost = [left_out(samples[image], "leak", _leak(samples, relations, image, other)) for image, other in leaks.items()]
    name_recordings(samples, relations)
    kept_samples = [sample for index, sample in enumerate(samples) if index not in leaks]
    dataset = replace(sources.dataset, samples=kept_samples, problems=sources.dataset.problems + lost)
    notes += _notes_on_relations(samples, relations, leaks)
    return SplitSources(dataset, {sample.name: sample.split for sample in samples}, notes)


def _leak(samples: list[Sample], relations: Relations, image: int, other: int) -> str:
    how = relations.how(image, other)
    return f"is in {samples[image].split} but {how} {samples[other].name} in {samples[other].split}"


def _draw(
    samples: list[Sample],
    free: list[int],
    relations: Relations,
    shares: dict[Split, float],
    seed: int,
    previous: Mapping[str, Split],
) -> None:
    for index in free:
        samples[index].split = previous.get(samples[index].name)
    SplitAssigner(samples, relations, set(range(len(samples))), set(free)).draw(shares, seed)
    filled, wanted = {samples[index].split for index in free}, sum(share > 0 for share in shares.values())
    is_new = not any(samples[index].name in previous for index in free)
    blocks = [block for block in relations.blocks if not set(block).isdisjoint(free)] if len(filled) < wanted else []
    if is_new and 0 < len(blocks) < wanted <= len(free):
        raise WeathersynError(
            f"the {len(free)} images are only {len(blocks)} set(s) of duplicates or frames of one sequence, which "
            f"cannot fill {wanted} splits without a leak. Use `overrides=['split={{test: 1}}']`, "
            "or define groups with 'group_by'"
        )


def _refuse_great_loss(
    samples: list[Sample], train: list[int], relations: Relations, leaks: dict[int, int], is_drawn: bool
) -> None:
    lost = [index for index in train if index in leaks]
    if len(lost) == len(train) or (not is_drawn and len(lost) > max(len(train) / 2, _MANY_LOST)):
        count = (
            "every training image is"
            if len(lost) == len(train)
            else f"{len(lost):,} of {len(train):,} training images are"
        )
        example = f"{samples[lost[0]].name} {_leak(samples, relations, lost[0], leaks[lost[0]])}"
        advice = "Use `overrides=['split={test: 1}']`, or define groups with 'group_by'" if is_drawn else _REDRAW
        raise WeathersynError(f"{count} related to one in another split: {example}. {advice}")


def _carve_val(
    samples: list[Sample],
    train: set[int],
    own: set[int],
    relations: Relations,
    seed: int,
    previous: Mapping[str, Split],
) -> bool:
    """From the `own` images, which the recipe did not place, if there are any. Returns whether val got an image."""
    tied = {index for block in relations.blocks if train.intersection(block) - own for index in block}
    members = own - tied or train
    for index in members:
        was = previous.get(samples[index].name)
        samples[index].split = was if was != "test" else None
    SplitAssigner(samples, relations, members, members).draw(
        {"train": 1 - _CARVED_VAL_SHARE, "val": _CARVED_VAL_SHARE}, seed
    )
    return any(samples[index].split == "val" for index in members)


def _keep_own_splits(samples: list[Sample]) -> list[str]:
    notes, has_test = ["The source's own splits were kept."], any(sample.split == "test" for sample in samples)
    if not has_test:
        # As with BDD100K and CityPersons, whose test labels are secret: no model has been trained on val.
        notes.append("The source has no labelled test split, so its val split is the test split.")
    if unplaced := sum(sample.split is None for sample in samples):
        notes.append(f"{unplaced} images that were in no split went to train.")
    for sample in samples:
        sample.split = "test" if sample.split == "val" and not has_test else sample.split or "train"
    return notes


def _notes_on_relations(samples: list[Sample], relations: Relations, leaks: dict[int, int]) -> list[str]:
    notes, records = [], relations.records
    if found := [one.frames for one in relations.recordings if not records[one.frames[0]].video]:
        longest = max(found, key=len)
        notes.append(
            f"By their names and content, {sum(map(len, found)):,} images are the frames of {len(found):,} "
            f"recording(s), such as {samples[longest[0]].name} to {samples[longest[-1]].name}."
        )
    cut = [one for one in relations.recordings if len({samples[i].split for i in one.frames if i not in leaks}) > 1]
    if cut:
        gaps = " to ".join(dict.fromkeys(str(pick(one.gap for one in cut)) for pick in (min, max)))
        notes.append(f"{len(cut):,} recording(s) lie in several splits, with a gap of {gaps} frames between those.")
    if copies := [own for own in components(len(samples), relations.copies) if len(own) > 1]:
        first, second, *_ = copies[0]
        notes.append(
            f"{sum(map(len, copies)):,} images are copies or near-copies of {len(copies):,} picture(s), such as "
            f"{samples[first].name} and {samples[second].name}. No picture is in two splits."
        )
    return notes


def name_recordings(samples: list[Sample], relations: Relations) -> None:
    """Make each split's part of a recording a group, so that scoring and later builds treat it as one."""
    for recording in relations.recordings:
        first = relations.records[recording.frames[0]]
        frames = [samples[index] for index in recording.frames]
        is_cut = len({frame.split for frame in frames} - {None}) > 1
        for index, frame in zip(recording.frames, frames, strict=True):
            if first.video or not relations.records[index].group:
                group = first.video or f"recording:{first.name}"
                frame.group = f"{group}:{frame.split}" if is_cut else group
