"""Finding the frames of a recording, from the numbers in their names and from their content together."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, pairwise, permutations
from typing import NamedTuple

import numpy as np

from weathersyn.datasets.duplicates.similarity import Flags, Floats, Thumbnails, view_correlation
from weathersyn.datasets.paths import SPLIT_WORD, fold, folder_of, stem_of

LARGE_PART = 1 / 3
"""Of a dataset. Whatever is related and holds more than this may have to be divided."""

# Correlations of two views. Unrelated photos lie near 0.25, and hardly any reach 0.55.
_SAME_VIEW = 0.65
_CUT = 0.4
_SPARSE_VIEW, _SPARSE_MARGIN, _LEAST_SPARSE_FRAMES = 0.42, 0.12, 20
"""Frames that are seconds apart are only a little more alike than others, which takes many of them to tell."""
_LEAST_GAP, _MOST_GAP = 5, 300
_NUMBER = re.compile(r"([0-9]{1,18})")
_ADDED_BY_TOOLS = re.compile(r"^[0-9a-f]{8}-(?![0-9a-f]{8}\b)|_[a-z]{3,4}\.rf\..+$")
"""Label Studio's prefix and Roboflow's suffix."""
_HASHED = re.compile(r"(.+?)[._-]([0-9a-f]{8}[0-9a-f-]*)")
_SECONDS = re.compile(r"(?<=#t=)[0-9]{1,9}(\.[0-9]+)?")
"""As VoTT names frames."""
_MOST_UNORDERED_CLIPS = 150
_TRIED_NUMBERS = 3


@dataclass
class Recording:
    frames: list[int]
    """Indices of images, in order."""
    times: Floats
    """Of each frame, in the usual steps between two."""
    clip_starts: list[int]
    """Where in `frames` another clip's name begins."""

    @property
    def gap(self) -> int:
        """Frames up to this many steps apart are one scene."""
        return min(max(len(self.frames) // 20, _LEAST_GAP), _MOST_GAP)

    def part(self, images: set[int]) -> "Recording":
        places = [place for place, image in enumerate(self.frames) if image in images]
        starts = np.searchsorted(places, self.clip_starts).tolist()
        return Recording([self.frames[place] for place in places], self.times[places], starts)


class _Frame(NamedTuple):
    clip: tuple[object, ...]
    number: int
    image: int


class _Run(NamedTuple):
    pattern: tuple[str, ...]
    frames: list[_Frame]
    least_likeness: float
    """Of two neighbours."""


def find_recordings(names: Mapping[int, str], thumbnails: Thumbnails) -> Iterator[Recording]:
    """Among images whose names differ only in their numbers, the runs in which each looks like the next."""
    by_pattern: dict[tuple[str, ...], dict[int, tuple[int, ...]]] = defaultdict(dict)
    for image, stem in _bare_stems(names).items():
        parts = _NUMBER.split(_SECONDS.sub(lambda seconds: f"{float(seconds[0]) * 1024:.0f}", stem))
        if len(parts) > 1:
            by_pattern[tuple(parts[::2])][image] = tuple(map(int, parts[1::2]))
    runs: list[_Run] = []
    for pattern, numbers in sorted(by_pattern.items()):
        if len(numbers) > 1:
            frames, likeness = _best_order(numbers, names, thumbnails)
            starts = np.flatnonzero(~_continues(frames, likeness, thumbnails, len(names))) + 1
            for start, end in pairwise([0, *starts.tolist(), len(frames)]):
                if end - start > 1:
                    own = [frame._replace(clip=(pattern, frame.clip)) for frame in frames[start:end]]
                    runs.append(_Run(pattern, own, float(likeness[start : end - 1].min())))
    return map(_recording, _joined(runs, thumbnails))


def _bare_stems(names: Mapping[int, str]) -> dict[int, str]:
    """Without what tools add. A hash may lack letters by chance, and is then told by the names like it."""
    stems = {image: _ADDED_BY_TOOLS.sub("", fold(stem_of(name))) for image, name in names.items()}
    matches = {image: match for image, stem in stems.items() if (match := _HASHED.fullmatch(stem))}
    hashed = {_NUMBER.sub("#", match[1]) for match in matches.values() if match[2].islower()}
    return stems | {image: match[1] for image, match in matches.items() if _NUMBER.sub("#", match[1]) in hashed}


def _joined(runs: list[_Run], thumbnails: Thumbnails) -> Iterator[list[_Frame]]:
    """A clip goes on from one with other words in its name, if the step to it is like any other. The closest first."""
    indices = range(len(runs))
    pairs = list(permutations(indices, 2) if len(runs) <= _MOST_UNORDERED_CLIPS else pairwise(indices))
    pairs = [(one, other) for one, other in pairs if runs[one].pattern != runs[other].pattern]
    ends = np.array([(runs[one].frames[-1].image, runs[other].frames[0].image) for one, other in pairs], np.intp)
    likeness = view_correlation(thumbnails, *ends.reshape(-1, 2).T).tolist()
    chains = [[index] for index in indices]
    for alike, (one, other) in sorted(zip(likeness, pairs, strict=True), reverse=True):
        before, after = chains[one], chains[other]
        is_free = before is not after and before[-1] == one and after[0] == other
        if is_free and alike >= max(min(runs[one].least_likeness, runs[other].least_likeness) - 0.01, _SAME_VIEW):
            before += after
            for index in after:
                chains[index] = before
    return ([frame for run in chain for frame in runs[run].frames] for i, chain in enumerate(chains) if chain[0] == i)


def numbers_in(name: str) -> list[int]:
    return list(map(int, _NUMBER.findall(name)))


def named_recording(names: Mapping[int, str]) -> Recording:
    """Images that the labels call one video, in the order of the numbers in their names."""
    order = sorted(names, key=lambda image: (numbers_in(stem_of(names[image])), names[image]))
    return Recording(order, np.arange(len(order), dtype=np.float32), [])


def frame_numbers(names: list[str]) -> list[int]:
    """The last number in the names of one video's frames that counts them, or else their places in order."""
    stems = _bare_stems(dict(enumerate(names))).values()
    numbers = [numbers_in(stem)[::-1] for stem in stems]
    for column in zip(*numbers, strict=False):
        if len(set(column)) == len(names):
            return list(column)
    return np.argsort(named_recording(dict(enumerate(names))).frames).tolist()  # type: ignore[no-any-return]


def _best_order(
    numbers: dict[int, tuple[int, ...]], names: Mapping[int, str], thumbnails: Thumbnails
) -> tuple[list[_Frame], Floats]:
    """The frames in order, and how alike each is to the next. Any number in a name may be the one that counts them."""
    columns = list(zip(*numbers.values(), strict=True))
    varying = [place for place, column in enumerate(columns) if len(set(column)) > 1] or [0]
    folders = _telling_folders(numbers, names)
    orders = []
    for place in varying[::-1][:_TRIED_NUMBERS]:
        frames = sorted(
            _Frame((folders[image], own[:place], own[place + 1 :]), own[place], image) for image, own in numbers.items()
        )
        images = np.array([frame.image for frame in frames])
        orders.append((frames, view_correlation(thumbnails, images[:-1], images[1:])))
    # The last number wins a tie, as between the frames and the clips of a fixed camera.
    least = max(likeness.mean() for _, likeness in orders) - 0.02
    return next(order for order in orders if order[1].mean() >= least)


def _telling_folders(numbers: dict[int, tuple[int, ...]], names: Mapping[int, str]) -> dict[int, str]:
    """As little of each image's folder as tells namesakes apart: a video's frames may lie in train and in test."""
    whole = {image: fold(folder_of(names[image])) for image in numbers}
    without_split = {folder: SPLIT_WORD.sub("", folder) for folder in set(whole.values())}
    for folders in dict.fromkeys(numbers, ""), {image: without_split[folder] for image, folder in whole.items()}:
        if len({(folders[image], own) for image, own in numbers.items()}) >= 0.95 * len(numbers):
            return folders
    return whole


def _continues(frames: list[_Frame], likeness: Floats, thumbnails: Thumbnails, dataset_size: int) -> Flags:
    """For each frame but the last, whether the next is of the same recording."""
    images = np.array([frame.image for frame in frames])
    continues = likeness >= _SAME_VIEW
    lengths = [len(list(clip)) for _, clip in groupby(frames, lambda frame: frame.clip)]
    ends = np.cumsum(lengths).tolist()
    least_within = [1.0] * len(lengths)
    for clip, (start, end) in enumerate(pairwise([0, *ends])):
        if end - start < 2:
            continue
        own, within = images[start:end], likeness[start : end - 1]
        usual, least_within[clip] = np.median(within), within.min()
        if usual >= _SAME_VIEW:  # a long series may be several videos, numbered on
            continues[start : end - 1] = within >= _CUT if len(own) > LARGE_PART * dataset_size else True
        elif usual >= _SPARSE_VIEW and len(own) >= _LEAST_SPARSE_FRAMES:
            far = view_correlation(thumbnails, own, np.roll(own, len(own) // 2))
            continues[start : end - 1] |= usual >= np.median(far) + _SPARSE_MARGIN
        # One dark or blurred frame between two of the same view does not end a recording.
        beside = start + np.flatnonzero(~continues[start : end - 2] & ~continues[start + 1 : end - 1])
        beside = beside[continues[np.maximum(beside - 1, 0)]]
        bridged = beside[view_correlation(thumbnails, images[beside], images[beside + 2]) >= _SAME_VIEW]
        continues[bridged] = continues[bridged + 1] = True
    # The next clip goes on from this one, as the next minute of a timestamp does, if the step to it is like any other.
    for clip, end in enumerate(ends[:-1]):
        if lengths[clip] > 1 or lengths[clip + 1] > 1:
            continues[end - 1] &= likeness[end - 1] >= min(least_within[clip : clip + 2])
    return continues


def _without_clock_digits(numbers: list[int]) -> list[int]:
    """If they could all be times of day, such as 145959 and then 150000, in seconds or in milliseconds."""
    for unit in 1, 1000:
        clocks = [number // unit for number in numbers]
        if max(clocks) >= 100 and all(clock % 100 < 60 and clock // 100 % 100 < 60 for clock in clocks):
            seconds = (clock // 10_000 * 3600 + clock // 100 % 100 * 60 + clock % 100 for clock in clocks)
            return [second * unit + number % unit for second, number in zip(seconds, numbers, strict=True)]
    return numbers


def _recording(frames: list[_Frame]) -> Recording:
    numbers = _without_clock_digits([frame.number for frame in frames])
    steps = np.array([b - a for a, b in pairwise(numbers)], float) * [a.clip == b.clip for a, b in pairwise(frames)]
    usual = np.median(steps[steps > 0]) if steps.any() else 1
    times = np.cumsum([0, *np.clip(steps / usual, 1, 10 * _MOST_GAP)])
    starts = [place for place, (a, b) in enumerate(pairwise(frames), 1) if a.clip != b.clip]
    return Recording([frame.image for frame in frames], times, starts)
