"""Which images show the same scene. Splitting, `inspect`, `verify` and the leak check of `eval` all ask here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import pairwise

import numpy as np

from weathersyn._utils.caching import recall, remember
from weathersyn.datasets.duplicates.fingerprints import SIDE
from weathersyn.datasets.duplicates.scene_records import SceneRecord
from weathersyn.datasets.duplicates.sequences import LARGE_PART, Recording, find_recordings, named_recording
from weathersyn.datasets.duplicates.similarity import (
    SEARCH_VERSION,
    Copy,
    Floats,
    Ints,
    Thumbnails,
    are_identical,
    find_copies,
    stacked,
)
from weathersyn.datasets.model import SPLITS, Split
from weathersyn.datasets.paths import folder_of, roboflow_family, stem_of

Link = tuple[int, int]
_LEAST_FIXED_CAMERA_IMAGES = 10


@dataclass
class Relations:
    """Images are given by their index in `records`."""

    records: Sequence[SceneRecord]
    thumbnails: Thumbnails
    copies: list[Link]
    """Of one picture, by their content."""
    families: list[list[int]]
    """Copies and groups, which must share a split."""
    recordings: list[Recording]
    """Of which only frames close in time must."""
    blocks: list[list[int]]
    """Everything that is related, directly or through others."""

    def leaks(self, splits: Sequence[Split | None]) -> dict[int, int]:
        """The images that show a scene of a split nearer to test, each with an image there that shows it."""
        ranks = np.array([SPLITS.index(split) if split else -1 for split in splits])
        keepers, leaks = np.arange(len(ranks)), {}
        for family in self.families:
            if len(family) > 1:
                keepers[family] = keeper = max(family, key=ranks.__getitem__)
                leaks.update({image: keeper for image in family if 0 <= ranks[image] < ranks[keeper]})
        too_near: dict[int, int] = {}
        for rank in range(len(SPLITS) - 1, 0, -1):
            kept = ranks.copy()
            kept[list(too_near)] = -1
            for recording in self.recordings:
                too_near.update(self._near(recording, keepers[recording.frames], kept, rank))
        for image in np.flatnonzero(np.isin(keepers, list(too_near)) & (ranks >= 0)).tolist():
            leaks.setdefault(image, too_near[keepers[image]])
        return dict(sorted(leaks.items()))

    def _near(self, recording: Recording, keepers: Ints, ranks: Ints, rank: int) -> Iterable[Link]:
        """The frames of lower splits that lie within the gap of one of this `rank`."""
        own, times = ranks[keepers], recording.times
        guarded, lower = np.flatnonzero(own == rank), np.flatnonzero((own >= 0) & (own < rank))
        if not (len(guarded) and len(lower)):
            return ()
        nearest = guarded[nearest_of(times[guarded], times[lower])]
        distance, frames = np.abs(times[lower] - times[nearest]), np.array(recording.frames)
        is_near = distance <= recording.gap
        # The gap is longer where nothing moves, as at a red light.
        further = ~is_near & (distance <= min(3 * recording.gap, len(frames) / 6))
        is_near[further] = are_identical(self.thumbnails, frames[lower[further]], frames[nearest[further]])
        return zip(keepers[lower[is_near]].tolist(), keepers[nearest[is_near]].tolist(), strict=True)

    def how(self, image: int, other: int) -> str:
        """In words that fit between the names of the two."""
        one, two = self.records[image], self.records[other]
        if one.group and one.group == two.group:
            return f"belongs to {one.group}, as does"
        if one.sha256 and one.sha256 == two.sha256:
            return "is a duplicate of"
        return "shows the same scene as"


def nearest_of(sorted_values: Floats, wanted: Floats) -> Ints:
    """For each wanted value, the index of the nearest."""
    return np.searchsorted((sorted_values[:-1] + sorted_values[1:]) / 2, wanted)


def relate(records: Sequence[SceneRecord]) -> Relations:
    count, originals = len(records), _original_names([record.name for record in records])
    thumbnails = stacked([record.thumbnail or bytes(SIDE**2) for record in records])
    identical = _sharing(record.sha256 for record in records)
    photos = [*_sharing(originals), *_sharing(roboflow_family(record.name) for record in records)]
    groups = _sharing(record.group for record in records)

    # One image stands for each photo in its recording: an unweathered one, if there is one.
    stand_ins = [min(own, key=lambda i: "__clear." not in records[i].name) for own in components(count, photos)]
    videos: dict[str | None, dict[int, str]] = defaultdict(dict)
    for image in stand_ins:
        if records[image].video or records[image].may_be_frame:
            videos[records[image].video][image] = originals[image] or records[image].name
    recordings = list(find_recordings(videos.pop(None, {}), thumbnails))
    recordings += map(named_recording, videos.values())
    in_time = [link for recording in recordings for link in pairwise(recording.frames)]

    altered = _altered_copies(records, thumbnails)
    certain = [*identical, *photos, *groups]
    blocks = components(count, [*certain, *in_time, *(copy[:2] for copy in altered)])
    copies = [*identical, *_without_fixed_cameras(altered, blocks, recordings, records, photos)]
    families = components(count, [*certain, *copies])
    return Relations(
        records, thumbnails, copies, families, recordings, components(count, [*certain, *copies, *in_time])
    )


def components(count: int, links: Iterable[Link]) -> list[list[int]]:
    """The indices below `count`, joined directly or through others."""
    parent = list(range(count))

    def root(index: int) -> int:
        while parent[index] != index:
            parent[index] = index = parent[parent[index]]
        return index

    for first, second in links:
        parent[root(first)] = root(second)
    joined = defaultdict(list)
    for index in range(count):
        joined[root(index)].append(index)
    return list(joined.values())


def _sharing(keys: Iterable[str | None]) -> list[Link]:
    first_with: dict[str, int] = {}
    links = ((first_with.setdefault(key, index), index) for index, key in enumerate(keys) if key)
    return [(first, index) for first, index in links if first != index]


def _original_names(names: list[str]) -> list[str | None]:
    """For a build's `<stem>__<condition>.jpg`, and for the `<stem>.jpg` that it was made from, that second name."""
    stems = list(map(stem_of, names))
    is_copy = [False] * len(names)
    while parted := {index: stem.rpartition("__") for index, stem in enumerate(stems) if "__" in stem.strip("_")}:
        uses = Counter(ending for _, _, ending in set(parted.values()))

        def is_condition(ending: str, name: str, uses: Counter[str] = uses) -> bool:
            """Other names end in `__0012` or `__frame12`, and have many such endings."""
            is_common = uses[ending] > (len(uses) if any(map(str.isdigit, ending)) else 1)
            return folder_of(name).rpartition("/")[2] == ending or (is_common and not ending.isdigit())

        found = {index: stem for index, (stem, _, ending) in parted.items() if is_condition(ending, names[index])}
        for index, stem in found.items():
            stems[index], is_copy[index] = stem, True
        if not found:
            break
    copied = {stem for stem, own in zip(stems, is_copy, strict=True) if own}
    namesakes = Counter(stem for stem, own in zip(stems, is_copy, strict=True) if stem in copied and not own)
    return [f"{stem}.jpg" if own or namesakes[stem] == 1 else None for stem, own in zip(stems, is_copy, strict=True)]


def _altered_copies(records: Sequence[SceneRecord], thumbnails: Thumbnails) -> list[Copy]:
    """The search runs in an order of its own, so that neither names nor the order of files change what it finds."""
    first_with: dict[str, int] = {}
    for index, record in enumerate(records):
        if record.thumbnail:
            first_with.setdefault(record.sha256, index)
    order = [first_with[digest] for digest in sorted(first_with)]
    distinct = thumbnails[order]
    identity = [SEARCH_VERSION, sha256(distinct.data).hexdigest()]
    if (found := recall("copies", identity, list[Copy])) is None:
        remember("copies", identity, found := list(find_copies(distinct)))
    return [copy._replace(first=order[copy.first], second=order[copy.second]) for copy in found]


def _without_fixed_cameras(
    copies: list[Copy],
    blocks: list[list[int]],
    recordings: list[Recording],
    records: Sequence[SceneRecord],
    photos: list[Link],
) -> Iterator[Link]:
    """Where much of a dataset shows one view, that likeness cannot keep images together, or nothing could be split.

    Time then decides for the frames of recordings, and the recipe or the labels for images that they have grouped.
    """
    least = max(LARGE_PART * len(records), _LEAST_FIXED_CAMERA_IMAGES)
    in_large_block = {image for block in blocks if len(block) > least for image in block}
    recording_of = {image: number for number, recording in enumerate(recordings) for image in recording.frames}
    for own in components(len(records), photos) if photos else ():
        if number := [recording_of[image] for image in own if image in recording_of]:
            recording_of.update(dict.fromkeys(own, number[0]))

    def is_accounted_for(image: int) -> bool:
        record = records[image]
        is_grouped = record.group not in (None, roboflow_family(record.name))
        return image in recording_of or is_grouped or not record.may_be_frame

    for first, second, is_turned, is_exact in copies:
        if first in in_large_block and is_accounted_for(first) and is_accounted_for(second):
            in_one_recording = recording_of.get(first, -1) == recording_of.get(second)
            is_own_copy = is_exact or not in_one_recording if is_turned else is_exact and not in_one_recording
            if not is_own_copy:
                continue
        yield first, second
