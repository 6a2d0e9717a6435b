"""Time a whole `bgvp` build beside today's script and beside the codecs alone: `python -m benchmarks.build`."""

import argparse
import multiprocessing
import os
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import WEATHERSYN, run

SIZE = 1280, 720
QUALITY = [cv2.IMWRITE_JPEG_QUALITY, 95]
BGVP = "rain", "snow", "radial_fog", "sandstorm"


def write_source(photos: Path, source: Path, count: int) -> None:
    """Distinct frames with real detail: random crops of the photos, each with ten boxes."""
    originals = [cv2.imread(str(path)) for path in sorted(photos.glob("*.jpg"))[:50]]
    rng = np.random.default_rng(0)
    for folder in ("images", "labels"):
        (source / folder).mkdir(parents=True)
    (source / "classes.txt").write_text("person\n")
    for index in range(count):
        photo = originals[index % len(originals)]
        share = rng.uniform(0.67, 1)
        height, width = (int(side * share) for side in photo.shape[:2])
        top, left = rng.integers(photo.shape[0] - height + 1), rng.integers(photo.shape[1] - width + 1)
        frame = cv2.resize(photo[top : top + height, left : left + width], SIZE, interpolation=cv2.INTER_AREA)
        cv2.imwrite(str(source / f"images/{index}.jpg"), frame, [cv2.IMWRITE_JPEG_QUALITY, 90])
        rows = (f"0 {x:.4f} {y:.4f} 0.05 0.2\n" for x, y in rng.uniform(0.2, 0.8, (10, 2)))
        (source / f"labels/{index}.txt").write_text("".join(rows))


def weather_with_imgaug(out: Path, path: Path) -> None:
    from tests.effects.peers import PEERS

    image = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    for name in ("clear", *BGVP):
        weathered = PEERS[name](image, int(path.stem)) if name in PEERS else image
        cv2.imwrite(str(out / f"{path.stem}_{name}.jpg"), cv2.cvtColor(weathered, cv2.COLOR_RGB2BGR), QUALITY)
        shutil.copy(path.parents[1] / f"labels/{path.stem}.txt", out / f"{path.stem}_{name}.txt")


def decode_and_encode(path: Path) -> None:
    image = cv2.imread(str(path))
    for _ in range(1 + len(BGVP)):
        cv2.imencode(".jpg", image, QUALITY)


def seconds_in_pool(function, source: Path) -> float:
    """Without the interpreter's start-up, which our own time includes."""
    start = time.perf_counter()
    with multiprocessing.Pool(len(os.sched_getaffinity(0))) as pool:
        pool.map(function, sorted(source.glob("images/*")), chunksize=4)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=Path, default=Path("../shared/data/frames_1080p"), help="a folder of photos")
    parser.add_argument("--count", type=int, default=500, help="source frames")
    parser.add_argument("--no-peer", action="store_true", help="skip the imgaug script, which takes minutes")
    options = parser.parse_args()
    cv2.setNumThreads(1)  # before any OpenCV thread exists, or the forked workers hang
    with tempfile.TemporaryDirectory() as folder:
        source, small = Path(folder, "source"), Path(folder, "small")
        os.environ["WEATHERSYN_CACHE"] = f"{folder}/cache"
        write_source(options.frames, source, options.count)
        write_source(options.frames, small, 5)
        run([*WEATHERSYN, "build", "bgvp", "--source", small, "--out", Path(folder, "warm")])  # compiles the kernels
        ours = run([*WEATHERSYN, "build", "bgvp", "--source", source, "--out", Path(folder, "ours")])
        call = "import sys, weathersyn; weathersyn.build('bgvp', sys.argv[1], out=sys.argv[2])"
        api = run(
            [sys.executable, "-c", call, source, Path(folder, "api")],
            env=os.environ | {"WEATHERSYN_CACHE": f"{folder}/other"},
        )
        times = {"`weathersyn build`": ours.seconds, "`weathersyn.build()`": api.seconds}
        times["Only decoding, and encoding five times"] = seconds_in_pool(decode_and_encode, source)
        if not options.no_peer:
            times["imgaug in a multiprocessing pool"] = seconds_in_pool(partial(weather_with_imgaug, small), source)
    print(f"| {options.count} frames at {SIZE[0]}x{SIZE[1]} | Seconds | Images/s | Time, as a multiple of ours |")
    print("|---|--:|--:|--:|")
    for name, seconds in times.items():
        print(f"| {name} | {seconds:.1f} | {5 * options.count / seconds:.0f} | {seconds / ours.seconds:.2f} |")
    print(f"\nPeak memory: {ours.peak_mb:.0f} MB. `--help`: {run([*WEATHERSYN, '--help']).seconds:.2f} s.")


if __name__ == "__main__":
    main()
