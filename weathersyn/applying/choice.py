"""The weather that `apply` is asked for, by an effect or by a recipe's condition."""

from collections.abc import Mapping
from pathlib import Path

from weathersyn.depth.choice import DepthChoice
from weathersyn.effects import EFFECTS, Step
from weathersyn.errors import WeathersynError, listing, unknown
from weathersyn.recipe.loading import Overrides, load_recipe, parsed_overrides, shipped_recipes
from weathersyn.recipe.schema import Recipe
from weathersyn.recipe.steps import unknown_effect


def chosen_weather(weather: str | Step, overrides: Overrides, depth: DepthChoice | None) -> tuple[Recipe, str]:
    """The weather as a condition of a recipe."""
    changes = parsed_overrides(overrides)
    if isinstance(weather, str) and ":" in weather:
        name, _, condition = weather.rpartition(":")
        if condition not in (known := load_recipe(name).synthetic_conditions):
            raise WeathersynError(f"{name}: {unknown('condition', condition, known)}")
        inside = (
            key if key.partition(".")[0] in Recipe.model_fields else f"conditions.{condition}.{key}" for key in changes
        )
        return load_recipe(name, dict(zip(inside, changes.values(), strict=True)), depth=depth), condition
    if isinstance(weather, str) and weather not in EFFECTS:
        if weather in shipped_recipes() or Path(weather).is_file():
            conditions = listing([f"{weather}:{name}" for name in load_recipe(weather).synthetic_conditions])
            raise WeathersynError(f"{weather} is a recipe. Name one of its conditions: {conditions}")
        raise WeathersynError(f"{unknown_effect(weather, EFFECTS)}, or RECIPE:CONDITION, such as dashcam:night")
    name = weather if isinstance(weather, str) else weather.name
    own = {key: value for key, value in changes.items() if key.partition(".")[0] not in Recipe.model_fields}
    settings: Mapping[str, object] = {"conditions": {"weather": [weather]}}
    inside_step = {f"conditions.weather.{name}.{key}" if key in own else key: value for key, value in changes.items()}
    try:
        return load_recipe(settings, inside_step, depth=depth), "weather"
    except WeathersynError as error:  # the user wrote no recipe
        raise WeathersynError(str(error).removeprefix("recipe: ").replace("conditions.weather.0.", "")) from None
