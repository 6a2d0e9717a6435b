"""Does `add_weather` help stock Ultralytics, and what does it cost? `python -m benchmarks.own_trainer --work DIR`.

Trains YOLOv8n from scratch on INRIA without and with `add_weather(model, "realistic")`, and scores both on real haze.
The epochs before the weather starts are trained once. It resumes.
"""

import argparse
import json
import resource
import shutil
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

import weathersyn
from benchmarks.weather import HALVES, TASKS, build, table
from weathersyn.detectors.environment import cpu_threads, prepare

ARMS = {"none": None, "realistic": "realistic"}
TASK = TASKS["pedestrians"]
TIMES = "cpu_seconds.jsonl"


def cpu_seconds() -> float:
    """Of this process and of its loader's workers, living or ended."""
    ended = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    living = (child.cpu_times() for child in psutil.Process().children())
    return sum(one.ru_utime + one.ru_stime for one in ended) + sum(one.user + one.system for one in living)


class EpochTimer:
    """Writes down the CPU time of each epoch's training. Validation, which has no weather, is left out."""

    def start(self, trainer) -> None:
        self.started = cpu_seconds()

    def stop(self, trainer) -> None:
        with open(trainer.save_dir / TIMES, "a") as file:
            print(json.dumps({"epoch": trainer.epoch + 1, "seconds": cpu_seconds() - self.started}), file=file)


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
    with suppress(InterruptedError):
        model.train(save_dir=str(run), **settings)


def train_arms(work: Path, arms: list[str], shared_epochs: int, settings: dict) -> None:
    start = work / "start"
    for arm in arms:
        if shared_epochs and not (work / arm).exists():
            train(start, None, settings, stop_after=shared_epochs)
            shutil.copytree(start, work / f".{arm}", dirs_exist_ok=True).rename(work / arm)
        train(work / arm, ARMS[arm], settings)


def epoch_times(work: Path, shared_epochs: int) -> str:
    """The same epochs of the two arms are compared, since the last ten have no mosaic."""
    none, weather = (
        {row["epoch"]: row["seconds"] for row in map(json.loads, (work / arm / TIMES).read_text().splitlines())}
        for arm in ARMS
    )
    epochs = [epoch for epoch in none if epoch > shared_epochs and epoch in weather]
    without, with_weather = (sum(times[epoch] for epoch in epochs) / len(epochs) for times in (none, weather))
    return (
        f"CPU time of an epoch's training, over {len(epochs)} epochs: {without:.2f} s without weather and "
        f"{with_weather:.2f} s with it. Ratio {with_weather / without:.3f}; "
        f"median of the epochs' ratios {median(weather[epoch] / none[epoch] for epoch in epochs):.3f}."
    )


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
        print(f"\n{table(results)}\n\n{epoch_times(work, shared_epochs)}", flush=True)


if __name__ == "__main__":
    main()
