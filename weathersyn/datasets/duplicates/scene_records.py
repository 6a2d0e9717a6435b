"""What is kept of a source image so that its scene can be recognised later, in a dataset and in a checkpoint."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from weathersyn.datasets.duplicates.fingerprints import SIDE, Fingerprint
from weathersyn.datasets.model import Sample, Split
from weathersyn.datasets.paths import roboflow_family
from weathersyn.errors import WeathersynError

SCENES_FILE = "scenes.jsonl"


class SceneRecord(Struct, omit_defaults=True, gc=False):
    name: str
    """The image's path in its source, before any conversion."""
    stem: str = ""
    """Of the files that were written for it. Empty if it was left out."""
    split: Split | None = None
    group: str | None = None
    """Images of one group share a split."""
    video: str | None = None
    """A sequence that the labels name, and that is so long that it may be cut into stretches."""
    may_be_frame: bool = True
    """False where the recipe's `group_by` decides in place of the search for recordings."""
    sha256: str = ""
    thumbnail: bytes = b""


def record_of(sample: Sample, fingerprint: Fingerprint | None = None) -> SceneRecord:
    sha256, thumbnail = fingerprint or ("", b"")
    group = sample.group or roboflow_family(sample.name)
    return SceneRecord(sample.first_name or sample.name, "", sample.split, group, sha256=sha256, thumbnail=thumbnail)


def write_scenes(root: Path, records: Iterable[SceneRecord]) -> None:
    with open(root / SCENES_FILE, "wb") as file:
        file.writelines(msgspec.json.encode(record) + b"\n" for record in records)


def read_scenes(root: Path) -> list[SceneRecord]:
    try:
        records = msgspec.json.Decoder(SceneRecord).decode_lines((root / SCENES_FILE).read_bytes())
        if any(len(record.thumbnail) not in (0, SIDE**2) for record in records):
            raise ValueError("a thumbnail has the wrong size")
    except ValueError as error:
        raise WeathersynError(f"{root / SCENES_FILE} is damaged: {error}. Write the dataset again") from None
    return records
