"""The base of everything that a recipe can set."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from weathersyn.errors import unknown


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
