"""Sorting a dataset's images into conditions by their folders or attributes, and telling fair weather from bad."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from weathersyn.datasets.model import Sample
from weathersyn.datasets.paths import IMAGE_FOLDER, SPLIT_WORD, fold
from weathersyn.errors import WeathersynError, listing, unknown

BAD_WEATHER = "night", "dawn/dusk", "dusk", "dawn", "rain", "rainy", "snow", "snowy", "fog", "foggy", "sandstorm"
FAIR_WEATHER = {"day", "daytime", "clear", "sunny", "overcast", "cloudy", "partly cloudy"}
WEATHER_ATTRIBUTES = "weather", "timeofday"
ALL = "all"
"""The one condition of images that are not sorted by anything."""
UNTAGGED = "untagged"

_FOLDER_LEVELS = "folder", "subfolder"
_NOT_KNOWN = {UNTAGGED, "undefined", "unknown"}
_FAIR_WORDS = {word for name in FAIR_WEATHER for word in name.split()} | {"dry", "normal"}
_CLOUD_WORDS = {"overcast", "cloudy"}
_MOST_CONDITIONS = 100


class Grouping(NamedTuple):
    members: dict[str, list[int]]
    """The indices of each condition's images. The baseline comes first."""
    baseline: str | None
    bad_weather: list[str]
    """The conditions that are neither the baseline, nor fair, nor of unknown weather."""


def group_images(samples: list[Sample], by: Sequence[str], baseline: str | None = None) -> Grouping:
    """Make a condition of each combination of values. `baseline` names one, in place of the clearest."""
    if not by:
        if baseline:
            raise WeathersynError("`baseline` names one of the conditions that `by` makes, and so needs `by`")
        return Grouping({ALL: list(range(len(samples)))}, None, [])
    columns = [_values(samples, key) for key in by]
    members: dict[str, list[int]] = defaultdict(list)
    for index, values in enumerate(zip(*columns, strict=True)):
        members["+".join(values)].append(index)
    if len(members) > _MOST_CONDITIONS:
        raise WeathersynError(
            f"`by` {', '.join(by)} makes {len(members):,} conditions, such as {listing(list(members), 3)}. "
            f"The limit is {_MOST_CONDITIONS}"
        )
    # A city or a kind of road says nothing about the weather, and so cannot make a condition a bad one.
    verdicts = [(column, _fair_values(column)) for column in columns]
    telling = [
        (column, fair)
        for key, (column, fair) in zip(by, verdicts, strict=True)
        if fair or fold(key) in WEATHER_ATTRIBUTES or any(fold(value) in BAD_WEATHER for value in set(column))
    ]
    fair_names, bad_names = [], []
    for name in sorted(members, key=fold):
        first = members[name][0]
        others = [fold(column[first]) for column, fair in telling or verdicts if column[first] not in fair]
        if not others:
            fair_names.append(name)
        elif not _NOT_KNOWN.issuperset(others):
            bad_names.append(name)
    if baseline:
        spellings = {fold(name): name for name in members}
        if fold(baseline) not in spellings:
            raise WeathersynError(f"`baseline`: {unknown('condition', baseline, members)}")
        baseline = spellings[fold(baseline)]
    elif fair_names:
        baseline = max(fair_names, key=lambda name: (_CLOUD_WORDS.isdisjoint(_words(name)), len(members[name])))
    order = sorted(members, key=lambda name: (name != baseline, name not in fair_names, name not in bad_names, name))
    return Grouping({name: members[name] for name in order}, baseline, [name for name in bad_names if name != baseline])


def _values(samples: list[Sample], key: str) -> list[str]:
    """Each image's value as text. Values that differ only in letter case are one."""
    known = {fold(name): name for sample in samples for name in sample.attributes}
    if fold(key) in _FOLDER_LEVELS:
        texts = _folders(samples, _FOLDER_LEVELS.index(fold(key)))
    elif fold(key) in known:
        texts = [_as_text(key, sample.attributes.get(known[fold(key)])) for sample in samples]
    elif fold(key) == "split":
        texts = [sample.split or "" for sample in samples]
    else:
        choices = [*known.values(), *_FOLDER_LEVELS]
        has = f"The images have {', '.join(known.values()) or 'no attributes'}; `by='folder'` sorts them by folder"
        raise WeathersynError(f"`by`: {unknown('attribute', key, choices, has)}")
    spellings: dict[str, str] = {}
    return [spellings.setdefault(fold(text), text) or UNTAGGED for text in texts]


def _as_text(key: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        return "+".join(sorted({_as_text(key, one) for one in value} - {""}))
    if value is None or isinstance(value, str):
        return " ".join((value or "").split())
    return f"{key}={value}"  # "True" or "3" alone would not tell a table's reader what it is


def _folders(samples: list[Sample], level: int) -> list[str]:
    """Counted from the outermost folder in which the images differ, without such as `images` and `val2017`."""
    paths = [[part for part in sample.name.split("/")[:-1] if not _is_layout(part)] for sample in samples]
    start = 0
    while all(len(path) > start + 1 and path[start] == paths[0][start] for path in paths):
        start += 1
    if not any(len(path) > start + level for path in paths):
        raise WeathersynError(
            f"`by`: the images lie in no {_FOLDER_LEVELS[level]} that could name a condition. The first is "
            f"{samples[0].name}"
        )
    return [path[start + level] if len(path) > start + level else "" for path in paths]


def _is_layout(folder: str) -> bool:
    rest, split_words = SPLIT_WORD.subn("", folder.lower())
    return bool(IMAGE_FOLDER.fullmatch(folder)) or (split_words > 0 and not any(map(str.isalpha, rest)))


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", fold(name)))


def _fair_values(column: list[str]) -> set[str]:
    """Words that all values share are passed over, so that `road_clear` is fair beside `road_night`."""
    words = {value: _words(value) for value in set(column)}
    shared = set.intersection(*words.values()) - _FAIR_WORDS - set(BAD_WEATHER) | {"weather"}
    return {value for value, own in words.items() if own & _FAIR_WORDS and own - shared <= _FAIR_WORDS}
