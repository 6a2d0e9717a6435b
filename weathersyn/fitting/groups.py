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


GROUPS = {
    "fog": EffectGroup(
        DepthFog,
        {
            "visibility_m": (15.0, 1200.0),
            "setback_m": (0.0, 60.0),
            "airlight": (0.05, 1.0),
            "warmth": (-0.4, 0.15),
            "overcast": (0.0, 1.0),
        },
    ),
    "dust": EffectGroup(
        Dust,
        {
            "visibility_m": (15.0, 1200.0),
            "setback_m": (0.0, 60.0),
            "airlight": (0.1, 1.0),
            "saturation": (0.25, 1.8),
            "redness": (-0.4, 0.4),
        },
    ),
    "rain": EffectGroup(
        Rainfall, {"rate_mm_h": (1.0, 200.0), "airlight": (0.1, 0.9), "overcast": (0.3, 1.0), "wetness": (0.0, 1.0)}
    ),
    "snow": EffectGroup(Snowfall, {"rate_mm_h": (0.1, 15.0), "cover": (0.1, 1.0), "airlight": (0.25, 1.0)}),
    "night": EffectGroup(
        LowLight, {"exposure": (0.004, 0.6), "warmth": (-0.4, 0.7), "street_lamps": (0, 120), "bloom": (0.0, 2.0)}
    ),
    "glare": EffectGroup(SunGlare, {"strength": (0.2, 5.0), "backlight": (0.0, 0.8), "warmth": (-0.1, 0.5)}),
}
"""By the name of the condition."""
