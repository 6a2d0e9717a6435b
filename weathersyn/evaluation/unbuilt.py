"""Any readable dataset as a split to score, with no build and no copy."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import asdict, replace

from weathersyn.builder.splits import name_recordings
from weathersyn.datasets.boxes import drop_repeats
from weathersyn.datasets.discovery.reading import Location
from weathersyn.datasets.duplicates.fingerprints import Fingerprint, survey
from weathersyn.datasets.duplicates.relations import relate
from weathersyn.datasets.duplicates.scene_records import SceneRecord, record_of
from weathersyn.datasets.formats.coco import CocoWriter, ImageAttributes, ImageRecord, SourceImage
from weathersyn.datasets.grouping import UNTAGGED, Grouping, group_images
from weathersyn.datasets.manifest import MARK_LENGTH
from weathersyn.datasets.model import MODEL_LABELLED, SPLITS, Dataset, Problem, Sample
from weathersyn.datasets.paths import fold, stem_of, unique_stems
from weathersyn.datasets.selection import ignore_boxes
from weathersyn.errors import WeathersynError, listing, unknown
from weathersyn.scoring.ground_truth import ConditionImages, LabelledSplit, truth_of

EVERY_SPLIT = "all"
_NO_SPLIT = "none"
Names = str | Sequence[str]
"""One name, several with commas between them, or a list."""


@dataclass
class UnbuiltSplit(LabelledSplit):
    """Images of a dataset as it is. Every condition is a real one, with scenes of its own."""

    dataset: Dataset
    samples: list[Sample]
    """One for each of the `pictures`."""
    grouping: Grouping
    val: LabelledSplit | None = None
    progress: bool = False

    @property
    def clear(self) -> str | None:
        return self.grouping.baseline

    @property
    def real_weather(self) -> list[str]:
        return self.grouping.bad_weather

    def validation(self) -> LabelledSplit | None:
        return self.val

    def as_dataset(self) -> Dataset:
        """The scored images as a test split, with their conditions among their attributes, as in a build."""
        samples = [
            replace(sample, split="test", attributes=asdict(picture.attributes))
            for sample, picture in zip(self.samples, self.pictures, strict=True)
        ]
        return replace(self.dataset, samples=samples)

    def scenes(self) -> list[SceneRecord]:
        """Of the other splits too: a model that has seen them has seen their videos, which may run on into this one."""
        readable, fingerprints = survey(self.dataset, progress=self.progress)
        scored = {sample.name for sample in self.samples}
        return [
            replace(record_of(sample, fingerprint), split="test" if sample.name in scored else None)
            for sample, fingerprint in zip(readable.samples, fingerprints, strict=True)
        ]


def as_names(given: Names | None) -> list[str]:
    texts = [given] if isinstance(given, str) else given or ()
    return list(dict.fromkeys(name.strip() for text in texts for name in text.split(",") if name.strip()))


def root_of(given: Location | Dataset, dataset: Dataset) -> Path:
    """What names the dataset in results and messages."""
    if isinstance(given, Dataset):
        return dataset.locations[0] if dataset.locations else Path("dataset")
    return Path(given).expanduser()


def open_unbuilt(
    root: Path, dataset: Dataset, by: Names, split: Names | None, baseline: str | None, progress: bool
) -> UnbuiltSplit:
    """Choose the images to score, and sort them into conditions. The labels count as they do in a build."""
    if not any(sample.boxes for sample in dataset.samples):
        advice = next((problem.message for problem in dataset.problems if problem.kind == "labels not read"), None)
        raise WeathersynError(
            f"{root} has no boxes to score against: {advice or '`weathersyn predict` runs a model on bare photos'}"
        )
    ignore_boxes(dataset, {"difficult": [True]})
    drop_repeats(dataset)
    by, splits = as_names(by), choose_splits(root, list(_count_splits(dataset)), split)
    # The threshold is never chosen on images that are scored.
    with_val = [*splits, "val"] if "test" in splits else splits
    usable, fingerprints = usable_images(root, dataset, with_val, progress)
    scored = [sample for sample in usable.samples if sample.split in splits]
    if not scored:
        raise WeathersynError(f"{root}: none of the images to score can be read. The last: {usable.problems[-1]}")
    ids, grouping = image_ids(dataset), group_images(scored, by, baseline)
    records = [record_of(sample, fingerprints.get(sample.name)) for sample in usable.samples]
    name_recordings(usable.samples, relate(records))
    test = _as_split(root, dataset, scored, grouping, ids, fingerprints)
    if val := [sample for sample in usable.samples if sample.split not in splits]:
        test.val = _as_split(root, dataset, val, group_images(val, ()), ids, fingerprints)
    taken = {sample.name for sample in usable.samples}
    test.unscored = [_picture(one, ids, "", "") for one in dataset.samples if one.name not in taken]
    test.progress = progress
    test.facts = {"dataset": _image_root(scored[0]) or str(root), "source": str(root)}
    test.facts |= {"by": by, "splits": splits, "bad_weather": grouping.bad_weather}
    test.notes = [
        *notes_on_splits(dataset, splits, "scored"),
        *notes_on_losses(usable.problems),
        *_notes_on_conditions(by, grouping),
        *_notes_on_origin(dataset, scored),
    ]
    return test


def _image_root(sample: Sample) -> str | None:
    """The folder that the images' names start from, in which a report looks for them."""
    path, ending = sample.path or "", f"/{sample.name}"
    return path.removesuffix(ending) if path.endswith(ending) else None


def _count_splits(dataset: Dataset) -> Counter[str | None]:
    return Counter(sample.split for sample in dataset.samples)


def choose_splits(root: Path, present: Sequence[str | None], split: Names | None) -> list[str | None]:
    """Those that are asked for, or else test, val or the images in no split, which is None. Never train unasked."""
    asked, choices = as_names(split), (*SPLITS, _NO_SPLIT, EVERY_SPLIT)
    by_name: dict[str, str | None] = {one or _NO_SPLIT: one for one in (*SPLITS, None) if one in present}
    for name in asked:
        if name not in choices:
            raise WeathersynError(f"`split`: {unknown('split', name, choices)}")
        if name not in (*by_name, EVERY_SPLIT):
            what = "images outside its splits" if name == _NO_SPLIT else f"{name} split"
            raise WeathersynError(f"`split`: {root} has no {what}. It has {', '.join(by_name)}")
    if asked:
        return [one for name, one in by_name.items() if name in asked or EVERY_SPLIT in asked]
    for default in ("test", "val", None):
        if default in present:
            return [default]
    raise WeathersynError(
        f"{root} has only a train split, on which a model may have been trained. `split='train'` takes it all the same"
    )


def usable_images(
    root: Path, dataset: Dataset, splits: Sequence[str | None], progress: bool
) -> tuple[Dataset, dict[str, Fingerprint]]:
    """The images of these splits that can be decoded, and their fingerprints by name. Labels that came without images
    are kept, since a results file can be scored on them."""
    if len({sample.name for sample in dataset.samples}) < len(dataset.samples):
        [(name, _)] = Counter(sample.name for sample in dataset.samples).most_common(1)
        raise WeathersynError(f"{root}: several images are called {name}, and each needs a name of its own")
    chosen = replace(dataset, samples=[sample for sample in dataset.samples if sample.split in splits])
    if all(sample.path for sample in chosen.samples):
        readable, fingerprints = survey(chosen, progress=progress)
        return readable, {sample.name: one for sample, one in zip(readable.samples, fingerprints, strict=True)}
    if unsized := next((sample.name for sample in chosen.samples if not sample.width), None):
        raise WeathersynError(f"{root}: the labels do not tell the size of {unsized}; give the images with `images`")
    return chosen, {}


def require_images(root: Path, dataset: Dataset) -> None:
    if lacking := next((sample.name for sample in dataset.samples if not sample.path), None):
        raise WeathersynError(
            f"{root}: a model needs the images, and {lacking} was not found. Give their folder with `images`"
        )


def image_ids(dataset: Dataset) -> dict[str, int | str]:
    """By name: a COCO file's own ids, else the numbers that the files are named by, else a count from 1."""
    samples = dataset.samples
    if all(sample.coco_id is not None for sample in samples):
        return {sample.name: sample.coco_id for sample in samples if sample.coco_id is not None}
    stems = [stem_of(sample.name) for sample in samples]
    if all(stem.isdecimal() and len(stem) < 19 for stem in stems):  # as Ultralytics' `save_json` numbers them
        return {sample.name: int(stem) for sample, stem in zip(samples, stems, strict=True)}
    return {name: id for id, name in enumerate(sorted(sample.name for sample in samples), 1)}


def category_ids(dataset: Dataset, samples: list[Sample]) -> list[int]:
    """For each class: the id in the COCO files of these images, else a count from 1.

    Where those files disagree, a class gets an id that none of them uses, so that no results file is misread.
    """
    ids: dict[str, set[int]] = defaultdict(set)
    for file in {sample.label_file for sample in samples}:
        for id, name in dataset.metadata.coco_categories.get(file, {}).items():
            ids[fold(" ".join(name.split()))].add(id)
    uses = Counter(id for own in ids.values() for id in own)
    chosen, spare = [], max(uses, default=0)
    for name in dataset.classes:
        own = list(ids[fold(name)])
        if len(own) == 1 and uses[own[0]] == 1:
            chosen.append(own[0])
        else:
            spare += 1
            chosen.append(spare)
    return chosen


def _picture(sample: Sample, ids: dict[str, int | str], condition: str, scene: str) -> ImageRecord:
    return SourceImage(
        id=ids[sample.name],
        file_name=sample.name,
        width=sample.width,
        height=sample.height,
        attributes=ImageAttributes(condition, True, scene),
        group=sample.group or scene,
        benchmark_labels=sample.benchmark,
        path=sample.path or "",
        orientation=sample.orientation,
    )


def _as_split(
    root: Path,
    dataset: Dataset,
    samples: list[Sample],
    grouping: Grouping,
    ids: dict[str, int | str],
    fingerprints: dict[str, Fingerprint],
) -> UnbuiltSplit:
    condition_of = {row: name for name, rows in grouping.members.items() for row in rows}
    stems = unique_stems(samples)
    # Through the writer of a build's labels, so that boxes, areas and ignore regions are those of a build.
    writer = CocoWriter(dataset.classes)
    annotations = [one for row, sample in enumerate(samples) for one in writer.annotations(sample.boxes, row)]
    rows, labels = {row: row for row in range(len(samples))}, {i + 1: i for i in range(len(dataset.classes))}
    hashes = {sample.name: fingerprints[sample.name].sha256 for sample in samples if sample.name in fingerprints}
    return UnbuiltSplit(
        root=root,
        classes=dataset.classes,
        category_ids=category_ids(dataset, samples),
        pictures=[_picture(sample, ids, condition_of[row], stems[row]) for row, sample in enumerate(samples)],
        truth=truth_of(annotations, rows, labels, set()),
        conditions={name: ConditionImages(True, np.array(own), set()) for name, own in grouping.members.items()},
        sources={digest[:MARK_LENGTH]: name for name, digest in hashes.items()},
        hashes=hashes,
        dataset=dataset,
        samples=samples,
        grouping=grouping,
    )


def notes_on_splits(dataset: Dataset, splits: Sequence[str | None], done: str) -> list[str]:
    """`done` is what became of the images of these splits."""
    counts = _count_splits(dataset)

    def counted(chosen: bool) -> str:
        parts = (f"{count:,} in {one or 'no split'}" for one, count in counts.items() if (one in splits) == chosen)
        return " and ".join(parts)

    if others := counted(False):
        return [f"Of the images, {counted(True)} were {done}, and not the {others}."]
    return []


def notes_on_losses(problems: list[Problem]) -> list[str]:
    if lost := [problem for problem in problems if problem.images and problem.kind != "not selected"]:
        return [f"{sum(problem.images for problem in lost):,} of the images cannot be used, such as {lost[0]}."]
    return []


def _notes_on_conditions(by: list[str], grouping: Grouping) -> list[str]:
    members, notes = grouping.members, []
    if untagged := sum(len(rows) for name, rows in members.items() if UNTAGGED in name.split("+")):
        notes.append(f"{untagged:,} images have no {' or no '.join(by)}, and are listed as {UNTAGGED}.")
    if grouping.baseline and len(members) > 1:
        notes.append(
            f"{grouping.baseline} is the baseline. The other conditions show other scenes, so a gap from it is "
            "unpaired, and is not the weather's doing alone."
        )
    if grouping.bad_weather and (apart := [name for name in members if name not in grouping.bad_weather]):
        notes.append(f"The real mean is over {listing(grouping.bad_weather)}, and leaves out {listing(apart)}.")
    return notes


def _notes_on_origin(dataset: Dataset, scored: list[Sample]) -> list[str]:
    notes = []
    if mark := dataset.metadata.info.get(MODEL_LABELLED):
        notes.append(f"{mark} The scores measure agreement with that model.")
    if any(sample.attributes.get("real") is False for sample in scored):
        notes.append(
            "Some of these images come from a build, and their synthetic weather is marked as real here. Score the "
            "built dataset's own folder to keep the two apart."
        )
    return notes
