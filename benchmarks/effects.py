"""Time each effect against its peer on one thread: `python -m benchmarks.effects --frames DIR`."""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2

from tests.effects.peers import PEERS, Image
from weathersyn.effects import EFFECTS

SIZES = ((612, 408), (1920, 1024))
GOALS = {
    "rain": 30,
    "snow": 30,
    "sandstorm": 20,
    "radial_fog": 20,
    "night": 20,
    "streak_rain": 4,
    "white_fog": 1.2,
    "overexposure": 1.2,
}


def read_frames(folder: Path) -> list[Image]:
    paths = sorted(path for path in folder.glob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png"))
    if not paths:
        raise SystemExit(f"{folder}: no .jpg or .png frames")
    return [cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in paths[:8]]


def milliseconds(contenders: Sequence[Callable[[Image, int], Image]], frames: list[Image], rounds: int) -> list[float]:
    """Each contender's CPU time per image: the mean over seeds, since seeds differ in work, of the median of 3 runs.

    Contenders take turns, so that a busy spell on the machine slows all of them.
    """
    times: list[list[float]] = [[] for _ in contenders]
    for seed in range(rounds):
        for contender, own_times in zip(contenders, times, strict=True):
            runs = []
            for run in range(3):
                start = time.thread_time()
                contender(frames[(seed + run) % len(frames)], seed)
                runs.append(time.thread_time() - start)
            own_times.append(1000 * statistics.median(runs))
    return [statistics.mean(own_times) for own_times in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=Path, default=Path("../shared/data/frames_1080p"), help="a folder of photos")
    parser.add_argument("--rounds", type=int, default=12, help="seeds per effect and size")
    parser.add_argument("--effect", action="append", choices=list(PEERS), help="time only this one; may be repeated")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    originals = read_frames(options.frames)

    print("| Effect | Size | Peer, ms | Native, ms | Ratio | Default reference size, ms | Ratio | Goal |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name in options.effect or PEERS:
        for width, height in SIZES:
            frames = [cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA) for frame in originals]
            contenders = PEERS[name], EFFECTS[name](reference_size="native"), EFFECTS[name]()
            peer, native, default = milliseconds(contenders, frames, options.rounds)
            goal = f"{GOALS[name]}x" if name in GOALS else "none"
            if peer / max(native, default) < GOALS.get(name, 0):
                goal += ", missed"
            ours = " | ".join(f"{own:.2f} | {peer / own:.1f}x" for own in (native, default))
            print(f"| `{name}` | {width}x{height} | {peer:.2f} | {ours} | {goal} |", flush=True)


if __name__ == "__main__":
    main()
