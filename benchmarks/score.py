"""Time scoring with 1,000 resamples beside one pycocotools pass: `python -m benchmarks.score`."""

import json
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

import weathersyn
from benchmarks.measure import WEATHERSYN, run

IMAGES, OBJECTS, DETECTIONS, SIDE = 5000, 7, 100, 256
PYCOCOTOOLS = (
    "import sys; from pycocotools.coco import COCO; from pycocotools.cocoeval import COCOeval; "
    "truth = COCO(sys.argv[1]);"
    "e = COCOeval(truth, truth.loadRes(sys.argv[2]), 'bbox'); e.evaluate(); e.accumulate(); e.summarize();"
    "open(sys.argv[3], 'w').write(str(e.stats[0]))"
)


def write_case(folder: Path, classes: int, images: int) -> None:
    """A built test set and its results, of which a quarter lie near an object."""
    rng, source = np.random.default_rng(0), folder / "source"
    source.mkdir(parents=True)
    (source / "classes.txt").write_text("\n".join(["person", *(f"class{id}" for id in range(1, classes))]))
    for index in range(images):
        cv2.imwrite(str(source / f"{index}.jpg"), cv2.resize(rng.integers(0, 256, (8, 8, 3), np.uint8), (SIDE, SIDE)))
        rows = np.column_stack([rng.uniform(0.3, 0.7, (OBJECTS, 2)), rng.uniform(0.04, 0.55, (OBJECTS, 2))])
        (source / f"{index}.txt").write_text(
            "".join(f"{rng.integers(classes)} {x} {y} {w} {h}\n" for x, y, w, h in rows)
        )
    weathersyn.build(
        weathersyn.load_recipe("bgvp", ["conditions={clear: []}", "split={test: 1}"]), source, out=folder / "built"
    )
    objects, results = json.loads((folder / "built/annotations/test.json").read_bytes())["annotations"], []
    for index in range(images * DETECTIONS):
        near, is_near = objects[index // DETECTIONS * OBJECTS + index % OBJECTS], index % 4 == 0
        box = near["bbox"] * rng.normal(1, 0.08, 4) if is_near else rng.uniform(5, SIDE / 2, 4)
        label = near["category_id"] if is_near else int(rng.integers(classes)) + 1
        score = rng.random() ** (1 if is_near else 4)
        results.append(
            {"image_id": near["image_id"], "category_id": label, "bbox": box.round(2).tolist(), "score": score}
        )
    (folder / "results.json").write_text(json.dumps(results))


def main() -> None:
    print("| Classes | pycocotools, s | `evaluate()`, s | Ratio | `weathersyn eval`, s | Ratio | mAP differs by |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    call = "import sys, weathersyn; weathersyn.evaluate(sys.argv[1], predictions=sys.argv[2])"
    with tempfile.TemporaryDirectory() as temporary:
        write_case(warm := Path(temporary, "warm"), 1, 5)
        run([sys.executable, "-c", call, warm / "built", warm / "results.json"])  # compiles the kernels
        for classes in (1, 80):
            write_case(folder := Path(temporary, str(classes)), classes, IMAGES)
            built, results = folder / "built", folder / "results.json"
            peer = run(
                [sys.executable, "-c", PYCOCOTOOLS, built / "annotations/test.json", results, folder / "map"]
            ).seconds
            api = run([sys.executable, "-c", call, built, results]).seconds
            command = run([*WEATHERSYN, "eval", built, "--predictions", results, "--out", folder / "out"]).seconds
            ours = json.loads((folder / "out/results.json").read_bytes())["models"]["results"]["conditions"]["clear"][
                "map"
            ]
            times = f"{peer:.1f} | {api:.1f} | {peer / api:.1f}x | {command:.1f} | {peer / command:.1f}x"
            print(f"| {classes} | {times} | {abs(ours - float((folder / 'map').read_text())):.0e} |", flush=True)


if __name__ == "__main__":
    main()
