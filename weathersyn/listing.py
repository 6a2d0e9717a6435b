"""Everything that can be called by name."""

from inspect import getdoc

from weathersyn.effects import EFFECTS
from weathersyn.recipe import shipped_recipes
from weathersyn.yamlfile import read_yaml


def catalogue() -> dict[str, dict[str, str]]:
    """For each kind of thing, its names and a line about each."""
    return {
        "effects": {name: (getdoc(effect) or "").partition("\n")[0] for name, effect in EFFECTS.items()},
        "recipes": {name: read_yaml(path)["description"] for name, path in shipped_recipes().items()},
    }
