"""The images that a run learns from, and the record of where they came from."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from weathersyn._utils.parallel import map_in_order
from weathersyn.datasets.boxes import drop_repeats
from weathersyn.datasets.built import BuiltDataset, find_built
from weathersyn.datasets.discovery.reading import read_dataset
from weathersyn.datasets.duplicates.exposure import seen_in
from weathersyn.datasets.duplicates.fingerprints import Fingerprint, fingerprint
from weathersyn.datasets.duplicates.scene_records import record_of
from weathersyn.datasets.images import file_sha256
from weathersyn.datasets.manifest import ManifestLine
from weathersyn.datasets.model import Sample
from weathersyn.datasets.selection import ignore_boxes
from weathersyn.errors import WeathersynError


@dataclass
class TrainingData:
    root: Path
    classes: list[str]
    train: list[Sample]
    val: list[Sample]
    provenance: dict[str, ManifestLine]
    """By sample name."""
    unpacked: list[Any]
    built: BuiltDataset | None
    folders: list[Path]
    """Which must not be written to."""

    def digest(self) -> str:
        """Changes with any image, box or class, and not with the dataset's location."""
        digest = sha256(msgspec.json.encode([self.classes, len(self.train)]))
        for sample in (*self.train, *self.val):
            digest.update(msgspec.json.encode([self.provenance[sample.name].sha256, [b.key for b in sample.boxes]]))
        return digest.hexdigest()

    def sources(self) -> list[dict[str, str]]:
        """Each source image once. Val is among them, since it chooses the best epoch."""
        origins = ((self.provenance[sample.name], str(sample.split)) for sample in (*self.train, *self.val))
        distinct = dict.fromkeys((origin.source, origin.source_sha256, split) for origin, split in origins)
        return [dict(zip(("source", "source_sha256", "split"), row, strict=True)) for row in distinct]

    def seen(self) -> dict[str, set[str]]:
        """What a model that learns from it has seen."""
        records, samples = self.built.scenes() if self.built else [], [*self.train, *self.val]
        hashes = {record.sha256 for record in records}
        others = [sample for sample in samples if self.provenance[sample.name].source_sha256 not in hashes]
        for sample, own in zip(others, map_in_order(fingerprint, others), strict=True):
            records += [record_of(sample, own)] if isinstance(own, Fingerprint) else []
        trained, validated = ([self.provenance[sample.name] for sample in split] for split in (self.train, self.val))
        return seen_in(trained, validated, records)

    def is_weathered(self, sample: Sample) -> bool:
        return bool(self.provenance[sample.name].parameters)


def load_training_data(root: Path) -> TrainingData:
    """A built dataset, or any other that has train and val splits."""
    built = find_built(root)
    root, dataset = (built.root, built.read()) if built else (root, read_dataset(root))
    if dataset.samples[0].path is None:
        raise WeathersynError(f"{root}: its images were not found")
    faults = [problem for problem in dataset.problems if problem.images and problem.kind != "unlabelled image"]
    if faults:
        remedy = "Build it again" if built else "`weathersyn build` or `convert` makes a clean copy"
        raise WeathersynError(f"{root}: {len(faults)} image(s) cannot be used, such as {faults[0]}. {remedy}")
    if not built:
        ignore_boxes(dataset, {"difficult": [True]})
        drop_repeats(dataset)
    train, val = ([sample for sample in dataset.samples if sample.split == split] for split in ("train", "val"))
    if not (train and val):
        raise WeathersynError(
            f"{root} has no {'val' if train else 'train'} split. Training needs train, and val to choose the best "
            "epoch without looking at test; `weathersyn build` makes both"
        )
    if all(box.ignore for sample in train for box in sample.boxes):
        raise WeathersynError(f"{root}: the train split has no boxes")
    provenance = dict(built.manifest) if built else {}
    unlisted = [sample for sample in (*train, *val) if sample.name not in provenance]
    provenance.update((line.image, line) for line in map_in_order(_own_provenance, unlisted))
    folders = built.folders if built else dataset.image_folders
    return TrainingData(root, dataset.classes, train, val, provenance, dataset.unpacked, built, folders)


def _own_provenance(sample: Sample) -> ManifestLine:
    digest = file_sha256(sample)
    return ManifestLine(
        image=sample.name,
        source=sample.name,
        source_orientation=sample.orientation,
        split=str(sample.split),
        condition="clear",
        real=False,
        parameters=[],
        sha256=digest,
        source_sha256=digest,
    )
