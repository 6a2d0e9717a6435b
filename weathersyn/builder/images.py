"""The work on one scene: decode it once, then weather, encode and write each of its conditions."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import blake2b, sha256
from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from weathersyn._utils.output import write_file
from weathersyn._utils.parallel import keep_freed_frames
from weathersyn._utils.pixels import Pixels
from weathersyn.builder.plan import BuildPlan, PlannedScene
from weathersyn.datasets.formats import voc
from weathersyn.datasets.formats.yolo import YoloWriter
from weathersyn.datasets.images import encode, load, required, shrink
from weathersyn.datasets.manifest import ManifestLine
from weathersyn.datasets.masks import mask_bytes, mask_suffix
from weathersyn.depth.view import View
from weathersyn.effects.base import Drawn, Step
from weathersyn.effects.contrast import ContrastMeter
from weathersyn.errors import WeathersynError
from weathersyn.recipe.schema import Output
from weathersyn.render import Renderer, Scene, encode_json

_SPOTS = np.arange(1, 17) * (5**0.5 - 1) / 2 % 1  # spread evenly, and in step with no row or channel
_pack = msgspec.msgpack.Encoder(enc_hook=bytes).encode


@dataclass(frozen=True)
class SceneWriter:
    """What a worker needs of the plan, which is small whatever the number of images."""

    root: str | None
    """None writes nothing."""
    renderer: Renderer
    classes: list[str]
    yolo: YoloWriter
    mask_folders: dict[str, str]
    output: Output
    min_contrast: float
    versions: dict[str, str]
    """As the planning process has them, which a worker on another machine may not."""

    @classmethod
    def for_plan(cls, plan: BuildPlan, root: str | None) -> Self:
        recipe, renderer, labels = plan.recipe, plan.renderer, (plan.dataset.classes, plan.yolo, plan.mask_folders)
        return cls(root, renderer, *labels, recipe.output, recipe.min_contrast, renderer.versions())

    def keys(self, scene: PlannedScene) -> list[str]:
        """For each condition, a hash of all that its files are made from. An image whose key is known is done."""
        sample, least = scene.sample, scene.least_contrast(self.min_contrast)
        boxes = [(box.key, self.yolo.ids.get(box.label)) for box in sample.boxes]
        about = self.output.voc and [sample.attributes, [box.attributes for box in sample.boxes]]
        inputs = encode_json([sample.name, scene.sha256, sample.split, scene.stem, boxes, about, float(least)])
        start = blake2b(inputs, digest_size=12)
        if self.yolo.task != "detect":
            start.update(_pack([self.yolo.task, self.yolo.kpt_shape, [box.shape for box in sample.boxes]]))
        if sample.masks:
            layers = [(self.mask_folders[layer], mask.orientation) for layer, mask in sample.masks.items()]
            start.update(encode_json([layers, scene.mask_hashes]))
        if frame := scene.frame:
            first = frame.first and self.renderer.depth and self.renderer.depth.fingerprint(frame.first)
            start.update(encode_json([frame.clip, frame.moment, frame.first and frame.first.sha256, first]))
        keys = []
        for condition in scene.conditions:
            digest = start.copy()
            digest.update(condition.encode())
            digest.update(self.renderer.fingerprint(None if scene.origin.is_real else condition, scene.photo))
            keys.append(digest.hexdigest())
        return keys

    @cached_property
    def _other_versions(self) -> list[str]:
        here = self.renderer.versions()
        return [
            f"{name} {here.get(name)}, not {number}"
            for name, number in self.versions.items()
            if here.get(name) != number
        ]

    def __call__(self, scene: PlannedScene) -> list[bytes]:
        """Write the scene's images and labels, and return its lines of the manifest."""
        if self._other_versions:
            raise WeathersynError(f"a worker has {' and '.join(self._other_versions)}, and would give other pixels")
        keep_freed_frames()
        sample = scene.sample
        with required(sample):
            image = shrink(load(sample), (sample.width, sample.height))
        clear, rows = self._scene(scene, image), self.yolo.label_text(sample)
        meter = cache(lambda: ContrastMeter(image, [box.corners for box in sample.boxes]))
        masks = {
            (self.mask_folders[layer], mask_suffix(mask)): mask_bytes(mask, (sample.width, sample.height))
            for layer, mask in (sample.masks or {}).items()
        }
        lines = []
        for condition, key in zip(scene.conditions, self.keys(scene), strict=True):
            weathered, drawn = (image, []) if scene.origin.is_real else self.renderer.render(clear, condition)
            if scene.origin.is_real:
                percents = b""
            elif weathered is image or not sample.boxes:
                percents = bytes([100]) * len(sample.boxes)
            else:
                percents = as_percents(meter().contrast_left(weathered).tolist())
            copy = replace(scene, conditions=(condition,), contrast=percents)
            lines.append(encode_json(self._write(copy, key, weathered, drawn, rows, masks)) + b"\n")
        return lines

    def _scene(self, scene: PlannedScene, image: Pixels) -> Scene:
        """A frame owes nothing to its neighbours, so that frames can be written in any order, or after a kill."""
        frame, depth = scene.frame, self.renderer.depth
        if frame is None:
            return self.renderer.scene(image, scene.sample.name, scene.photo)
        if not (depth and scene.photo and frame.first):
            return Scene(image, frame.clip, View(moment=frame.moment))
        from weathersyn.depth.layout import Earlier
        from weathersyn.depth.scene import find_scene

        if (layout := self._first_layouts.get(frame.clip)) is None:
            first = frame.first.sample
            with required(first):
                pixels = shrink(load(first), (first.width, first.height))
            layout = self._first_layouts[frame.clip] = find_scene(pixels, depth.view(frame.first)).layout
        view = dataclasses.replace(depth.view(scene.photo), moment=frame.moment)
        return Scene(image, frame.clip, find_scene(image, view, Earlier(layout, 0)))

    @cached_property
    def _first_layouts(self) -> dict[str, Any]:
        return {}

    def _write(
        self,
        scene: PlannedScene,
        key: str,
        pixels: Pixels,
        drawn: list[Drawn],
        rows: bytes,
        masks: dict[tuple[str, str], bytes],
    ) -> ManifestLine:
        """Write the files of a scene with one condition.

        `rows` are its YOLO labels if no box was erased, and `masks` are given by their folder and suffix.
        """
        [condition], output, sample, renderer = scene.conditions, self.output, scene.sample, self.renderer
        data, labels = encode(pixels, f".{output.format}", output.quality).data, [rows]
        if output.voc or scene.erased(condition, self.min_contrast):
            copy = scene.copy(condition, output.format, self.min_contrast)
            labels = [self.yolo.label_text(copy), *([voc.label_text(copy, self.classes)] if output.voc else [])]
        labels += masks.values()
        joined = b"".join(labels)
        line = ManifestLine(
            image=scene.file(condition, output.format),
            source=scene.origin.path,
            source_name=scene.origin.name,
            source_orientation=sample.orientation,
            split=str(sample.split),
            condition=condition,
            real=scene.origin.is_real,
            seed=str(renderer.seed_of(scene.frame.clip if scene.frame else sample.name, condition)),
            parameters=drawn,
            contrast=None if scene.origin.is_real else [percent / 100 for percent in scene.contrast],
            masks=tuple(folder + scene.file(condition, suffix[1:]).removeprefix("images") for folder, suffix in masks),
            sha256=sha256(data).hexdigest(),
            labels_sha256=sha256(joined).hexdigest(),
            bytes=len(data) + len(joined),
            source_sha256=scene.sha256,
            spots=pixels.take((_SPOTS * pixels.size).astype(np.intp)).tobytes().hex(),
            key=key,
        )
        if renderer.depth and scene.photo and _used_depth(renderer.conditions[condition], drawn):
            line.depth = renderer.depth.record(scene.photo)
        if self.root:
            contents: list[bytes | memoryview] = [data, *labels]
            for name, content in zip(line.files(output.voc), contents, strict=True):
                write_file(f"{self.root}/{name}", content)
        return line


def as_percents(contrasts: Iterable[float]) -> bytes:
    """A byte for each box, since a build holds them for every image until it writes the annotations."""
    return bytes([int(contrast * 100 + 0.5) for contrast in contrasts])


def _used_depth(step: Step, drawn: list[Drawn]) -> bool:
    applied = {one["effect"] for one in drawn}
    return any(effect.uses_depth and effect.name in applied for effect in step.effects())
