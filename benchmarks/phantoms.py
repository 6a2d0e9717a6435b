"""Do the labels show through the weather? `python -m benchmarks.phantoms DATASET --model RUN --class NAME`.

Each test image is given the boxes of another, where it has no object of its own. It is weathered with these phantom
boxes and without them, from the same seed. A detector that was trained with the weather should fire on them as
rarely in the one as in the other.
"""

import argparse
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from pycocotools.mask import iou
from scipy.stats import binomtest

import weathersyn
from weathersyn._utils import markdown
from weathersyn.datasets.boxes import resized
from weathersyn.datasets.images import load
from weathersyn.depth import View
from weathersyn.depth.labels import labelled_objects
from weathersyn.depth.scene import find_scene
from weathersyn.detectors.environment import prepare
from weathersyn.effects import DepthFog, Dust, Rainfall, Snowfall

WEATHERS = {
    "fog": DepthFog(visibility_m=(30, 200)),
    "dust": Dust(visibility_m=(30, 200)),
    "rain": Rainfall(),
    "snow": Snowfall(cover=(0.5, 1)),
}
CONFIDENCE, OVERLAP = 0.25, 0.5


def overlaps(first: list, second: list, of_first: bool = False) -> np.ndarray:
    """The largest IoU of each of `first` with any of `second`, or the largest share of its own area."""
    if not (len(first) and len(second)):
        return np.zeros(len(first))
    boxes = ([[x0, y0, x1 - x0, y1 - y0] for x0, y0, x1, y1 in side] for side in (first, second))
    return iou(*boxes, [of_first] * len(second)).max(axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--model", type=Path, required=True, help="a run's folder")
    parser.add_argument("--class", dest="name", required=True)
    parser.add_argument("--rounds", type=int, default=2, help="how many other images lend their boxes, in turn")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    prepare()
    from ultralytics import YOLO

    model = YOLO(options.model / "weights/last.pt")
    [wanted] = [number for number, name in model.names.items() if name == options.name]
    samples = [sample for sample in weathersyn.read_dataset(options.dataset).samples if sample.split == "test"]
    rng, fired = np.random.default_rng(options.seed), {name: [] for name in WEATHERS}
    for seed, sample in enumerate(samples * options.rounds):
        other = samples[rng.integers(len(samples))]
        lent = resized(other.boxes, (other.width, other.height), (sample.width, sample.height))
        lent = [box for box in lent if box.label == options.name and not box.ignore]
        taken = overlaps([box.corners for box in lent], [box.corners for box in sample.boxes], of_first=True)
        if not (phantoms := [box for box, share in zip(lent, taken, strict=True) if share < 0.2]):
            continue
        image, corners = load(sample), [box.corners for box in phantoms]
        both = sample, replace(sample, boxes=sample.boxes + phantoms)
        scenes = [find_scene(image, View(objects=labelled_objects(one))) for one in both]
        for name, effect in WEATHERS.items():
            pictures = [np.ascontiguousarray(effect(image, seed, depth=scene)[..., ::-1]) for scene in scenes]
            found = model.predict(pictures, conf=CONFIDENCE, classes=[wanted], verbose=False)
            fired[name] += zip(*(overlaps(corners, one.boxes.xyxy.tolist()) >= OVERLAP for one in found), strict=True)
    rows = []
    for name, pairs in fired.items():
        without, with_phantoms = np.array(pairs).T
        gained, lost = int((with_phantoms & ~without).sum()), int((without & ~with_phantoms).sum())
        chance = binomtest(gained, gained + lost).pvalue if gained + lost else 1
        rows.append([name, len(pairs), int(without.sum()), int(with_phantoms.sum()), f"{chance:.2f}"])
    print(
        markdown.table(["Weather", "Phantom boxes", "Fired on without", "Fired on with", "p, by McNemar's test"], rows)
    )


if __name__ == "__main__":
    main()
