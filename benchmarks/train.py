"""Time `weathersyn train` beside `yolo train` with its defaults: `python -m benchmarks.train`."""

import tempfile
from pathlib import Path

from benchmarks.workbench import Workbench, arguments


def compare(bench: Workbench, model: str, weather: bool = True, **settings: object) -> None:
    """With weather, every epoch has it, which is twice the default's cost."""
    runs = {
        "`yolo train`": bench.stock("stock", model, **settings),
        "`weathersyn train`": bench.ours("ours", model, **settings),
    }
    if weather:
        flags = "--weather", "published", "--weather-start", 1
        runs["with `--weather published` in every epoch"] = bench.ours("weather", model, *flags, **settings)
    print(f"| {model}, {settings} | Seconds | Speed | Test mAP50 | mAP50-95 |\n|---|--:|--:|--:|--:|")
    for name, run in runs.items():
        map50, map = bench.score(run, model)
        speed = runs["`yolo train`"].seconds / run.seconds
        print(f"| {name} | {run.seconds:.0f} | {speed:.2f}x | {map50:.1f} | {map:.1f} |", flush=True)


def main() -> None:
    parser = arguments(__doc__, epochs=50, imgsz=256)
    parser.add_argument("--model", default="yolov8n", help="a stock model")
    parser.add_argument("--no-weather", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Workbench(options.source, Path(folder))
        compare(bench, options.model, not options.no_weather, epochs=options.epochs, imgsz=options.imgsz)


if __name__ == "__main__":
    main()
