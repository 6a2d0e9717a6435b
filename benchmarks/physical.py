"""Time the physical effects on one thread: `python -m benchmarks.physical --peer-python ENV/bin/python`.

AlbumentationsX is AGPL, so it lives in an environment of its own, where this file serves its timings.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import cv2

SIZE = 1920, 1024
PEERS = {"depth_fog": ("AtmosphericFog", 5), "rainfall": ("RandomRain", 2), "snowfall": ("RandomSnow", 2)}
OTHERS = "dust", "low_light", "sun_glare", "lens_drops", "camera"


def frames(folder: Path) -> list:
    return [cv2.resize(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), SIZE) for path in sorted(folder.glob("*.jpg"))]


def milliseconds(work, images: list, seed: int) -> float:
    times = []
    for run in range(3):
        start = time.thread_time()
        work(images[(seed + run) % len(images)])
        times.append(time.thread_time() - start)
    return 1000 * statistics.median(times)


def serve(images: list) -> None:
    import albumentations

    for line in sys.stdin:
        name, seed = line.split()
        transform = getattr(albumentations, name)(p=1)
        transform.set_random_seed(int(seed))
        print(milliseconds(lambda image, transform=transform: transform(image=image), images, int(seed)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=Path, default=Path("../shared/data/frames_1080p"))
    parser.add_argument("--peer-python", help="a Python that has albumentationsx; left out, this is that Python")
    parser.add_argument("--rounds", type=int, default=30)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    bytes(31 << 20)  # as in a build, and for both sides: glibc then keeps freed frames
    images = frames(options.frames)
    if not options.peer_python:
        return serve(images)

    from weathersyn.depth.scene import find_scene
    from weathersyn.effects import EFFECTS

    scenes = {id(image): find_scene(image) for image in images}
    quiet = {"ALBUMENTATIONS_NO_TELEMETRY": "1", "ALBUMENTATIONS_OFFLINE": "1", "NO_ALBUMENTATIONS_UPDATE": "1"}
    command = [options.peer_python, "-m", "benchmarks.physical", "--frames", options.frames]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def codec(image):
        return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 95])[1], cv2.IMREAD_COLOR)

    print("| Effect | ms | Share of JPEG's time | Peer | ms | Ratio | Goal |\n|---|--:|--:|---|--:|--:|--:|")
    with subprocess.Popen(command, env=os.environ | quiet, **pipes) as peer:
        for name in (*PEERS, *OTHERS):
            effect, times = EFFECTS[name](), []
            for seed in range(options.rounds):

                def ours(image, seed=seed, effect=effect):
                    return effect(image, seed, depth=scenes[id(image)])

                times.append([milliseconds(ours, images, seed), milliseconds(codec, images, seed)])
                if name in PEERS:
                    print(PEERS[name][0], seed, file=peer.stdin, flush=True)
                    times[-1].append(float(peer.stdout.readline()))
            own, jpeg, *theirs = map(statistics.mean, zip(*times, strict=True))
            against = (
                f"`{PEERS[name][0]}` | {theirs[0]:.1f} | {theirs[0] / own:.1f}x | {PEERS[name][1]}x"
                if theirs
                else " | | |"
            )
            print(f"| `{name}` | {own:.2f} | {own / jpeg:.0%} of {jpeg:.1f} ms | {against} |", flush=True)
    return None


if __name__ == "__main__":
    main()
