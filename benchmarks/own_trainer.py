"""Does `add_weather` help stock Ultralytics, and what does it cost? `python -m benchmarks.own_trainer --work DIR`.

Trains YOLOv8n from scratch on INRIA without and with `add_weather(model, "realistic")`, and scores both on real haze.
The epochs before the weather starts are trained once. It resumes.
"""

import argparse
import json
import shutil
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import weathersyn
from benchmarks.weather import HALVES, TASKS, build, table
from weathersyn.detectors.environment import cpu_threads, prepare
from weathersyn.detectors.training.weather import LiveWeather

ARMS = {"none": None, "realistic": "realistic"}
TASK = TASKS["pedestrians"]
TIMES = "cpu_seconds.jsonl"


class EpochTimer:
    """Writes down the CPU time of each epoch's training, and how much of it went into the weather.

    Both are of the same epoch, since the speed of a machine can change more between two runs than weather changes it.
    On a CPU, Ultralytics loads its images in the training's own process.
    """

    def __init__(self) -> None:
        self.weather, apply = 0.0, LiveWeather.apply

        def timed(*arguments):
            start = time.thread_time()
            apply(*arguments)
            self.weather += time.thread_time() - start

        self.watching = patch.object(LiveWeather, "apply", timed)

    def start(self, trainer) -> None:
        self.started, self.weather = time.process_time(), 0.0

    def stop(self, trainer) -> None:
        row = {"seconds": time.process_time() - self.started, "weather": self.weather}
        with open(trainer.save_dir / TIMES, "a") as file:
            print(json.dumps(row), file=file)


def train(run: Path, recipe: str | None, settings: dict, stop_after: int | None = None) -> None:
    """Train or resume with stock Ultralytics, up to its last epoch or to `stop_after`."""
    import torch
    from ultralytics import YOLO

    last = run / "weights/last.pt"
    model = YOLO(last if last.exists() else "yolov8n.yaml")
    if last.exists():
        done = model.ckpt["epoch"] + 1  # 0 once Ultralytics has finished the run
        if done in (0, stop_after, settings["epochs"]):
            return
        settings = {"resume": True, "data": settings["data"], "device": settings["device"]}

    def stop(trainer) -> None:
        if trainer.epoch + 1 == stop_after:
            raise InterruptedError

    timer = EpochTimer()
    model.add_callback("on_train_start", lambda trainer: torch.set_num_threads(cpu_threads()))
    model.add_callback("on_train_epoch_start", timer.start)
    model.add_callback("on_train_epoch_end", timer.stop)
    model.add_callback("on_model_save", stop)
    if recipe:
        weathersyn.add_weather(model, recipe)
    with suppress(InterruptedError), timer.watching:
        model.train(save_dir=str(run), **settings)


def train_arms(work: Path, arms: list[str], shared_epochs: int, settings: dict) -> None:
    start = work / "start"
    for arm in arms:
        if shared_epochs and not (work / arm).exists():
            train(start, None, settings, stop_after=shared_epochs)
            shutil.copytree(start, work / f".{arm}", dirs_exist_ok=True).rename(work / arm)
        train(work / arm, ARMS[arm], settings)


def epoch_times(run: Path) -> str:
    """The first epoch with weather also finds the scenes, and Ultralytics' last ten have no mosaic."""
    rows = [row for row in map(json.loads, (run / TIMES).read_text().splitlines()) if row["weather"]]
    added = (f"{row['weather'] / (row['seconds'] - row['weather']):.1%}" for row in rows)
    return f"Weather adds to the CPU time of each epoch that had it: {', '.join(added)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--work", type=Path, default=Path("out/own-trainer"))
    parser.add_argument("--arm", action="append", choices=list(ARMS), help="only train this one, and score nothing")
    parser.add_argument("--half", choices=HALVES, default="report", help="of the hazy photos")
    parser.add_argument("--epochs", type=int, default=64)
    parser.add_argument("--imgsz", type=int, default=TASK.imgsz)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--fraction", type=float, default=1.0, help="of the training images, for a trial")
    options = parser.parse_args()
    prepare()  # so that Ultralytics stays offline
    data, root = options.data.resolve(), options.work.resolve()
    work = root / f"{options.epochs}-epochs-{options.imgsz}-px-{options.fraction:g}-seed-{options.seed}"
    # INRIA has no val split.
    clear = weathersyn.build(weathersyn.Recipe(conditions={"clear": []}), data / TASK.clear, out=root / "clear").out
    settings = {key: getattr(options, key) for key in ("epochs", "imgsz", "seed", "device", "fraction")}
    # As in `weathersyn train`. Ultralytics would add blur and grey wherever Albumentations happens to be installed.
    settings["augmentations"] = []
    settings |= {"data": str(clear / "data.yaml"), "cache": "ram", "plots": False}
    settings["amp"] = False  # its check of mixed precision downloads a model
    shared_epochs = int(options.epochs * weathersyn.load_recipe("realistic").schedule.start)
    train_arms(work, options.arm or list(ARMS), shared_epochs, settings)
    if not options.arm:
        runs = {arm: work / arm / "weights/last.pt" for arm in ARMS}
        dataset = build(TASK, data, options.half, root)
        results = weathersyn.evaluate(
            dataset, runs, classes=[TASK.scored], imgsz=options.imgsz, out=work / f"{options.half}-results"
        )
        print(f"\n{table(results)}", flush=True)
    if "realistic" in (options.arm or ARMS):
        print(epoch_times(work / "realistic"))


if __name__ == "__main__":
    main()
