"""Steps as a recipe writes them: `- rain: {speed: 0.1}`, `- one_of: [...]` and `- sequence: [...]`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import PlainValidator, TypeAdapter, ValidationInfo

from weathersyn.effects import EFFECTS, Compose, Effect, OneOf, Step
from weathersyn.effects.plugins import effects_in
from weathersyn.errors import WeathersynError, unknown

Effects = Mapping[str, type[Effect]]
GROUPS: dict[str, type[Compose | OneOf]] = {group.name: group for group in (Compose, OneOf)}
_PHYSICAL = {
    **dict.fromkeys(["fog", "foggy", "haze", "mist", "radial_fog", "cloud_fog", "white_fog"], "depth_fog"),
    **dict.fromkeys(["rain", "rainy", "streak_rain"], "rainfall"),
    **dict.fromkeys(["snow", "snowy"], "snowfall"),
    **dict.fromkeys(["sand", "sandstorm"], "dust"),
    **dict.fromkeys(["night", "dark", "dusk"], "low_light"),
    **dict.fromkeys(["sun", "glare", "overexposure"], "sun_glare"),
    "drops": "lens_drops",
}
"""The physical effect that a weather's everyday name, or a published effect's, stands for."""


def unknown_effect(name: object, known: Iterable[str]) -> str:
    return unknown("effect", name, known, meant=_PHYSICAL.get(str(name).casefold()))


def with_plugins(files: Iterable[Path]) -> Effects:
    effects = dict(EFFECTS)
    for path in files:
        for name, kind in effects_in(path).items():
            if name in GROUPS or effects.setdefault(name, kind) is not kind:
                raise WeathersynError(f"{path}: the name '{name}' is taken; give {kind.__name__} another")
    return effects


def parse_steps(given: Any, effects: Effects = EFFECTS) -> tuple[Step, ...]:
    if not isinstance(given, list | tuple):
        raise ValueError(f"expected a list of steps, each on a line such as '- rain: {{}}', got {given!r}")
    return _STEPS.validate_python(given, context=effects)


def _parse_step(given: Any, info: ValidationInfo) -> Step:
    effects = cast(Effects, info.context)
    if isinstance(given, Step):
        return given
    if isinstance(given, list):
        return Compose(parse_steps(given, effects))
    if isinstance(given, str):
        given = {given: None}
    if not isinstance(given, dict) or len(given) != 1:
        got = f"the keys {', '.join(map(str, given))}" if isinstance(given, dict) else repr(given)
        raise ValueError(f"expected one effect with its parameters indented below it, got {got}")
    [(name, settings)] = given.items()
    if name not in effects and name not in GROUPS:
        raise ValueError(unknown_effect(name, [*effects, *GROUPS]))
    return _NAMED.validate_python({name: (name, {} if settings is None else settings)}, context=effects)[name]


def _construct(named: tuple[str, Any], info: ValidationInfo) -> Step:
    (name, settings), effects = named, cast(Effects, info.context)
    if name in GROUPS:
        settings = {**settings} if isinstance(settings, dict) else {"steps": settings}
        settings["steps"] = parse_steps(settings.get("steps", []), effects)
    elif not isinstance(settings, dict):
        raise ValueError(f"expected parameters by name ({', '.join(effects[name].model_fields)}), got {settings!r}")
    elif (physical := EFFECTS.get(_PHYSICAL.get(name, ""))) and (
        keys := [key for key in settings if key in physical.model_fields and key not in effects[name].model_fields]
    ):
        raise ValueError(f"'{name}' has no key '{keys[0]}'. That belongs to the physical effect '{physical.name}'")
    return (GROUPS.get(name) or effects[name]).model_validate(settings)


# Going through pydantic puts each step's position and name into the location of an error.
_STEPS = TypeAdapter(tuple[Annotated[Step, PlainValidator(_parse_step)], ...])
_NAMED = TypeAdapter(dict[str, Annotated[Step, PlainValidator(_construct)]])


def dump_step(step: Step) -> dict[str, Any]:
    """The form that `parse_steps` reads, with every default filled in."""
    return {step.name: step.model_dump(mode="json")}
