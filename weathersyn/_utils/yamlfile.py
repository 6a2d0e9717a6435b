"""YAML files, read without the surprises of YAML 1.1 and without trusting them."""

import re
from pathlib import Path
from typing import Any

import yaml

from weathersyn.errors import WeathersynError

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000
# What PyYAML lets through from an explicit tag or an escape that does not fit, and from deep nesting.
_UNFIT_VALUE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


class _Loader(yaml.SafeLoader):
    """Reads plain scalars as YAML 1.2 does: `no` is a class name, `1e-3` a number and `1:30` text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:  # PyYAML would keep the last one, and so lose a condition
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> str:
        """Joins the surrogate pairs that JSON writes. PyYAML leaves them apart, as text that cannot be written."""
        try:
            return super().construct_scalar(node).encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            raise yaml.MarkedYAMLError(problem="an escape names no character", problem_mark=node.start_mark) from None

    def construct_decimal(self, node: Any) -> int:
        """Python limits a decimal's length, whereas `!!int 0x...` could be a number too long to print."""
        return int(self.construct_scalar(node))


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)

for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,30})",
    "float": r"[-+]?(\.[0-9]+|[0-9]+\.[0-9]*|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


class _Dumper(yaml.SafeDumper):
    """Quotes whatever YAML 1.1 (Ultralytics) or YAML 1.2 would take for something other than text."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?[0-9.]+([eE][-+]?[0-9]+)?$"), None)


def read_yaml(path: Path) -> Any:
    if path.stat().st_size > MAX_BYTES:
        raise WeathersynError(f"{path}: a YAML file may hold at most {MAX_BYTES >> 20} MB")
    return parse_yaml(path.read_bytes(), str(path))


def parse_yaml(text: bytes | str, origin: str) -> Any:
    try:
        loader = _Loader(text)
        node = loader.get_single_node()
        if node is None:
            return None
        _refuse_expansion(node)
        return loader.construct_document(node)
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise WeathersynError(f"{origin}{line}: not valid YAML: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        raise WeathersynError(f"{origin}: not UTF-8 text ({error.reason}); save it as UTF-8") from None
    except _UNFIT_VALUE as error:
        raise WeathersynError(f"{origin}: not valid YAML: {error}") from None


def _refuse_expansion(root: yaml.Node) -> None:
    pending = [root]
    for _ in range(MAX_VALUES):
        if not pending or len(pending) > MAX_VALUES:
            break
        node = pending.pop()
        if isinstance(node, yaml.MappingNode):
            pending += (part for pair in node.value for part in pair)
        elif isinstance(node, yaml.SequenceNode):
            pending += node.value
    if pending:
        raise ValueError(f"it expands to more than {MAX_VALUES:,} values")


def format_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=False)
