"""What every effect shares: checking the image, seeding, drawing parameters and recording them."""

import secrets
import sys
from functools import cache
from hashlib import sha256
from inspect import Parameter, Signature, cleandoc
from pathlib import Path
from types import CodeType, FunctionType
from typing import Annotated, Any, ClassVar, Literal, NoReturn, cast

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from pydantic.fields import FieldInfo

from weathersyn._utils import notebook
from weathersyn._utils.callers import calling_modules
from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import derive_seed
from weathersyn._utils.settings import Settings
from weathersyn.depth import Geometry, View
from weathersyn.depth.view import view_for
from weathersyn.effects.ranges import Between
from weathersyn.errors import WeathersynError

Drawn = dict[str, Any]


class Step(Settings):
    """Anything that can stand in a condition: an effect, a sequence or a choice."""

    name: ClassVar[str]

    probability: Annotated[float, Field(ge=0, le=1)] = 1.0
    """The chance that this step is applied to an image."""

    def __call__(
        self,
        image: ArrayLike,
        seed: int | None = None,
        *,
        depth: View | Geometry | ArrayLike | None = None,
        shape: object = None,
    ) -> Pixels:
        """Weather an RGB (H x W x 3) or grey (H x W, H x W x 1) uint8 image into a new array of the same shape.

        The same seed gives the same pixels. Without one, every call draws again. `depth` is a map in metres, a
        `Geometry` or a `View`, for the physical effects, which otherwise estimate it from the image. `shape` is
        ignored: `albumentations.Lambda` passes it.
        """
        if next(calling_modules(), "").startswith("torchvision.transforms.v2"):
            # There a second argument is the sample's target, which as a class's number would pass for a seed.
            if seed is not None:
                return cast(Pixels, self.as_torchvision()(image, seed))
            if not isinstance(image, np.ndarray) and not hasattr(image, "getbands"):
                return cast(Pixels, self.as_torchvision()(image))
        pixels = checked_pixels(image)
        if pixels.shape[2:] != (3,):
            import cv2

            weathered = self(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB), seed, depth=depth)
            return np.asarray(cv2.cvtColor(weathered, cv2.COLOR_RGB2GRAY), np.uint8).reshape(pixels.shape)
        rgb = np.ascontiguousarray(pixels)
        view = None if depth is None else view_for(depth, *rgb.shape[:2])
        weathered, _ = self.render(rgb, secrets.randbits(63) if seed is None else checked_seed(seed), view)
        return weathered.copy() if weathered is rgb else weathered

    def render(self, image: Pixels, seed: int, view: View | None = None) -> tuple[Pixels, list[Drawn]]:
        """Weather a contiguous RGB image, and list what each applied effect drew. If none applies, returns `image`."""
        if self.probability < 1 and derive_seed(seed, "probability") >= self.probability * 2**63:
            return image, []
        if self.needs_depth():  # here, so that every step of a sequence gets the scene of the clear image
            from weathersyn.depth.scene import find_scene

            view = find_scene(image, view)
        return self._render(image, seed, view)

    def _render(self, image: Pixels, seed: int, view: View | None) -> tuple[Pixels, list[Drawn]]:
        raise NotImplementedError

    def effects(self) -> list["Effect"]:
        """Every effect that this step may apply."""
        raise NotImplementedError

    def needs_depth(self) -> bool:
        return any(effect.uses_depth for effect in self.effects())

    def as_albumentations(self, p: float = 1.0, *, channels: Literal["auto", "rgb", "bgr"] = "auto") -> Any:
        """This step as a transform for `albumentations.Compose`, seeded by it and applied with probability `p`."""
        from weathersyn.augmentation.random_weather import RandomWeather

        return RandomWeather.of_step(self).as_albumentations(p, channels=channels)

    def as_torchvision(self) -> Any:
        """This step as a transform of `torchvision.transforms.v2`, seeded by torch's generator."""
        from weathersyn.augmentation.random_weather import RandomWeather

        return RandomWeather.of_step(self).as_torchvision()

    @property
    def available_keys(self) -> NoReturn:
        """The first thing that `albumentations.Compose` asks of a transform, and so the place to say what it needs."""
        raise AttributeError("albumentations.Compose needs a transform: give it step.as_albumentations()")


class Effect(Step):
    """One kind of weather. A subclass declares its parameters as fields and implements `apply`."""

    version: ClassVar[int] = 1
    """Raised whenever the same parameters and seed would give other pixels."""

    textured: ClassVar[bool] = False
    """Whether `apply` needs randomness of its own, which it gets as the drawn value `seed`."""

    restless: ClassVar[bool] = False
    """Whether `apply` also takes `frame`, its number in a video, to draw its noise or its drops anew in each."""

    holds_gil: ClassVar[bool] = False
    """Whether the work is in Python, so that a build needs processes rather than threads to use every core."""

    uses_depth: ClassVar[bool] = False
    """Whether `apply` takes the image's `SceneMaps`, which are a `View`, as its second argument."""

    sweep_range: ClassVar[tuple[str, float, float] | None] = None
    """The parameter that grades it, and the values from mild to severe that a sweep takes by default."""

    fit_ranges: ClassVar[dict[str, tuple[float, float]]] = {}
    """The parameters that `fit` seeks, and between which values."""

    summary: ClassVar[str] = ""
    """The class's docstring, before the list of its parameters is added to that."""

    code_hash: ClassVar[str] = ""
    """Set for a user's effect, so that an edit counts as a new version."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        if not cls.__module__.startswith("weathersyn."):
            cls.code_hash += _code_hash(cls)
        fields, cls.summary = cls.model_fields.items(), cleandoc(cls.__doc__ or "")
        parameters = [Parameter(name, Parameter.KEYWORD_ONLY, default=_default(field)) for name, field in fields]
        listed = (f"    {one}\n        {cls.model_fields[one.name].description or ''}" for one in parameters)
        cls.__doc__ = "\n".join([cls.summary, "", "Parameters:", *listed])
        cls.model_config["json_schema_extra"] = {"description": cls.summary}
        cls.__signature__ = Signature(parameters)  # which pydantic would set only when the class is first used

    def versions(self) -> dict[str, str]:
        """What this effect's pixels depend on, besides its parameters and the libraries that every build uses."""
        return {f"effect {self.name}": f"{self.version}+{self.code_hash}" if self.code_hash else str(self.version)}

    def draw(self, rng: np.random.Generator) -> Drawn:
        """One value for each range, as JSON values: the keyword arguments of `apply`."""
        drawn = {name: bounds.draw(getattr(self, name), rng) for name, bounds in _ranges(type(self)).items()}
        if self.textured:
            drawn["seed"] = int(rng.integers(2**53))  # what JSON readers hold exactly
        return drawn

    def apply(self, image: Pixels, *args: Any, **drawn: Any) -> Pixels:
        """A new RGB image, determined by the arguments alone. `image` may be read-only."""
        raise NotImplementedError

    def _render(self, image: Pixels, seed: int, view: View | None) -> tuple[Pixels, list[Drawn]]:
        drawn = self.draw(np.random.default_rng(derive_seed(seed, self.name)))
        if self.restless and view and view.moment:
            drawn["frame"] = view.moment.frame
        lent = image.view()
        lent.flags.writeable = False  # other conditions start from the same pixels
        weathered = self.apply(lent, view, **drawn) if self.uses_depth else self.apply(lent, **drawn)
        if getattr(weathered, "dtype", None) != np.uint8 or weathered.shape != image.shape:
            got = (
                f"{weathered.dtype} {weathered.shape}"
                if isinstance(weathered, np.ndarray)
                else type(weathered).__name__
            )
            raise WeathersynError(
                f"{self.name}: expected `apply` to return a uint8 array of shape {image.shape}, got {got}"
            )
        weathered = weathered if weathered.flags.writeable and weathered.flags.c_contiguous else weathered.copy()
        return weathered, [{"effect": self.name, **drawn}]

    def effects(self) -> list["Effect"]:
        return [self]

    def _repr_html_(self) -> str:
        fields = type(self).model_fields.items()
        rows = ([name, getattr(self, name), field.description or ""] for name, field in fields)
        return notebook.paragraphs(f"{self.name}: {self.summary}") + notebook.table(
            ["Parameter", "Value", "Meaning"], rows
        )


def checked_pixels(image: ArrayLike) -> Pixels:
    """An RGB or grey uint8 image, which may be Pillow's, as an array."""
    # As an array, a Pillow image with a palette is its indices, which would pass for grey levels.
    pixels = np.asarray(cast(Any, image).convert("RGB") if getattr(image, "mode", None) == "P" else image)
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,)) or not pixels.size:
        advice = ". For tensors, use as_torchvision()" if hasattr(image, "permute") else ""
        raise WeathersynError(
            "expected a uint8 image of shape H x W x 3 (RGB) or H x W (grey), "
            f"got {pixels.dtype} {pixels.shape}{advice}"
        )
    return pixels


def checked_seed(seed: Any) -> int:
    try:
        return int(seed)
    except (TypeError, ValueError, RuntimeError):
        raise WeathersynError(
            f"`seed`: expected a whole number, got a {type(seed).__name__}. "
            "For a transform of an image and its target, use as_torchvision()"
        ) from None


def _default(field: FieldInfo) -> object:
    return Parameter.empty if field.is_required() else field.get_default(call_default_factory=True)


@cache
def _ranges(effect: type[Effect]) -> dict[str, Between]:
    fields = effect.model_fields.items()
    return {name: mark for name, field in fields for mark in field.metadata if isinstance(mark, Between)}


def _code_hash(kind: type) -> str:
    """Of the class's file, or where it has none, as in a notebook, of its own functions."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if file and Path(file).is_file():
        return sha256(Path(file).read_bytes()).hexdigest()[:12]

    def content(code: object) -> object:
        return (code.co_code, code.co_names, list(map(content, code.co_consts))) if isinstance(code, CodeType) else code

    functions = [one.__code__ for one in vars(kind).values() if isinstance(one, FunctionType)]
    return sha256(repr(list(map(content, functions))).encode()).hexdigest()[:12]
