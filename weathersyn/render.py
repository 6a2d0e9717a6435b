"""An image under a condition: its scene, its seeds, and a fingerprint of all that its pixels depend on."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from hashlib import sha256
from importlib.metadata import version
from typing import Any, Literal, NamedTuple

import cv2
import msgspec

from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import derive_seed
from weathersyn.depth.cache import LayoutCache
from weathersyn.depth.photo import Photo
from weathersyn.depth.settings import CHOICE_OF_SOURCE
from weathersyn.depth.source import DepthSource
from weathersyn.depth.view import View
from weathersyn.effects.base import Drawn, Step
from weathersyn.recipe.steps import dump_step

encode_json = msgspec.json.Encoder(enc_hook=str).encode


class Scene(NamedTuple):
    """A clear image with what all of its conditions share."""

    image: Pixels
    identity: str | int
    """What its seeds derive from, such as its name."""
    view: View | None = None


@dataclass(frozen=True)
class Renderer:
    """Applies conditions for builds, previews, live weather, sweeps and fits."""

    conditions: Mapping[str, Step]
    seed: int = 0
    depth: DepthSource | None = None
    seeding: Literal["per condition", "per image", "given"] = "per condition"
    """With one seed per image, conditions differ by their parameters alone. A given one is the scene's identity."""
    stored_as: tuple[object, object] = None, None
    """The settings of the image and label files, which a build's fingerprints cover too."""
    graded: bool = False
    """Whether conditions that differ by a last number, such as fog_1 and fog_2, share their seeds."""
    layouts: LayoutCache | None = None
    """For images that come again, as in each epoch."""

    def scene(
        self, image: Pixels, identity: str | int, photo: Photo | None = None, measured: View | None = None
    ) -> Scene:
        """Find the image's distances, sky and ground, if there is a source of depth and a `photo` that it prepared.

        The map in `measured` takes the place of the photo's. The layout of a sample without a name is not kept.
        """
        if not (self.depth and photo):
            return Scene(image, identity)
        from weathersyn.depth.scene import find_scene, scene_from

        layouts = self.layouts if photo.sample.name else None
        if layouts and (layout := layouts.get(photo.sample.name)):
            return Scene(image, identity, scene_from(layout, image, self.depth.settings.geometry))
        view = self.depth.view(photo)
        if measured:
            view = replace(view, measured=measured.measured, is_relative=measured.is_relative)
        found = find_scene(image, view)
        if layouts:
            layouts.put(photo.sample.name, found.layout)
        return Scene(image, identity, found)

    def seed_of(self, identity: str | int, condition: str) -> int:
        if self.seeding == "given":
            return int(identity)
        if self.seeding == "per image":
            return derive_seed(self.seed, identity)
        return derive_seed(self.seed, identity, family_of(condition) if self.graded else condition)

    def render(self, scene: Scene, condition: str) -> tuple[Pixels, list[Drawn]]:
        """Weather the scene, and list what each applied effect drew."""
        return self.conditions[condition].render(scene.image, self.seed_of(scene.identity, condition), scene.view)

    def fingerprint(self, condition: str | None, photo: Photo | None = None) -> bytes:
        """Equal whenever the same image and identity give the same pixels. None stands for no synthetic weather."""
        settings, uses_depth = self._fingerprints[condition]
        if uses_depth and self.depth and photo:
            return settings + self.depth.fingerprint(photo)
        return settings

    @cached_property
    def _fingerprints(self) -> dict[str | None, tuple[bytes, bool]]:
        images, labels = self.stored_as
        shared = [self.seed, images, library_versions(), labels]
        depth = _digest(self.depth.settings.model_dump(exclude=CHOICE_OF_SOURCE) if self.depth else None)
        found: dict[str | None, tuple[bytes, bool]] = {None: (_digest([shared, None]), False)}
        for name, step in self.conditions.items():
            parts = [shared, [dump_step(step), _effect_versions(step)]]
            own = _digest([*parts, "graded"] if self.graded else parts)
            found[name] = (own + depth, True) if step.needs_depth() else (own, False)
        return found

    def versions(self) -> dict[str, str]:
        """Of every library and effect that the pixels depend on."""
        return library_versions() | _effect_versions(*self.conditions.values())

    def describe(self) -> tuple[dict[str, Any], dict[str, str]]:
        """The steps, and the versions of the effects that are past their first or are the user's.

        It names the weather and no library, for what must outlast an upgrade: image ids, and a run's record.
        """
        versions = _effect_versions(*self.conditions.values())
        raised = {name: number for name, number in versions.items() if name.startswith("effect ") and number != "1"}
        return {name: dump_step(step) for name, step in self.conditions.items()}, raised


def family_of(condition: str) -> str:
    """The name of a graded condition without its level."""
    return re.sub(r"[_-]\d+$", "", condition)


@cache
def library_versions() -> dict[str, str]:
    return {"numpy": version("numpy"), "numba": version("numba"), "opencv": cv2.__version__}


def _effect_versions(*steps: Step) -> dict[str, str]:
    return {name: number for step in steps for effect in step.effects() for name, number in effect.versions().items()}


def _digest(settings: object) -> bytes:
    """A default of 80 comes back from a built dataset's recipe as 80.0."""
    numbers_as_text = json.loads(encode_json(settings), parse_int=lambda text: f"{text}.0", parse_float=str)
    return sha256(encode_json(numbers_as_text)).digest()
