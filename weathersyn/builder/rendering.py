"""The work on one scene: decode it once, then weather, encode and write each of its conditions."""

from dataclasses import dataclass
from hashlib import sha256

import msgspec

from weathersyn.builder.planning import Scene
from weathersyn.datasets.formats import voc, yolo
from weathersyn.datasets.images import encode, load, required, shrink
from weathersyn.datasets.model import Sample
from weathersyn.effects import Step
from weathersyn.output import write_file
from weathersyn.recipe.schema import Output
from weathersyn.seeds import derive_seed


def weather_seed(recipe_seed: int, sample: Sample, condition: str) -> int:
    return derive_seed(recipe_seed, sample.name, condition)


@dataclass(frozen=True)
class Renderer:
    root: str
    seed: int
    steps: dict[str, Step]
    classes: list[str]
    output: Output

    def __call__(self, scene: Scene) -> bytes:
        """Write the scene's images and labels, and return its lines of the manifest."""
        sample, suffix = scene.sample, self.output.format
        with required(sample):
            image = shrink(load(sample), (sample.width, sample.height))
        rows = yolo.label_text(sample, {name: id for id, name in enumerate(self.classes)})
        lines = []
        for condition in scene.conditions:
            seed = weather_seed(self.seed, sample, condition)
            weathered, drawn = (image, []) if scene.origin.is_real else self.steps[condition].render(image, seed)
            data = encode(weathered, f".{suffix}", self.output.quality).data
            self._write(scene.file("images", condition, suffix), data)
            self._write(scene.file("labels", condition, "txt"), rows)
            if self.output.voc:
                labels = voc.label_text(scene.copy(condition, suffix), self.classes)
                self._write(scene.file("voc", condition, "xml"), labels)
            lines.append(
                {
                    "image": scene.file("images", condition, suffix),
                    "source": scene.origin.path_of(sample),
                    **({"source_name": scene.origin.name} if scene.origin.name else {}),
                    "split": sample.split,
                    "condition": condition,
                    "real": scene.origin.is_real,
                    "seed": str(seed),  # as text, since many JSON readers round such large numbers
                    "parameters": drawn,
                    "sha256": sha256(data).hexdigest(),
                    "source_sha256": scene.sha256,
                }
            )
        return msgspec.json.Encoder().encode_lines(lines)

    def _write(self, name: str, data: bytes | memoryview) -> None:
        write_file(f"{self.root}/{name}", data)
