"""Time `convert` beside globox and supervision: `python -m benchmarks.convert --peer-python ENV/bin/python`."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import WEATHERSYN, run

CLASSES = [f"class{id}" for id in range(10)]
WIDTH, HEIGHT, BOXES = 128, 72, 10
# Each peer's own shortest way to write the labels. None of the three copies images.
PEERS = {
    ("coco", "yolo"): {
        "globox": "from globox import AnnotationSet as A; s = A.from_coco('{source}/coco.json'); "
        "s.save_yolo_v5('{out}', label_to_id={{name: id for id, name in enumerate(sorted(s._labels()))}})",
        "supervision": "from supervision import DetectionDataset as D; "
        "D.from_coco('{source}/images', '{source}/coco.json').as_yolo(annotations_directory_path='{out}')",
    },
    ("yolo", "coco"): {
        "globox": "from globox import AnnotationSet as A; "
        "A.from_yolo_v5('{source}/labels', image_folder='{source}/images').save_coco('{out}.json', auto_ids=True)",
        "supervision": "from supervision import DetectionDataset as D; "
        "D.from_yolo('{source}/images', '{source}/labels', '{source}/data.yaml')"
        ".as_coco(annotations_path='{out}.json')",
    },
}


def write_source(source: Path, count: int) -> None:
    """The same random boxes as COCO and as YOLO, on small JPEG files."""
    rng = np.random.default_rng(0)
    for folder in ("images", "labels"):
        (source / folder).mkdir(parents=True)
    jpeg = cv2.imencode(".jpg", np.zeros((HEIGHT, WIDTH, 3), np.uint8))[1].tobytes()
    (source / "data.yaml").write_text(f"train: images\nnames: {CLASSES}\n")
    with open(source / "coco.json", "w") as file:
        images = [{"id": i, "file_name": f"{i:07d}.jpg", "width": WIDTH, "height": HEIGHT} for i in range(count)]
        categories = [{"id": id, "name": name} for id, name in enumerate(CLASSES)]
        file.write(json.dumps({"images": images, "categories": categories})[:-1] + ', "annotations": [')
        for index in range(count):
            boxes = list(
                zip(
                    rng.integers(10, size=BOXES).tolist(), rng.uniform(2, 35, (BOXES, 4)).round(2).tolist(), strict=True
                )
            )
            rows = (
                f"{c} {(x + w / 2) / WIDTH:.6f} {(y + h / 2) / HEIGHT:.6f} {w / WIDTH:.6f} {h / HEIGHT:.6f}\n"
                for c, (x, y, w, h) in boxes
            )
            (source / f"images/{index:07d}.jpg").write_bytes(jpeg)
            (source / f"labels/{index:07d}.txt").write_text("".join(rows))
            annotations = [
                {
                    "id": index * BOXES + n,
                    "image_id": index,
                    "category_id": c,
                    "bbox": box,
                    "area": box[2] * box[3],
                    "iscrowd": 0,
                }
                for n, (c, box) in enumerate(boxes)
            ]
            file.write("," * bool(index) + json.dumps(annotations)[1:-1])
        file.write("]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python with globox and supervision")
    parser.add_argument("--count", type=int, default=100_000, help="images, with ten boxes each")
    options = parser.parse_args()
    print("| Images | Conversion | Tool | Seconds | Peak MB | Time, as a multiple of ours |\n|--:|---|---|--:|--:|--:|")
    for count in (options.count // 10, options.count):
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "source")
            write_source(source, count)
            for (start, end), peers in PEERS.items():
                labels = source / ("coco.json" if start == "coco" else "data.yaml")
                ours = run([*WEATHERSYN, "convert", labels, Path(folder, end), "--to", end, "--labels-only"])
                costs = {"weathersyn": ours}
                for name, script in peers.items() if count == options.count else ():
                    out = Path(folder, f"{name}-{end}")
                    costs[name] = run([options.peer_python, "-c", script.format(source=source, out=out)])
                for name, cost in costs.items():
                    figures = f"{cost.seconds:.1f} | {cost.peak_mb:,.0f} | {cost.seconds / ours.seconds:.1f}"
                    print(f"| {count:,} | {start} to {end} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
