"""The base of everything that a recipe can set."""

import re
import reprlib
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from weathersyn.errors import unknown

_UNION_BRANCHES = ("bool", "int", "float", "str", "constrained-int", "constrained-float")


def beside_recipe(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", "."), path.expanduser()).resolve()


RecipePath = Annotated[
    Path,
    BeforeValidator(lambda path: path.replace("\\", "/") if isinstance(path, str) else path),
    AfterValidator(beside_recipe),
]


class Settings(BaseModel):
    """A frozen model in which an unknown key is an error that names the nearest valid one."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(unknown("key", key, cls.model_fields))
        return given


def explain(error: ValidationError) -> str:
    """Each mistake on a line: the key, what is allowed, and what was given."""
    lines: dict[str, None] = {}
    for mistake in error.errors(include_url=False):
        # Locations also name the branches of unions, such as `tuple[...]`, which mean nothing to a recipe's author.
        parts = [str(part) for part in mistake["loc"]]
        key = ".".join(part for part in parts if "[" not in part and part not in _UNION_BRANCHES)
        if mistake["type"] == "value_error":
            message = mistake["msg"].removeprefix("Value error, ")
        elif mistake["type"] == "literal_error":
            message = unknown("value", mistake["input"], re.findall(r"'(.*?)'", mistake["ctx"]["expected"]))
        elif mistake["type"] == "missing":
            message = "this key is required"
        else:
            wanted = re.sub(r" or instance of \w+", "", mistake["msg"]).replace("Input should be", "expected")
            message = f"{wanted.replace('valid tuple', 'list')}, got {reprlib.repr(mistake['input'])}"
        lines[f"{key}: {message}" if key else message] = None
    return "\n".join(lines)
