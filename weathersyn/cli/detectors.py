"""Commands that need the `train` extra."""

from pathlib import Path
from time import perf_counter
from typing import Annotated

from typer import Argument, Option

import weathersyn
from weathersyn.cli.options import Depth, Overwrite, key_values


def train(
    dataset: Annotated[Path, Argument(metavar="DIR", help="A built dataset, or another with train and val splits.")],
    model: Annotated[str, Option(help="A name from `weathersyn list`, a YAML file or a checkpoint.")],
    out: Annotated[Path, Option(help="The run's folder. The same command again resumes it.")],
    epochs: Annotated[int | None, Option(min=1, help="100 by default.")] = None,
    imgsz: Annotated[int | None, Option(help="The long side, a multiple of 32. 640 by default.")] = None,
    batch: Annotated[int | None, Option(help="16 by default.")] = None,
    device: Annotated[str | None, Option(help="cpu, 0, or 0,1 for several GPUs. A GPU by default.")] = None,
    seed: Annotated[int | None, Option(min=0, help="0 by default.")] = None,
    weights: Annotated[str | None, Option(help="A checkpoint, a run's folder or 'coco'. Scratch by default.")] = None,
    freeze: Annotated[str | None, Option(help="'backbone', or a number of first layers.")] = None,
    preset: Annotated[str | None, Option(help="A paper's training settings, from `weathersyn list`.")] = None,
    weather: Annotated[str | None, Option(metavar="RECIPE", help="Draw this recipe's weather while training.")] = None,
    weather_share: Annotated[float | None, Option(help="Of the images. The recipe's, or 0.35.")] = None,
    weather_start: Annotated[int | None, Option(help="Its first epoch, from 1. The recipe's, or half-way.")] = None,
    depth: Depth = None,
    options: Annotated[
        list[str] | None, Option("--option", metavar="KEY=VALUE", help="An option of the network, as in spd=false.")
    ] = None,
    overrides: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any Ultralytics setting, as in mosaic=0.")
    ] = None,
) -> None:
    """Train a detector."""
    start = perf_counter()
    layers = int(freeze) if freeze and freeze.isdecimal() else freeze
    flags = {"epochs": epochs, "imgsz": imgsz, "batch": batch, "device": device, "seed": seed, "freeze": layers}
    settings = key_values("--set", overrides) | {key: value for key, value in flags.items() if value is not None}
    done = weathersyn.train(
        dataset,
        model,
        out=out,
        weights=weights,
        options=key_values("--option", options),
        preset=preset,
        weather=weather,
        weather_share=weather_share,
        weather_start=weather_start,
        depth=depth,
        progress=True,
        settings=settings,
    )
    print(f"Best on val: epoch {done.best_epoch}, mAP50 {100 * done.map50:.1f}, mAP50-95 {100 * done.map:.1f}.")
    print(f"{done.best} is ready, after {perf_counter() - start:.0f} s.")


def export(
    checkpoint: Annotated[Path, Argument(metavar="RUN", help="A run's folder or a checkpoint.")],
    out: Annotated[Path | None, Option(help="The .onnx file. Beside the checkpoint by default.")] = None,
    imgsz: Annotated[int | None, Option(help="The training size by default.")] = None,
    batch: Annotated[int, Option(min=1)] = 1,
    overwrite: Overwrite = False,
) -> None:
    """Export a trained detector to ONNX."""
    print(f"Wrote {weathersyn.export(checkpoint, out, imgsz=imgsz, batch=batch, overwrite=overwrite)}.")
