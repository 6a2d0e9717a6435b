"""Effects that users write, in a Python file of their own."""

import copyreg
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from inspect import signature
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Any

import numpy as np

from weathersyn.effects.base import Effect
from weathersyn.errors import WeathersynError

_TRIAL_SHAPE = 96, 128, 3


def effects_in(path: Path) -> dict[str, type[Effect]]:
    """Run the file, once for each content that it has, and return the effects that it defines, by name."""
    if not path.is_file():
        raise WeathersynError(f"{path}: no such file")
    code = path.read_bytes()
    digest = sha256(code).hexdigest()[:12]
    name = f"_weathersyn_effects_{digest}_{sha256(bytes(path)).hexdigest()[:8]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)  # pydantic reads the parameters' descriptions through it
        module.__file__ = str(path)
        sys.path.insert(0, str(path.parent))  # as for a script, which may import the files beside it
        try:
            with _blaming(path):
                exec(compile(code, path, "exec"), vars(module))
                for kind in _defined_in(module).values():
                    _try_out(kind)
        except BaseException:
            del sys.modules[name]
            raise
        finally:
            sys.path.remove(str(path.parent))
    effects = _defined_in(sys.modules[name])
    if not effects:
        raise WeathersynError(
            f'{path} defines no subclass of weathersyn.effects.Effect with a name, as in name = "frost"'
        )
    for kind in effects.values():
        copyreg.pickle(kind, partial(_reduced, path))  # a worker process cannot import the file by a module's name
    return effects


def _defined_in(module: ModuleType) -> dict[str, type[Effect]]:
    defined = (kind for kind in vars(module).values() if isinstance(kind, type) and kind.__module__ == module.__name__)
    return {kind.name: kind for kind in defined if issubclass(kind, Effect) and "name" in vars(kind)}


def _try_out(kind: type[Effect]) -> None:
    """With its defaults, so that a mistake shows now and not deep inside a build."""
    if any(field.is_required() for field in kind.model_fields.values()):
        return
    effect, rng = kind(), np.random.default_rng(0)
    image, drawn = rng.integers(256, size=_TRIAL_SHAPE, dtype=np.uint8), effect.draw(rng)
    positional = ["image", "view"] if kind.uses_depth else ["image"]
    try:
        signature(effect.apply).bind(*positional, **drawn)
    except TypeError as error:
        given = ", ".join([*positional, "*", *drawn] if drawn else positional)
        raise WeathersynError(
            f"{kind.name}: {error}; it is called as apply({given}). It gets each parameter that is declared as "
            "Annotated[Range, Between(low, high)], `seed` with textured = True, and the view with uses_depth = True"
        ) from None
    if not np.array_equal(effect(image, 0), effect(image, 0)):
        raise WeathersynError(
            f"{kind.name} gives other pixels for the same seed. "
            "Set textured = True, and draw from np.random.default_rng(seed)"
        )


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Whatever a user's code raises is the user's mistake, and is told by its line."""
    try:
        yield
    except Exception as error:
        lines = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == str(path)]
        cause = str(error).partition("\n")[0] + ". Change a copy: image.copy()" * ("read-only" in str(error))
        kind = "" if isinstance(error, WeathersynError) else f"{type(error).__name__}: "
        raise WeathersynError(f"{path}{f':{lines[-1]}' if lines else ''}: {kind}{cause}") from error


def _reduced(path: Path, effect: Effect) -> tuple[Any, ...]:
    return _rebuilt, (path, effect.name, dict(effect))


def _rebuilt(path: Path, name: str, parameters: dict[str, Any]) -> Effect:
    return effects_in(path)[name].model_construct(**parameters)
