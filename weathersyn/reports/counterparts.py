"""Which real and synthetic conditions show the same weather, judging by their names."""

import re
from typing import Any, NamedTuple

_WORDS = {
    "fog": "fog foggy haze hazy mist misty",
    "rain": "rain rainy rainfall rainstorm drizzle wet",
    "snow": "snow snowy snowfall snowstorm blizzard",
    "night": "night nighttime dark lowlight",
    "dust": "dust dusty duststorm sand sandy sandstorm",
    "glare": "glare overexposure overexposed",
}
_WEATHER_OF = {word: weather for weather, words in _WORDS.items() for word in words.split()}
_SAYS_NO_WEATHER = {"real", "synthetic"}


class Counterparts(NamedTuple):
    weather: str
    synthetic: list[str]
    real: list[str]


def weather_of(condition: str) -> str:
    """Name the weather in a condition's name, as in `road_rainy`. Without a known one, its own words stand for it."""
    words = set(re.findall(r"[^\W\d_]+", re.sub(r"low[\W_]light", "lowlight", condition.casefold())))
    known = {_WEATHER_OF[word] for word in words if word in _WEATHER_OF}
    if known:
        return " and ".join(sorted(known))
    return " ".join(sorted(words - _SAYS_NO_WEATHER))


def counterparts(results: dict[str, Any]) -> list[Counterparts]:
    """List the weathers that have both a synthetic and a real condition. Clear is no weather."""
    groups: dict[str, Counterparts] = {}
    for name, facts in results["conditions"].items():
        weather = weather_of(name)
        if weather and name != results["clear"]:
            group = groups.setdefault(weather, Counterparts(weather, [], []))
            (group.real if facts["real"] else group.synthetic).append(name)
    return [group for group in groups.values() if group.real and group.synthetic]
