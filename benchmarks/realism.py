"""How close is a recipe's weather to real dashcam weather? `python -m benchmarks.realism [RECIPE...]`.

The figure is the distance from weathered clear frames to the real set, over the distance from the plain clear frames to
it, in the features of DINOv2. So 0 is the real thing, and 1 is no better than doing nothing.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from transformers import AutoModel

import weathersyn
from benchmarks.weather import HALVES, in_half
from weathersyn._utils import markdown
from weathersyn.datasets.images import load
from weathersyn.depth.photo import Photo
from weathersyn.depth.source import DepthSource
from weathersyn.render import Renderer

REAL = {"night": "road_night", "rain": "road_rainy", "snow": "road_snowy"}
GOALS = {"night": 0.15, "rain": 0.55, "snow": 0.9}
CLEAR_SPLIT = {"tune": "train", "report": "test"}
SIZE = 294, 168
MEAN, SD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def features(model, images) -> np.ndarray:
    """Pooled and of length 1."""
    small = np.array([cv2.resize(image, SIZE, interpolation=cv2.INTER_AREA) for image in images])
    pixels = torch.from_numpy((small / np.float32(255) - MEAN) / SD).permute(0, 3, 1, 2).to(model.dtype)
    with torch.inference_mode():
        pooled = torch.cat([model(batch).pooler_output for batch in pixels.split(8)])
    return torch.nn.functional.normalize(pooled.double()).numpy()


def distance(first: np.ndarray, second: np.ndarray) -> float:
    """The squared distance between the two sets' means, less what their sampling adds to it."""
    sampling = sum(rows.var(axis=0, ddof=1).sum() / len(rows) for rows in (first, second))
    return float(((first.mean(axis=0) - second.mean(axis=0)) ** 2).sum() - sampling)


def ratio(weathered: np.ndarray, clear: np.ndarray, real: np.ndarray) -> str:
    """With a 90% interval, from its values on random halves of both sets."""
    rng, halves = np.random.default_rng(0), []
    for _ in range(200):
        ours, theirs = (rng.permutation(len(rows))[: len(rows) // 2] for rows in (clear, real))
        halves.append(distance(weathered[ours], real[theirs]) / distance(clear[ours], real[theirs]))
    low, high = np.percentile(halves, [5, 95])
    return f"{distance(weathered, real) / distance(clear, real):.2f} ({low:.2f} to {high:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=["dashcam", "realistic"])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--half", choices=HALVES, default="report", help="change recipes by 'tune' alone")
    parser.add_argument("--frames", type=int, default=199, help="of the clear set")
    options = parser.parse_args()
    model = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    every = weathersyn.read_dataset(options.data / "road_clear").samples
    samples = [sample for sample in every if sample.split == CLEAR_SPLIT[options.half]][: options.frames]
    images = list(map(load, samples))
    clear = features(model, images)
    real = {
        name: features(model, map(load, in_half(weathersyn.read_dataset(options.data / folder).samples, options.half)))
        for name, folder in REAL.items()
    }
    rows = [[name, len(real[name]), GOALS[name]] for name in REAL]
    for recipe in map(weathersyn.load_recipe, options.recipes):
        depth, photos = DepthSource.prepare(recipe.depth, [Photo(sample.name, "", sample) for sample in samples])
        renderer = Renderer(recipe.synthetic_conditions, recipe.seed, depth)
        scenes = [renderer.scene(image, photo.name, photo) for image, photo in zip(images, photos, strict=True)]
        for row, name in zip(rows, REAL, strict=True):
            row.append(ratio(features(model, (renderer.render(scene, name)[0] for scene in scenes)), clear, real[name]))
    print(markdown.table(["Weather", "Real frames", "Goal", *options.recipes], rows))


if __name__ == "__main__":
    main()
