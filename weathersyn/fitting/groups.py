"""The weathers that can be fitted, and the ranges in which their parameters are sought."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from weathersyn.effects import DepthFog, Dust, Effect, LowLight, Rainfall, Snowfall, SunGlare
from weathersyn.effects.ranges import LogBetween


@dataclass(frozen=True)
class EffectGroup:
    effect: type[Effect]
    sought: dict[str, tuple[float, float]]

    def values(self, places: Sequence[float]) -> dict[str, float]:
        """The parameters at these places from 0 to 1, which are spaced as the effect draws them."""
        return {name: self._value(name, place) for name, place in zip(self.sought, places, strict=True)}

    def _value(self, name: str, place: float) -> float:
        low, high = self.sought[name]
        is_log = any(isinstance(mark, LogBetween) for mark in self.effect.model_fields[name].metadata)
        value = low * math.pow(high / low, place) if is_log else low + (high - low) * place
        return round(value) if isinstance(low, int) else float(f"{round(value, 4):.3g}")


_EFFECTS: dict[str, type[Effect]] = {
    "fog": DepthFog,
    "dust": Dust,
    "rain": Rainfall,
    "snow": Snowfall,
    "night": LowLight,
    "glare": SunGlare,
}
GROUPS = {name: EffectGroup(effect, effect.fit_ranges) for name, effect in _EFFECTS.items()}
"""By the name of the condition."""
