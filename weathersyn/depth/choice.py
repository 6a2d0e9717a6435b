"""The `depth` argument of every command that renders: a source of depth, named in one word."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from weathersyn._utils.settings import explain
from weathersyn._utils.yamlfile import parse_yaml
from weathersyn.depth.settings import KEYS_OF_SOURCE, Depth
from weathersyn.errors import WeathersynError

DEFAULT_MODEL = "depth-anything/Depth-Anything-V2-Small-hf"

DepthChoice = str | PathLike[str] | Mapping[str, Any] | Depth
"""The word "model", a folder of maps, a model's folder, a Hugging Face name, or keys of a recipe's `depth`."""


def is_hub_name(name: str, folder: Path = Path()) -> bool:
    """Whether it reads OWNER/MODEL. Where `folder` has something called OWNER, it is taken for a mistyped path."""
    if name == DEFAULT_MODEL:
        return True
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not (folder / name).parent.exists()


def depth_keys(choice: DepthChoice, folder: Path = Path(), origin: str = "`depth`") -> dict[str, Any]:
    """Spell a choice out as keys of a recipe's `depth`. Its paths start at `folder`, and errors name `origin`."""
    if isinstance(choice, Depth):
        return choice.model_dump(mode="json", exclude_unset=True)
    if isinstance(choice, Mapping):
        return {key: _absolute(key, value, folder) for key, value in choice.items()}
    if choice == "model":
        return {"model": DEFAULT_MODEL}
    if isinstance(choice, str) and choice.startswith("{"):
        return depth_keys(parse_yaml(choice, origin), folder, origin)
    if choice and isinstance(choice, str | PathLike):
        path = (folder / Path(choice).expanduser()).absolute()
        if (path / "config.json").is_file():
            return {"model": str(path)}
        if path.is_dir():
            return {"maps": str(path)}
    if isinstance(choice, str) and is_hub_name(choice, folder):
        return {"model": choice}
    raise WeathersynError(
        f"{origin} '{choice}': no such folder. Expected the word model, a folder of depth maps, "
        "a depth model's folder, or a Hugging Face name as OWNER/MODEL"
    )


def _absolute(key: str, value: Any, folder: Path) -> Any:
    if key not in KEYS_OF_SOURCE or not isinstance(value, str | PathLike):
        return value
    path = (folder / Path(value).expanduser()).absolute()
    return str(path) if key == "maps" or path.is_dir() else str(value)


def with_choice(settings: Mapping[str, Any], choice: DepthChoice) -> dict[str, Any]:
    """Put the chosen source in the place of the one in a recipe's `depth`, and drop the keys that no longer apply."""
    chosen, dropped = depth_keys(choice), set[str]()
    if chosen.get("maps"):
        dropped = {"model", *KEYS_OF_SOURCE["model"]}
    elif chosen.get("model"):
        dropped = {"maps", *KEYS_OF_SOURCE["maps"]}
        # What one model gives says nothing about another. One that has only moved keeps its name.
        if settings.get("model") and Path(str(settings["model"])).name != Path(str(chosen["model"])).name:
            dropped.update(KEYS_OF_SOURCE["model"])
    return {key: value for key, value in settings.items() if key not in dropped} | chosen


def chosen_depth(settings: Depth, choice: DepthChoice | None) -> Depth:
    """As `with_choice`, for settings that are loaded already. None leaves them as they are."""
    if choice is None:
        return settings
    try:
        return Depth.model_validate(with_choice(settings.model_dump(mode="json"), choice))
    except ValidationError as error:
        raise WeathersynError(f"`depth`: {explain(error)}") from None
