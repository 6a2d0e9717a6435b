"""Splitting so that related images stay together and every split gets its share of each class."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from weathersyn._utils.seeds import derive_seed
from weathersyn.datasets.duplicates.relations import Relations, nearest_of
from weathersyn.datasets.duplicates.sequences import Recording
from weathersyn.datasets.model import SPLITS, Sample, Split

Family = list[Sample]
"""Samples that must share a split."""
_RARE_BELOW = 0.2
"""The share of the families that hold a class."""


class SplitAssigner:
    """Gives a split to those of the `free` samples that have none. Only the `members` count as their relatives."""

    def __init__(self, samples: list[Sample], relations: Relations, members: set[int], free: set[int]) -> None:
        def among_members(sets: list[list[int]]) -> list[list[int]]:
            return [own for one in sets if (own := [index for index in one if index in members])]

        self._samples, self._free = samples, free
        self._blocks = [block for block in among_members(relations.blocks) if not free.isdisjoint(block)]
        self._block_of = {index: number for number, block in enumerate(self._blocks) for index in block}
        self._families: list[list[list[int]]] = [[] for _ in self._blocks]
        self._recordings: list[list[Recording]] = [[] for _ in self._blocks]
        for family in among_members(relations.families):
            if len(family) > 1 and family[0] in self._block_of:
                self._families[self._block_of[family[0]]].append(family)
        for recording in sorted(relations.recordings, key=lambda one: -len(one.frames)):
            if (part := recording.part(members)).frames and part.frames[0] in self._block_of:
                self._recordings[self._block_of[part.frames[0]]].append(part)

    def draw(self, shares: Mapping[Split, float], seed: int) -> None:
        """Related images go to one split, unless they are too many for any: their recordings are then cut."""
        samples = self._samples
        room = len(self._free) * max(shares.values()) / sum(shares.values())
        are_too_few = len(self._blocks) < sum(share > 0 for share in shares.values())
        undecided, settled = list[Family](), list[Family]()
        for number, block in enumerate(self._blocks):
            own = [samples[index] for index in block if index in self._free]
            if (len(own) > room or are_too_few) and not any(sample.split for sample in own):
                self._cut(number, shares)
            if any(samples[index].split for index in block):
                self._spread(number)
            (settled if own[0].split else undecided).append(own)
        draw_splits(undecided, shares, seed, settled)

    def _cut(self, block: int, shares: Mapping[Split, float]) -> None:
        for recording in self._recordings[block]:
            frames = [self._samples[index] for index in recording.frames]
            if not (splits := stretches(recording, shares)):
                continue
            # An altered copy of a recording that was just cut has some frames placed, and is cut at the same places.
            pairs = zip(recording.frames, frames, splits, strict=True)
            agrees = [frame.split == split for index, frame, split in pairs if frame.split and index in self._free]
            if sum(agrees) >= 0.7 * len(agrees):
                for frame, split in zip(frames, splits, strict=True):
                    frame.split = frame.split or split
                self._spread_in_families(block)

    def _spread(self, block: int) -> None:
        """From the images that have a split to their copies, and to the frames nearest to them."""
        samples, count = self._samples, -1
        while count != (count := sum(samples[index].split is None for index in self._blocks[block])) and count:
            self._spread_in_families(block)
            for recording in self._recordings[block]:
                frames = [samples[index] for index in recording.frames]
                placed = np.flatnonzero([frame.split is not None for frame in frames])
                if 0 < len(placed) < len(frames):
                    nearest = placed[nearest_of(recording.times[placed], recording.times)]
                    # The stretches at the ends of a cut recording are val and test, and must not grow with it.
                    splits = sorted({frames[place].split for place in placed}, key=(None, *SPLITS).index)
                    for place, (frame, other) in enumerate(zip(frames, nearest.tolist(), strict=True)):
                        frame.split = frame.split or (
                            frames[other].split if placed[0] < place < placed[-1] else splits[0]
                        )
        # What is left was related only through images that are no members.
        self._share_split(self._blocks[block])

    def _spread_in_families(self, block: int) -> None:
        for family in self._families[block]:
            self._share_split(family)

    def _share_split(self, images: list[int]) -> None:
        own = [self._samples[index] for index in images]
        split = max((sample.split for sample in own), key=(None, *SPLITS).index)
        for sample in own:
            sample.split = sample.split or split


def stretches(recording: Recording, shares: Mapping[Split, float]) -> list[Split] | None:
    """The split of each frame, in one stretch for each. None if the recording is too short for that.

    Train lies in the middle and is longer by the gaps, since the frames beside another split are taken from it.
    """
    order = [split for split in (SPLITS[1], SPLITS[0], SPLITS[2]) if shares.get(split)]
    count, total = len(recording.frames), sum(shares.values())
    usable = count - recording.gap * (len(order) - 1)
    if usable < len(order):
        return None
    lowest = min(order, key=SPLITS.index)
    lengths = {split: max(round(usable * shares[split] / total), 1) for split in order if split != lowest}
    ends = np.cumsum([lengths.get(split) or count - sum(lengths.values()) for split in order])[:-1].tolist()
    # Clips stay whole if a clip begins near each of those places.
    snapped = [min(recording.clip_starts, key=lambda start: abs(start - end), default=0) for end in ends]
    if len({0, *snapped}) == len(order) and all(abs(a - b) <= count / 5 for a, b in zip(ends, snapped, strict=True)):
        ends = snapped
    return [order[place] for place in np.searchsorted(ends, np.arange(count), "right")]


def draw_splits(
    families: list[Family], shares: Mapping[Split, float], seed: int, settled: Iterable[Family] = ()
) -> None:
    """Set the split of every sample, a whole family at a time. The `settled` families count towards their splits.

    Families are lined up by their rarest class and assigned in turn, each to the split that is furthest behind its
    share. Every stretch of the line, and so every class, is then shared out evenly. A few families of unlike sizes
    are too short a stretch for that, so for a rare class it also counts how far behind a split is in its boxes.
    """
    shares = {split: share / sum(shares.values()) for split, share in shares.items() if share > 0}
    contents = [Counter(box.label for s in family for box in s.boxes if not box.ignore) for family in families]
    families_with = Counter(label for content in contents for label in content)

    rarest_of = [min(((families_with[label], label) for label in c), default=(len(families), "")) for c in contents]

    def place_in_line(index: int) -> tuple[object, ...]:
        family, content, rarest = families[index], contents[index], rarest_of[index]
        lot = min(derive_seed(seed, "split", sample.name) for sample in family)
        # Large families go first, while small ones remain to even things out. Coarse sizes leave room for chance.
        return -(len(family).bit_length() // 2), rarest, -(content[rarest[1]].bit_length() // 3), lot

    def behind(counts: dict[Split, int], added: int) -> dict[Split, float]:
        """How many such additions each split is short of its share."""
        total = sum(counts.values()) + added
        return {split: (share * total - counts[split]) / added for split, share in shares.items()}

    assigned: dict[Split, list[Family]] = {split: [] for split in shares}
    images = dict.fromkeys(shares, 0)
    boxes = {label: dict.fromkeys(shares, 0) for label in families_with}
    for sample in (sample for family in settled for sample in family):
        if sample.split in images:
            images[sample.split] += 1
            for box in sample.boxes:
                if box.label in boxes and not box.ignore:
                    boxes[box.label][sample.split] += 1
    for index in sorted(range(len(families)), key=place_in_line):
        need, (holders, label) = behind(images, len(families[index])), rarest_of[index]
        if holders < _RARE_BELOW * len(families):
            need = {split: need[split] + lack for split, lack in behind(boxes[label], contents[index][label]).items()}
        split = max(need, key=need.__getitem__)
        assigned[split].append(families[index])
        images[split] += len(families[index])
        for label, count in contents[index].items():
            boxes[label][split] += count
    for split in reversed(SPLITS):
        richest = max(assigned.values(), key=len)
        if split in assigned and not images[split] and len(richest) > 1:
            assigned[split].append(richest.pop())
    for split, members in assigned.items():
        for family in members:
            for sample in family:
                sample.split = split
