"""Finding a recipe, applying overrides to it, and saying what is wrong with it."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from weathersyn._utils.settings import explain
from weathersyn._utils.yamlfile import parse_yaml, read_yaml
from weathersyn.depth.choice import DepthChoice, chosen_depth, depth_keys, with_choice
from weathersyn.effects import Compose, Step
from weathersyn.errors import WeathersynError, unknown
from weathersyn.recipe.schema import Recipe
from weathersyn.recipe.steps import dump_step

RecipeLike = Recipe | Mapping[str, Any] | str | PathLike[str]
Overrides = Mapping[str, Any] | Iterable[str]


def shipped_recipes() -> dict[str, Path]:
    in_wheel = Path(__file__).with_name("shipped")
    folder = in_wheel if in_wheel.is_dir() else Path(__file__).parents[2] / "recipes"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"), key=lambda path: path.stem)}


def load_recipe(
    recipe: RecipeLike,
    overrides: Overrides = (),
    *,
    depth: DepthChoice | None = None,
    _extending: tuple[Path, ...] = (),
) -> Recipe:
    """Load a YAML file, a shipped recipe by name, or a dict with what such a file would hold.

    `overrides` map dotted keys to values, or are texts such as "output.quality=90", with the value in YAML.

    `depth` replaces the recipe's depth maps or model, before the overrides apply. It is "model" for Depth Anything V2
    Small, a folder of maps, a model's folder, a Hugging Face name, or a dict with keys of a recipe's `depth`.
    """
    changes = parsed_overrides(overrides)
    if isinstance(recipe, Recipe):
        if not changes:
            return recipe if depth is None else recipe.model_copy(update={"depth": chosen_depth(recipe.depth, depth)})
        origin, folder, settings = "recipe", Path(), recipe.model_dump(mode="json")
    elif isinstance(recipe, Mapping):
        origin, folder, settings = "recipe", Path(), dict(recipe)
    else:
        path = _find(recipe)
        origin, folder, settings = str(recipe), path.parent, read_yaml(path)
    if not isinstance(settings, dict):
        raise WeathersynError(f"{origin}: expected a recipe with at least the key 'conditions'")
    if "extends" in settings:
        base = str(settings.pop("extends"))
        base = str(folder / base) if (folder / base).is_file() else base
        if Path(base).is_file() and Path(base).resolve() in _extending:
            raise WeathersynError(f"{origin}: extends itself")
        settings = (
            load_recipe(base, _extending=(*_extending, Path(origin).resolve())).model_dump(mode="json") | settings
        )
    if isinstance(settings.get("depth"), str | PathLike):
        settings["depth"] = depth_keys(settings["depth"], folder, f"{origin}: depth:")
    if depth is not None and isinstance(own := settings.get("depth", {}), Mapping):  # validation refuses any other
        settings["depth"] = with_choice(own, depth)
    for key, value in changes.items():
        settings = _override(settings, key, value)
    try:
        return Recipe.model_validate(settings, context={"folder": folder})
    except ValidationError as error:
        raise WeathersynError(f"{origin}: {explain(error)}") from None


def _find(recipe: str | PathLike[str]) -> Path:
    path, shipped = Path(recipe).expanduser(), shipped_recipes()
    if path.is_file():
        return path
    if str(recipe) in shipped:
        return shipped[str(recipe)]
    raise WeathersynError(f"{recipe}: no such file, and {unknown('recipe', path.stem, shipped)}")


def parsed_overrides(overrides: Overrides) -> dict[str, Any]:
    """In the order in which they apply. Of a key that is given twice, the last counts."""
    overrides = [overrides] if isinstance(overrides, str) else overrides
    changes: dict[str, Any] = {}
    for key, value in overrides.items() if isinstance(overrides, Mapping) else map(_parsed, overrides):
        changes.pop(key, None)
        changes[key] = value
    return changes


def _parsed(override: str) -> tuple[str, Any]:
    key, equals, text = override.partition("=")
    if not (key and equals):
        raise WeathersynError(f"`overrides` {override}: expected KEY=VALUE, such as output.quality=90")
    return key.strip(), parse_yaml(text, f"`overrides` {key}")


def _override(settings: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    try:
        return dict(_with(settings, key.split("."), _from_working_directory(key, value)))
    except LookupError as error:
        raise WeathersynError(f"`overrides` {key}: {error.args[0]}") from None


def _from_working_directory(key: str, value: Any) -> Any:
    """Typed in a shell, a path starts there, and not at the recipe's folder."""
    if isinstance(value, dict):
        return {
            name: part if isinstance(part, dict) else _from_working_directory(f"{key}.{name}", part)
            for name, part in value.items()
        }
    if isinstance(value, list) and key == "effect_files":
        return [_from_working_directory(key, one) for one in value]
    if not isinstance(value, str | PathLike):
        return value
    if key == "depth":
        return depth_keys(value, origin="`overrides` depth:")
    is_path = key.endswith((".path", ".images")) or key in ("depth.maps", "effect_files")
    is_path = is_path or (key == "depth.model" and Path(value).expanduser().is_dir())
    return str(Path(value).expanduser().absolute()) if is_path else value


def _with(node: Any, keys: list[str], value: Any) -> Any:
    """A copy of `node` with `value` at `keys`. Copying keeps the change from spreading through YAML aliases."""
    if not keys:
        return value
    key, *rest = keys
    if isinstance(node, Step):  # in a recipe that was given as a dict
        node = dump_step(node)["sequence"]["steps"] if isinstance(node, Compose) and node.probability == 1 else [node]
    if isinstance(node, list | tuple):
        node = [dump_step(step) if isinstance(step, Step) else step for step in node]
        steps = [{step: None} if isinstance(step, str) and rest else step for step in node]
        names = [next(iter(step), None) if isinstance(step, dict) else None for step in steps]
        if key in names:  # a step by its effect's name
            index, rest = names.index(key), keys
        elif key.isdecimal() and int(key) < len(node):
            index = int(key)
        else:
            raise LookupError(unknown("step", key, [*map(str, filter(None, names)), *map(str, range(len(node)))]))
        return [*node[:index], _with(steps[index], rest, value), *node[index + 1 :]]
    if node is not None and not isinstance(node, dict):
        raise LookupError(f"{node!r} has no key '{key}'")
    return {**(node or {}), key: _with((node or {}).get(key), rest, value)}
