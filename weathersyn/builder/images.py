"""The work on one scene: decode it once, then weather, encode and write each of its conditions."""

import json
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b, sha256
from typing import Self

import msgspec
import numpy as np
from msgspec.structs import replace

from weathersyn._utils.output import write_file
from weathersyn._utils.parallel import keep_freed_frames
from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import derive_seed
from weathersyn.builder.plan import BuildPlan, Gauge, PlannedScene
from weathersyn.builder.versions import library_versions
from weathersyn.datasets.formats import voc
from weathersyn.datasets.formats.yolo import YoloWriter
from weathersyn.datasets.images import encode, load, required, shrink
from weathersyn.datasets.manifest import files_of
from weathersyn.datasets.masks import mask_bytes, mask_suffix
from weathersyn.datasets.model import Sample
from weathersyn.depth.settings import CHOICE_OF_SOURCE
from weathersyn.depth.source import DepthSource
from weathersyn.effects.base import Drawn, Step
from weathersyn.effects.versions import effect_versions
from weathersyn.errors import WeathersynError
from weathersyn.recipe.schema import Output
from weathersyn.recipe.steps import dump_step

_SPOTS = np.arange(1, 17) * (5**0.5 - 1) / 2 % 1  # spread evenly, and in step with no row or channel
_encode = msgspec.json.Encoder(enc_hook=str).encode
_pack = msgspec.msgpack.Encoder(enc_hook=bytes).encode


def weather_seed(recipe_seed: int, sample: Sample, condition: str) -> int:
    return derive_seed(recipe_seed, sample.name, condition)


@dataclass(frozen=True)
class Renderer:
    root: str | None
    """None writes nothing."""
    seed: int
    steps: dict[str, Step]
    classes: list[str]
    yolo: YoloWriter
    mask_folders: dict[str, str]
    output: Output
    min_contrast: float
    depth: DepthSource | None
    versions: dict[str, str]
    """As the planning process has them, which a worker on another machine may not."""

    @classmethod
    def for_plan(cls, plan: BuildPlan, root: str | None) -> Self:
        recipe, steps = plan.recipe, plan.recipe.synthetic_conditions
        versions = library_versions() | effect_versions(steps.values())
        labels = plan.dataset.classes, plan.yolo, plan.mask_folders
        return cls(root, recipe.seed, steps, *labels, recipe.output, recipe.min_contrast, plan.depth, versions)

    @cached_property
    def _condition_inputs(self) -> dict[str | None, bytes]:
        """None stands for any real condition."""
        shared = [self.seed, self.output.of_images(), library_versions(), self.output.voc and self.classes]
        own = {name: [dump_step(step), effect_versions([step])] for name, step in self.steps.items()}
        return {name: _digest([shared, inputs]) for name, inputs in [*own.items(), (None, None)]}

    @cached_property
    def _depth_inputs(self) -> dict[str, bytes]:
        settings = self.depth.settings.model_dump(exclude=CHOICE_OF_SOURCE) if self.depth else None
        using = (name for name, step in self.steps.items() if step.needs_depth())
        return dict.fromkeys(using, _digest(settings))

    def keys(self, scene: PlannedScene) -> list[str]:
        """For each condition, a hash of all that its files are made from. An image whose key is known is done."""
        sample, least = scene.sample, scene.least_contrast(self.min_contrast)
        boxes = [(box.key, self.yolo.ids.get(box.label)) for box in sample.boxes]
        about = self.output.voc and [sample.attributes, [box.attributes for box in sample.boxes]]
        inputs = _encode([sample.name, scene.sha256, sample.split, scene.stem, boxes, about, float(least)])
        start = blake2b(inputs, digest_size=12)
        if self.yolo.task != "detect":
            start.update(_pack([self.yolo.task, self.yolo.kpt_shape, [box.shape for box in sample.boxes]]))
        if sample.masks:
            layers = [(self.mask_folders[layer], mask.orientation) for layer, mask in sample.masks.items()]
            start.update(_encode([layers, scene.mask_hashes]))
        depth = _encode(self.depth.record(scene.photo)) if self.depth and scene.photo else b""
        keys = []
        for condition in scene.conditions:
            digest = start.copy()
            digest.update(condition.encode() + self._condition_inputs[None if scene.origin.is_real else condition])
            digest.update(self._depth_inputs[condition] + depth if condition in self._depth_inputs else b"")
            keys.append(digest.hexdigest())
        return keys

    @cached_property
    def _other_versions(self) -> list[str]:
        here = library_versions() | effect_versions(self.steps.values())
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
        view, depth = None, None
        if self.depth and scene.photo:
            view = self.depth.view(scene.photo, derive_seed(self.seed, sample.name))
            depth = self.depth.record(scene.photo)
        gauge, spots, lines = Gauge(image, sample.boxes), (_SPOTS * image.size).astype(np.intp), []
        rows = self.yolo.label_text(sample)
        masks = {
            (self.mask_folders[layer], mask_suffix(mask)): mask_bytes(mask, (sample.width, sample.height))
            for layer, mask in (sample.masks or {}).items()
        }
        for condition, key in zip(scene.conditions, self.keys(scene), strict=True):
            seed, weathered, drawn = weather_seed(self.seed, sample, condition), image, list[Drawn]()
            percents, measured = b"", dict[str, object]()
            if not scene.origin.is_real:
                weathered, drawn = self.steps[condition].render(image, seed, view)
                percents = gauge.percents(weathered)
                measured["contrast"] = [percent / 100 for percent in percents]
                if depth and _used_depth(self.steps[condition], drawn):
                    measured["depth"] = depth
            line = {
                "image": scene.file(condition, self.output.format),
                "source": scene.origin.path_of(sample),
                **({"source_name": scene.origin.name} if scene.origin.name else {}),
                **({"source_orientation": sample.orientation} if sample.orientation != 1 else {}),
                "split": sample.split,
                "condition": condition,
                "real": scene.origin.is_real,
                "seed": str(seed),  # as text, since many JSON readers round such large numbers
                "parameters": drawn,
                **measured,
                **self._write(replace(scene, conditions=(condition,), contrast=percents), weathered, rows, masks),
                "source_sha256": scene.sha256,
                "spots": weathered.take(spots).tobytes().hex(),
                "key": key,
            }
            lines.append(_encode(line) + b"\n")
        return lines

    def _write(
        self, scene: PlannedScene, pixels: Pixels, rows: bytes, masks: dict[tuple[str, str], bytes]
    ) -> dict[str, object]:
        """The files of a scene with one condition.

        `rows` are its YOLO labels if no box was erased, and `masks` are given by their folder and suffix.
        """
        [condition], output = scene.conditions, self.output
        data, labels = encode(pixels, f".{output.format}", output.quality).data, [rows]
        if output.voc or scene.erased(condition, self.min_contrast):
            copy = scene.copy(condition, output.format, self.min_contrast)
            labels = [self.yolo.label_text(copy), *([voc.label_text(copy, self.classes)] if output.voc else [])]
        labels += masks.values()
        mask_files = [folder + scene.file(condition, suffix[1:]).removeprefix("images") for folder, suffix in masks]
        if self.root:
            image_file, *label_files = files_of(scene.file(condition, output.format), output.voc, mask_files)
            write_file(f"{self.root}/{image_file}", data)
            for name, text in zip(label_files, labels, strict=True):
                write_file(f"{self.root}/{name}", text)
        joined = b"".join(labels)
        return {
            **({"masks": mask_files} if masks else {}),
            "sha256": sha256(data).hexdigest(),
            "labels_sha256": sha256(joined).hexdigest(),
            "bytes": len(data) + len(joined),
        }


def _digest(settings: object) -> bytes:
    """A default of 80 comes back from a built dataset's recipe as 80.0."""
    return sha256(_encode(json.loads(_encode(settings), parse_int=lambda text: f"{text}.0", parse_float=str))).digest()


def _used_depth(step: Step, drawn: list[Drawn]) -> bool:
    applied = {one["effect"] for one in drawn}
    return any(effect.uses_depth and effect.name in applied for effect in step.effects())
