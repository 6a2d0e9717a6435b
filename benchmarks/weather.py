"""Does synthetic weather help in real weather? `python -m benchmarks.weather --work DIR`.

Trains YOLOv8n with no weather, with `published` and with `realistic`, and scores each in real weather. It resumes.
"""

import argparse
import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import weathersyn
from weathersyn._utils import markdown
from weathersyn.datasets.formats.coco import CocoWriter
from weathersyn.datasets.images import file_sha256
from weathersyn.detectors.environment import prepare

ARMS = {"none": None, "published": "published", "realistic": "realistic"}
HALVES = "tune", "report"


class Task(NamedTuple):
    clear: str
    real: tuple[str, ...]
    scored: str
    imgsz: int


TASKS = {
    "cars": Task(
        "road_clear",
        ("road_night", "road_rainy", "road_snowy", "dawn/Fog", "dawn/Rain", "dawn/Sand", "dawn/Snow"),
        "car",
        384,
    ),
    "pedestrians": Task("inria", ("hazy_people",), "person", 256),
}


def in_half(samples: list, half: str) -> list:
    """By each file's hash, so that identical files stay together."""
    return [sample for sample in samples if HALVES[int(file_sha256(sample)[:2], 16) % 2] == half]


def build(task: Task, data: Path, half: str, work: Path) -> Path:
    """The clear dataset, and one half of each real set as its test conditions."""
    conditions: dict[str, object] = {"clear": []}
    for name in task.real:
        real, condition = weathersyn.read_dataset(data / name), name.replace("/", "_").lower()
        samples = in_half(real.samples, half)
        labels = work / half / f"{condition}.json"
        labels.parent.mkdir(parents=True, exist_ok=True)
        CocoWriter(real.classes).write(labels, samples)
        conditions[condition] = {"path": labels, "images": data / name}
    return weathersyn.build(weathersyn.Recipe(conditions=conditions), data / task.clear, out=work / f"{half}-set").out


def train_arms(dataset: Path, work: Path, arms: dict[str, str | None], **settings: int) -> None:
    """The epochs before the weather starts are the same in every arm, so they are trained once and copied."""
    prepare()
    from weathersyn.detectors.training.ultralytics.trainer import Trainer
    from weathersyn.detectors.training.weather import LiveWeather

    live = {
        arm: LiveWeather.from_recipe(weathersyn.load_recipe(recipe), settings["epochs"], None, None)
        for arm, recipe in ARMS.items()
        if recipe
    }
    first_epoch, start = min(weather.first_epoch for weather in live.values()), work / "start"
    begin_epoch = Trainer.on_train_epoch_start

    def stop_before_weather(trainer: Trainer) -> None:
        if trainer.epoch + 1 >= first_epoch:
            raise InterruptedError
        begin_epoch(trainer)

    if not all((work / arm).exists() for arm in arms):
        with patch.object(Trainer, "on_train_epoch_start", stop_before_weather), suppress(InterruptedError):
            weathersyn.train(dataset, "yolov8n", out=start, progress=True, **settings)
    for arm, recipe in arms.items():
        if not (work / arm).exists():
            record = shutil.copytree(start, work / arm) / "run.json"
            weather = live[arm].describe() if recipe else None
            record.write_text(json.dumps(json.loads(record.read_text()) | {"weather": weather}))
        weathersyn.train(dataset, "yolov8n", out=work / arm, weather=recipe, progress=True, **settings)


def table(results: dict) -> str:
    """AP50 of each arm, and the paired gains over the first."""

    def cell(scores: dict, sign: int = 0) -> str:
        value, low, high = (100 * (sign or 1) * number for number in (scores["map50"], *scores["map50_ci"]))
        form = "+.1f" if sign else ".1f"
        return f"{value:{form}} ({min(low, high):{form}} to {max(low, high):{form}})"

    base, *others = models = results["models"]
    gains = [one for one in results["comparisons"] if one["first"] == base]
    rows = [
        [name, facts["images"]]
        + [cell(model["conditions"][name]) for model in models.values()]
        + [cell(gain["conditions"][name], -1) for gain in gains]
        for name, facts in results["conditions"].items()
    ]
    means = [cell(model["means"]["real"]) for model in models.values()]
    rows.append(["mean of real", "", *means, *(cell(gain["means"]["real"], -1) for gain in gains)])
    return markdown.table(["Condition", "Images", *models, *(f"Gain of {name}" for name in others)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--work", type=Path, default=Path("out/weather"))
    parser.add_argument("--task", action="append", choices=list(TASKS), help="only this one")
    parser.add_argument("--arm", action="append", choices=list(ARMS), help="only train this one, and score nothing")
    parser.add_argument("--half", choices=HALVES, default="report", help="change recipes by 'tune' alone")
    parser.add_argument("--epochs", type=int, default=64)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.task or TASKS:
        task, work = TASKS[name], options.work.resolve() / f"{name}-{options.seed}"
        arms = {arm: ARMS[arm] for arm in options.arm or ARMS}
        clear = options.data.resolve() / task.clear
        if name == "pedestrians":  # INRIA has no val split
            clear = weathersyn.build(weathersyn.Recipe(conditions={"clear": []}), clear, out=work / "clear").out
        train_arms(clear, work, arms, epochs=options.epochs, imgsz=task.imgsz, seed=options.seed)
        if not options.arm:
            dataset, runs = (
                build(task, options.data.resolve(), options.half, work),
                {arm: work / arm / "weights/last.pt" for arm in arms},
            )
            results = weathersyn.evaluate(dataset, runs, classes=[task.scored], out=work / f"{options.half}-results")
            print(f"\n{name}\n\n{table(results)}", flush=True)


if __name__ == "__main__":
    main()
