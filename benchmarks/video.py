"""How fast and how steady is weather on a video? `python -m benchmarks.video`.

The speed is that of the whole command on the video enlarged to 1080p and played twice over.
"""

import argparse
import tempfile
from pathlib import Path

import av
import numpy as np

import weathersyn
from benchmarks.measure import WEATHERSYN, run
from weathersyn._utils import markdown

WEATHERS = "dashcam:clear", "depth_fog", "snowfall"
REPEATS = 2


def enlarge(source: Path, out: Path) -> float:
    """Return its length in seconds."""
    with av.open(out, "w") as file:
        count, stream = 0, None
        for _ in range(REPEATS):
            with av.open(source) as reading:
                rate = reading.streams.video[0].average_rate
                stream = stream or file.add_stream("libx264", rate, {"preset": "veryfast"}, width=1920, height=1080)
                for frame in reading.decode(video=0):
                    large = frame.reformat(1920, 1080)
                    large.pts, large.time_base, count = count, 1 / rate, count + 1
                    file.mux(stream.encode(large))
        file.mux(stream.encode())
    return float(count / rate)


def brightness_steps(path: Path) -> np.ndarray:
    with av.open(path) as file:
        return np.abs(np.diff([frame.to_ndarray(format="rgb24").mean() for frame in file.decode(video=0)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--video", type=Path, default=Path("../shared/data/highway.mp4"))
    video, rows = parser.parse_args().video, []
    with tempfile.TemporaryDirectory() as scratch:
        large, out = Path(scratch, "large.mp4"), Path(scratch, "out.mp4")
        seconds = enlarge(video, large)
        for weather in WEATHERS:
            weathersyn.apply(weather, video, out, overwrite=True)
            steps, cost = brightness_steps(out), run([*WEATHERSYN, "apply", weather, large, out, "--overwrite"])
            speed = f"{seconds / cost.seconds:.1f}x"
            rows.append([weather, speed, round(cost.peak_mb), f"{steps.mean():.2f}", f"{steps.max():.2f}"])
    print(markdown.table(["Weather", "Times real time", "Memory, MB", "Mean step in brightness", "Largest"], rows))


if __name__ == "__main__":
    main()
