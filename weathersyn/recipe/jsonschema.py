"""The JSON Schema of a recipe, for editors. `python -m weathersyn.recipe.jsonschema` prints it."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from weathersyn._utils.settings import Settings
from weathersyn.effects import EFFECTS
from weathersyn.recipe.schema import RealWeather, Recipe
from weathersyn.recipe.steps import GROUPS
from weathersyn.recipe.study import StudyModel

_STEPS = {"type": "array", "items": {"$ref": "#/$defs/Step"}}


class _Generator(GenerateJsonSchema):
    """Describes the shorthands that validators accept, which pydantic cannot see."""

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        described = super().function_before_schema(schema)
        if schema["function"]["function"].__name__ == "_as_list":
            return {"anyOf": [described, described["items"], {"type": "null"}]}
        if schema["function"]["function"].__name__ == "_list_keeps_names":
            return {"anyOf": [described, {"type": "array", "items": {"type": "string"}}]}
        return described

    def is_instance_schema(self, schema: Any) -> dict[str, Any]:
        return {}  # the steps of a group, which are filled in below

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def recipe_schema() -> dict[str, Any]:
    def reference(model: type) -> dict[str, str]:
        return {"$ref": f"#/$defs/{model.__name__}"}

    models: list[type[Settings]] = [Recipe, RealWeather, *EFFECTS.values()]
    definitions = models_json_schema([(model, "validation") for model in models], schema_generator=_Generator)[1][
        "$defs"
    ]
    named = {name: {"anyOf": [reference(effect), {"type": "null"}]} for name, effect in EFFECTS.items()}
    for name, group in GROUPS.items():
        settings = group.model_json_schema(schema_generator=_Generator)
        settings["properties"]["steps"] = _STEPS
        named[name] = {"anyOf": [_STEPS, settings]}
    one_step = {"type": "object", "properties": named, "additionalProperties": False, "maxProperties": 1}
    definitions["Step"] = {"anyOf": [one_step, {"enum": list(EFFECTS)}, _STEPS]}
    recipe = definitions.pop("Recipe")
    recipe["properties"]["conditions"]["additionalProperties"] = {
        "anyOf": [_STEPS, reference(RealWeather), {"type": "null"}]
    }
    recipe["properties"]["models"]["additionalProperties"] = {"anyOf": [reference(StudyModel), {"type": "string"}]}
    depth = recipe["properties"]["depth"]
    depth["anyOf"] = [{"$ref": depth.pop("$ref")}, {"type": "string"}]
    recipe["properties"]["extends"] = {"type": "string", "description": "A recipe that gives the keys not set here."}
    recipe["anyOf"] = [{"required": recipe.pop("required")}, {"required": ["extends"]}]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **recipe, "$defs": definitions}


if __name__ == "__main__":
    print(json.dumps(recipe_schema(), indent=1))
