"""Messages name Python's arguments. On the command line, they name its flags."""

import ast
import re
import shlex
from collections.abc import Mapping

_ARGUMENT = re.compile(r"`(\w+)(?:=([^`]+))?`")
_IN_ANY_COMMAND = {"overrides": "--set", "settings": "--set", "images": "--images", "format": "--format"}


def with_flags(message: str, flags: Mapping[str, str]) -> str:
    """Turn `name` and `name=value` in backticks into flags. `flags` are the command's, by its parameters' names."""
    flags = {**_IN_ANY_COMMAND, **flags}

    def as_flag(match: re.Match[str]) -> str:
        name, text = match.groups()
        flag = flags.get(name) or flags.get(f"no_{name}")
        if flag is None or text is None:
            return flag or match[0]
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            return f"{flag} {text}"
        if isinstance(value, bool):
            return flag
        if isinstance(value, dict):
            value = [f"{key}={own}" for key, own in value.items()]
        return " ".join(f"{flag} {shlex.quote(str(one))}" for one in (value if isinstance(value, list) else [value]))

    return _ARGUMENT.sub(as_flag, message)
