"""What is varied, and through which values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ValidationError

from weathersyn._utils.settings import explain
from weathersyn.effects import EFFECTS, Effect
from weathersyn.effects.plugins import effects_in
from weathersyn.effects.ranges import LogBetween, Within
from weathersyn.errors import WeathersynError, unknown

_SAID = {
    "visibility_m": "{} m visibility",
    "rate_mm_h": "{} mm/h",
    "exposure": "{} of the daylight",
}


@dataclass(frozen=True)
class Axis:
    parameter: str
    values: list[float]
    """From mild to severe."""
    steps: list[Effect]
    is_log: bool

    @classmethod
    def of(
        cls,
        effect: str | Effect,
        parameter: str | None,
        values: Sequence[float],
        count: int,
        settings: Mapping[str, Any],
    ) -> Self:
        kind, fixed = (
            (_named(effect), {}) if isinstance(effect, str) else (type(effect), effect.model_dump(exclude_unset=True))
        )
        usual, *ends = kind.sweep_range or (None, 0, 0)
        if not (parameter := parameter or usual):
            raise WeathersynError(f"name the parameter of {kind.name} to vary, from {', '.join(kind.model_fields)}")
        if parameter not in kind.model_fields:
            raise WeathersynError(unknown(f"parameter of {kind.name}", parameter, kind.model_fields))
        field = kind.model_fields[parameter]
        is_log = any(isinstance(mark, LogBetween) for mark in field.metadata)
        if not len(values):
            if parameter != usual:
                raise WeathersynError(f"give the values of {parameter}, from mild to severe in `values`")
            is_whole = any(isinstance(mark, Within) and mark.whole for mark in field.metadata)
            spaced = (np.geomspace if is_log else np.linspace)(ends[0], ends[1], max(count, 0))
            values = list(dict.fromkeys(round(value) if is_whole else float(f"{value:.2g}") for value in spaced))
        numbers = [float(value) for value in values]
        if len(numbers) < 2 or not ((np.diff(numbers) > 0).all() or (np.diff(numbers) < 0).all()):
            raise WeathersynError(f"expected two or more values in order, from mild to severe, got {numbers}")
        if parameter == usual:  # which way is worse is known
            numbers.sort(reverse=ends[0] > ends[1])
        try:
            steps = [kind.model_validate({**fixed, **settings, parameter: number}) for number in numbers]
        except ValidationError as error:
            raise WeathersynError(f"{kind.name}: {explain(error)}") from None
        return cls(str(parameter), numbers, steps, is_log)

    def said(self, value: float, unit: bool = True) -> str:
        number = f"{float(f'{value:.2g}'):,g}"
        return _SAID.get(self.parameter, f"{self.parameter} {{}}").format(number) if unit else number


def _named(effect: str) -> type[Effect]:
    file, _, name = effect.rpartition(":")
    effects = effects_in(Path(file).expanduser().resolve()) if file else EFFECTS
    if name not in effects:
        raise WeathersynError(unknown("effect", name, effects))
    return effects[name]
