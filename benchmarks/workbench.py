"""What the training benchmarks share: a dataset, both trainers, and one way to score their checkpoints."""

import argparse
import csv
import math
import os
import sys
from pathlib import Path
from typing import NamedTuple

import weathersyn
from benchmarks.measure import WEATHERSYN, run
from weathersyn.detectors.environment import prepare, quiet_ultralytics

YOLO_CLI = [sys.executable, "-c", "from ultralytics.cfg import entrypoint; entrypoint()"]
NETWORKS = "vpcw-yolo", "rstdet-lite", "cbam-yolov8n"
OWN_ENVIRONMENT = dict(os.environ)


class Run(NamedTuple):
    folder: Path
    seconds: float
    """From the start of the command to its end."""

    def epochs(self) -> list[dict[str, float]]:
        with open(self.folder / "results.csv") as file:
            return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]

    def losses_are_finite(self) -> bool:
        return all(math.isfinite(value) for row in self.epochs() for key, value in row.items() if "train/" in key)


def arguments(description: str, *, epochs: int, imgsz: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--source", type=Path, default=Path("../shared/data/inria"), help="a labelled dataset")
    parser.add_argument("--epochs", type=int, default=epochs)
    parser.add_argument("--imgsz", type=int, default=imgsz)
    return parser


class Workbench:
    def __init__(self, source: Path, folder: Path, conditions: str = "{clear: []}") -> None:
        prepare()  # stock Ultralytics gets its font and stays offline too, so that it waits for no download
        from ultralytics import SETTINGS, YOLO

        self.folder, self.dataset = folder, folder / "dataset"
        weathersyn.build(weathersyn.load_recipe("published", [f"conditions={conditions}"]), source, out=self.dataset)
        switches = {key: value for key, value in os.environ.items() if key.startswith(("YOLO_", "NO_ALBUM"))}
        self.stock_environment = OWN_ENVIRONMENT | switches
        with quiet_ultralytics():
            SETTINGS.update(weights_dir=str(folder))
            YOLO("yolo26n.yaml").save(folder / "yolo26n.pt")  # its check of mixed precision would download this

    def stock(self, name: str, model: str, **settings: object) -> Run:
        settings = {"data": self.dataset / "data.yaml", "project": self.folder, "name": name, **settings}
        command = [*YOLO_CLI, "train", f"model={model}.yaml", *(f"{key}={value}" for key, value in settings.items())]
        return Run(self.folder / name, run(command, cwd=self.folder, env=self.stock_environment).seconds)

    def ours(self, name: str, model: str, *flags: object, **settings: object) -> Run:
        command = [*WEATHERSYN, "train", self.dataset, "--model", model, "--out", self.folder / name, *flags]
        command += [f"--set={key}={value}" for key, value in settings.items()]
        return Run(self.folder / name, run(command, env=OWN_ENVIRONMENT).seconds)

    def score(self, trained: Run, model: str = "yolo") -> tuple[float, float]:
        """mAP50 and mAP50-95 of the best checkpoint on the clear test images, by plain Ultralytics in fp32."""
        from ultralytics import RTDETR, YOLO

        import weathersyn.detectors.checkpoints  # noqa: F401 (registers our classes as safe to load)

        with quiet_ultralytics():
            loaded = (RTDETR if "rtdetr" in model else YOLO)(trained.folder / "weights/best.pt")
            boxes = loaded.val(data=self.dataset / "data_clear.yaml", project=self.folder, plots=False, workers=2).box
        return 100 * boxes.map50, 100 * boxes.map
