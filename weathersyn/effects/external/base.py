"""What effects borrowed from another library share: loading it, vetting a step, and fencing in its randomness."""

import os
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from inspect import signature
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from weathersyn._utils.extras import import_extra
from weathersyn._utils.pixels import Pixels
from weathersyn.effects.base import Effect
from weathersyn.errors import WeathersynError, unknown

MOVES_PIXELS = "it moves pixels, so the boxes would be wrong"
NEEDS_MORE = "it needs more than an image and plain arguments, which is all that a recipe can give"
RUNS_CODE = "it runs code that it is given"

_SMALLEST_SIDE = 32  # below this, imgcorruptlike and several others fail
_TRIAL_SHAPE = (256, 320, 3)

_global_state = threading.Lock()
if hasattr(os, "register_at_fork"):  # a DataLoader worker must not inherit the lock while another thread holds it
    os.register_at_fork(
        before=_global_state.acquire, after_in_parent=_global_state.release, after_in_child=_global_state.release
    )


class ExternalEffect(Effect):
    """A class of another library, by name. It is tried when the step is made, so that a mistake shows up then."""

    textured = True
    holds_gil = True

    _reserved_args: ClassVar[Mapping[str, str]]
    """Arguments that are not the user's to set, each with the reason."""

    args: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for the library's class."""

    @property
    def _class_name(self) -> str:
        raise NotImplementedError

    def versions(self) -> dict[str, str]:
        return super().versions() | {self.name: str(import_extra(self.name).__version__)}

    @classmethod
    def catalogue(cls) -> Mapping[str, type]:
        """Every class that a name can reach, allowed or not."""
        raise NotImplementedError

    @classmethod
    def refusal(cls, class_name: str) -> str | None:
        """Why a class of the catalogue cannot be a step whatever its arguments, if it cannot."""
        raise NotImplementedError

    @classmethod
    def allowed(cls) -> list[str]:
        """The names that a recipe can use."""
        return sorted(class_name for class_name in cls.catalogue() if not cls.refusal(class_name))

    def _refusal_of_args(self) -> str | None:
        raise NotImplementedError

    def _make(self, seed: int) -> Callable[[Pixels], Any]:
        """The library's object, seeded, as a function of an image that it may overwrite."""
        raise NotImplementedError

    @contextmanager
    def _own_generators(self, seed: int) -> Iterator[None]:
        """Stand in for the library's process-wide generators, if it has any."""
        yield

    @model_validator(mode="before")
    @classmethod
    def _tuples_are_lists(cls, given: Any) -> Any:
        if isinstance(given, dict) and "args" in given:
            return {**given, "args": convert_sequences(given["args"], list)}
        return given

    @model_validator(mode="after")
    def _vet(self) -> Self:
        if self._class_name not in self.catalogue():
            raise ValueError(self._unknown_name())
        if reason := self.refusal(self._class_name):
            raise ValueError(f"{self._title} is refused: {reason}")
        self._check_arg_names()
        with self._blaming_the_library():
            reason = self._refusal_of_args()
        if reason:
            raise ValueError(f"{self._title} is refused: {reason}")
        with self._blaming_the_library(), self._fenced(0), warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)  # Albumentations replaces a bad value and only warns
            warnings.filterwarnings("ignore", ".* is a specialized version of")  # advice, not a complaint
            self._make(0)
        self.apply(np.random.default_rng(0).integers(256, size=_TRIAL_SHAPE, dtype=np.uint8), seed=0)
        return self

    def __hash__(self) -> int:
        return hash((self._title, self.probability))  # `args` is a dict

    def _unknown_name(self) -> str:
        allowed = self.allowed()
        for qualified in allowed:
            if qualified.endswith(f".{self._class_name}"):  # too unlike the bare name for `unknown` to find
                return f"unknown {self.name} name '{self._class_name}'. Did you mean '{qualified}'?"
        return unknown(f"{self.name} name", self._class_name, allowed)

    def _check_arg_names(self) -> None:
        parameters = signature(self.catalogue()[self._class_name]).parameters
        settable = [name for name in parameters if name not in self._reserved_args]
        for name in self.args:
            if name in self._reserved_args:
                raise ValueError(f"{self._title}: '{name}' cannot be set: {self._reserved_args[name]}")
            if name not in settable:
                raise ValueError(f"{self._title}: {unknown('argument', name, settable)}")

    def apply(self, image: Pixels, *, seed: int) -> Pixels:
        height, width = image.shape[:2]
        margins = ((0, max(_SMALLEST_SIDE - height, 0)), (0, max(_SMALLEST_SIDE - width, 0)), (0, 0))
        padded = np.pad(image, margins, mode="edge")  # always a copy
        # OpenCV's generator cannot be saved and restored, but each thread has its own: so use a new thread.
        with self._blaming_the_library(), self._fenced(seed), ThreadPoolExecutor(1) as fresh:
            result = fresh.submit(self._run, padded, seed).result()
        if result.shape != padded.shape:
            raise WeathersynError(
                f"{self._title} is refused: it changes the image's shape, so the boxes would be wrong"
            )
        if result.dtype != np.uint8:
            raise WeathersynError(f"{self._title} is refused: it gives {result.dtype} pixels, and steps need uint8")
        return np.ascontiguousarray(result[:height, :width])

    def _run(self, image: Pixels, seed: int) -> Pixels:
        import cv2

        cv2.setRNGSeed(seed % 2**31)
        return np.asarray(self._make(seed)(image))

    @property
    def _title(self) -> str:
        return f"{self.name} {self._class_name}"

    @contextmanager
    def _fenced(self, seed: int) -> Iterator[None]:
        with _global_state, self._own_generators(seed):
            yield

    @contextmanager
    def _blaming_the_library(self) -> Iterator[None]:
        try:
            yield
        except (MemoryError, WeathersynError):
            raise
        except Exception as error:  # the libraries signal a bad argument with every kind, even bare Exception
            raise WeathersynError(f"{self._title} fails with the args {self.args}: {_explain(error)}") from error


def _explain(error: BaseException) -> str:
    if errors := getattr(error.__cause__, "errors", None):  # pydantic's, whose full text ends in links
        return "; ".join(f"{'.'.join(map(str, each['loc'])) or 'args'}: {each['msg']}" for each in errors())
    return " ".join(str(error).split()) or type(error).__name__


def convert_sequences(value: Any, convert: Callable[[list[Any]], Any]) -> Any:
    """`value` with every list and tuple in it converted, innermost first."""
    if isinstance(value, dict):
        return {key: convert_sequences(item, convert) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return convert([convert_sequences(item, convert) for item in value])
    return value


def public_subclasses(module: ModuleType, base: type) -> dict[str, type]:
    members = vars(module).items()
    return {
        name: member
        for name, member in members
        if isinstance(member, type) and issubclass(member, base) and not name.startswith("_")
    }
