"""Time finding the scene at 1280x720 on one thread, beside decoding the same frame: `python -m benchmarks.scene`."""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np

import weathersyn
from weathersyn._utils.parallel import keep_freed_frames
from weathersyn.datasets.images import encode, load
from weathersyn.depth import View
from weathersyn.depth.labels import labelled_objects
from weathersyn.depth.scene import find_scene, scene_from

SIZE = 1280, 720


def milliseconds(work, *arguments) -> float:
    start = time.thread_time()
    work(*arguments)
    return 1000 * (time.thread_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, default=Path("../shared/data/road_clear"))
    parser.add_argument("--rounds", type=int, default=5, help="of which each frame's median counts")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    keep_freed_frames()
    samples = [sample for sample in weathersyn.read_dataset(options.source).samples if sample.split == "test"]
    times = []
    for sample in samples:
        image, view = cv2.resize(load(sample), SIZE), View(objects=labelled_objects(sample))
        jpeg, layout = encode(image, ".jpg"), find_scene(image, view).layout
        jobs = {
            "With its boxes": (find_scene, image, view),
            "Without labels": (find_scene, image),
            "From a kept layout": (scene_from, layout, image, view.geometry),
            "Decoding it as JPEG": (cv2.imdecode, jpeg, cv2.IMREAD_COLOR),
        }
        times.append(np.median([[milliseconds(*job) for job in jobs.values()] for _ in range(options.rounds)], axis=0))
    print(f"{len(samples)} frames, with {np.mean([len(sample.boxes) for sample in samples]):.1f} boxes on average")
    for name, mean in zip(jobs, np.mean(times, axis=0), strict=True):
        print(f"{name}: {mean:.2f} ms")


if __name__ == "__main__":
    main()
