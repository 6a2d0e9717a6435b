"""What a model has seen, as its checkpoint stores it, and which test scenes are among that."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping

import msgspec
from msgspec.structs import astuple, replace

from weathersyn.datasets.duplicates.relations import relate
from weathersyn.datasets.duplicates.scene_records import SceneRecord
from weathersyn.datasets.manifest import MARK_LENGTH, ManifestLine, marks
from weathersyn.datasets.model import Split

SEEN_KEYS = "sources", "scenes", "effects"
"""Each holds words with spaces between them. One string pickles a hundred times faster than 100,000."""


def seen_in(
    trained: Iterable[ManifestLine], validated: Iterable[ManifestLine], records: Iterable[SceneRecord]
) -> dict[str, set[str]]:
    """Val counts as seen, since it chooses the best epoch. Of the `records`, those of these images are kept."""
    trained = list(trained)
    sources = {mark for origin in (*trained, *validated) for mark in marks(origin)}
    brief = (replace(record, stem="", split=None, sha256=record.sha256[:MARK_LENGTH]) for record in records)
    return {
        "sources": sources,
        "scenes": {b64encode(msgspec.msgpack.encode(astuple(one))).decode() for one in brief if one.sha256 in sources},
        "effects": {step["effect"] for origin in trained for step in origin.parameters},
    }


def seen_test_scenes(records: list[SceneRecord], seen: Mapping[str, str]) -> set[str]:
    """The marks of a build's test scenes that are related to what a model has seen, as the splitter relates them."""
    sources, own = set(seen.get("sources", "").split()), {record.sha256[:MARK_LENGTH] for record in records}
    stored = (SceneRecord(*msgspec.msgpack.decode(b64decode(word))) for word in seen.get("scenes", "").split())
    foreign = [record for record in stored if record.sha256 not in own]
    # Names such as `seq1` mean the same only in datasets that have images in common.
    is_same_source, videos = not sources.isdisjoint(own), {record.video for record in records}
    for record in foreign:
        name = (record.group or record.video) if is_same_source else None
        record.video, record.group = (name, None) if name in videos else (None, name)
    splits: list[Split | None] = [
        "test" if record.split == "test" else "train" if record.sha256[:MARK_LENGTH] in sources else None
        for record in records
    ]
    splits += ["train" for _ in foreign]
    leaks = relate([*records, *foreign]).leaks(splits) if "train" in splits else {}
    return {records[image].sha256[:MARK_LENGTH] for image in leaks.values()}
