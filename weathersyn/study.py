"""A whole study from one recipe: build, train, evaluate and report, skipping what is done."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from weathersyn._utils.logs import note
from weathersyn._utils.output import check_resumable
from weathersyn.builder.build import build
from weathersyn.builder.summary import Built
from weathersyn.datasets.built import BuiltDataset
from weathersyn.datasets.discovery.reading import Location, check_outside_images
from weathersyn.depth.choice import DepthChoice, depth_keys
from weathersyn.detectors.environment import prepare
from weathersyn.detectors.layouts import LAYOUTS
from weathersyn.detectors.run_folder import RUN_FILE
from weathersyn.detectors.training.data import load_training_data
from weathersyn.detectors.training.train import train
from weathersyn.errors import WeathersynError, unknown
from weathersyn.evaluation.evaluate import evaluate
from weathersyn.evaluation.results import Results
from weathersyn.recipe.loading import Overrides, RecipeLike, load_recipe
from weathersyn.recipe.schema import Recipe
from weathersyn.recipe.study import StudyModel
from weathersyn.scoring.classes import ScoredClasses
from weathersyn.scoring.ground_truth import load_split

_MARKER = "study.json"


@dataclass(frozen=True, repr=False)
class Study:
    out: Path
    built: Built | None
    """None if no image had to be made."""
    results: Results


def run(
    recipe: RecipeLike,
    source: Location | None = None,
    *,
    out: Location,
    format: str | None = None,
    images: Location | None = None,
    only: Sequence[str] = (),
    device: str | None = None,
    overrides: Overrides = (),
    depth: DepthChoice | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Study:
    """Write `dataset/`, `runs/<model>/` and `results/` into `out`. `only` chooses among the recipe's models.

    `depth` is as for `load_recipe`, and also holds for the weather that models are trained with. `overwrite` discards
    what was edited in the dataset of an earlier study.
    """
    recipe, out = load_recipe(recipe, overrides, depth=depth), Path(out).expanduser()
    models = _chosen_models(recipe, only)
    marker, dataset = out / _MARKER, out / "dataset"
    check_resumable(marker, "study")
    if source is not None and out.resolve().is_relative_to(Path(source).expanduser().resolve()):
        raise WeathersynError(f"{out} lies in the source {source}, which is never written to; choose another")
    check_outside_images(out)
    trainings = {
        name: _training(name, model, out, list(recipe.models), device) for name, model in models.items() if model.model
    }
    for name, arguments in trainings.items():  # a mistake in the last model should not wait for the first to train
        if depth is not None and arguments["weather"]:
            arguments["depth"] = depth_keys(depth) | recipe.depth.source_keys()  # with what `overrides` say of it
        _check(name, arguments, earlier=list(trainings)[: list(trainings).index(name)])

    def say(text: str) -> None:
        note(f"\n== {text}", show=progress)

    def score(chosen: dict[str, StudyModel], **settings: Any) -> Results:
        return evaluate(
            dataset,
            {name: one.trained or out / "runs" / name for name, one in chosen.items() if not one.predictions},
            predictions={name: one.predictions for name, one in chosen.items() if one.predictions},
            device=device and device.partition(",")[0],
            progress=progress,
            **recipe.evaluation.model_dump(),
            **settings,
        )

    def check_dataset(folder: Path) -> None:
        test = load_split(BuiltDataset(folder), "test")
        if test is None:
            raise WeathersynError("the recipe leaves no test split to score on")
        ScoredClasses(test.classes, recipe.evaluation.class_map, recipe.evaluation.classes)
        _keep_runs_valid(out, folder)

    out.mkdir(parents=True, exist_ok=True)
    marker.touch()
    say("building")
    built = build(
        recipe,
        source,
        out=dataset,
        format=format,
        images=images,
        overwrite=overwrite,
        progress=progress,
        check=check_dataset,
    )
    if trainings and (ready := {name: one for name, one in models.items() if not one.model}):
        say("predicting with the models that need no training")  # first, so that their mistakes do not wait either
        score(ready, resamples=1)
    for name, arguments in trainings.items():
        say(f"training {name}")
        train(dataset, **arguments, progress=progress)
    say("evaluating")
    return Study(out, built if built.written else None, score(models, out=out / "results"))


def _keep_runs_valid(out: Path, dataset: Path) -> None:
    runs = [path.parents[1] for path in sorted(out.glob("runs/*/weights/last.pt"))]
    digest = load_training_data(dataset).digest() if runs else None
    for folder in runs:
        if json.loads((folder / RUN_FILE).read_bytes())["data_sha256"] != digest:
            raise WeathersynError(
                f"the recipe or the source now gives other training data than {folder} learned from. "
                f"Choose another folder, or delete {out / 'runs'} to train again"
            )


def _chosen_models(recipe: Recipe, only: Sequence[str]) -> dict[str, StudyModel]:
    if not recipe.models:
        raise WeathersynError("the recipe names no models; add them, as in `overrides=['models={yolov8n: yolov8n}']`")
    for name in only:
        if name not in recipe.models:
            raise WeathersynError(f"`only`: {unknown('model', name, recipe.models)}")
    return {name: one.over(recipe.training) for name, one in recipe.models.items() if not only or name in only}


def _training(name: str, model: StudyModel, out: Path, names: list[str], device: str | None) -> dict[str, Any]:
    rows = LAYOUTS[model.model].ablations if model.model in LAYOUTS else {}
    if model.ablation is not None and model.ablation not in rows:
        raise WeathersynError(f"models.{name}: {unknown(f'ablation of {model.model}', model.ablation, rows)}")
    return model.model_dump(include={"model", "preset", "weather", "weather_share", "weather_start"}) | {
        "out": out / "runs" / name,
        "weights": out / "runs" / model.weights if model.weights in names else model.weights,
        "options": {**rows.get(model.ablation or "", {}), **model.options},
        "settings": model.settings | ({} if device is None else {"device": device}),
    }


def _check(name: str, arguments: dict[str, Any], earlier: list[str]) -> None:
    prepare()
    from weathersyn.detectors.selection import choose
    from weathersyn.detectors.training.ultralytics.settings import checked_settings

    weights = arguments["weights"]
    try:
        checked_settings(arguments["preset"], arguments["settings"])
        choose(
            arguments["model"],
            arguments["options"],
            None if getattr(weights, "name", None) in earlier else weights and str(weights),
        )
        if arguments["weather"]:
            load_recipe(arguments["weather"], depth=arguments.get("depth"))
    except WeathersynError as error:
        raise WeathersynError(f"models.{name}: {error}") from None
