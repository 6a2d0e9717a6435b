"""A sweep from start to finish."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from weathersyn._utils import notebook
from weathersyn._utils.output import replacing
from weathersyn.datasets.discovery.reading import Location
from weathersyn.depth.choice import DepthChoice, depth_keys
from weathersyn.detectors.inference.base import Inference
from weathersyn.detectors.inference.models import Named, named
from weathersyn.detectors.inference.predict import Predictor
from weathersyn.effects import Effect
from weathersyn.errors import WeathersynError
from weathersyn.evaluation.compare import notes_on_data, resample_scenes
from weathersyn.evaluation.evaluator import Evaluator, notes_on_bias, open_models, open_test_split
from weathersyn.evaluation.sweeping.axis import Axis
from weathersyn.evaluation.sweeping.breaking_point import breaking_point, sentence
from weathersyn.evaluation.sweeping.images import clear_part, weathered_images
from weathersyn.evaluation.sweeping.plot import plot
from weathersyn.reports.tables import Json
from weathersyn.scoring.benchmarks import is_people
from weathersyn.scoring.bootstrap import RESAMPLES, summarise
from weathersyn.scoring.classes import ClassMap
from weathersyn.scoring.condition import Scored, score_condition
from weathersyn.scoring.ground_truth import BuiltSplit

FORMAT_VERSION = 1
_REPORTED = "map50", "map", "recall"


@dataclass(frozen=True, repr=False)
class Swept:
    results: Json
    """The content of sweep.json."""
    png: bytes

    @property
    def findings(self) -> list[str]:
        return list(self.results["findings"])

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    def _repr_html_(self) -> str:
        return notebook.picture(self.png) + notebook.paragraphs(*self.results["notes"], *self.findings)


def sweep(
    dataset: Location,
    models: Named,
    effect: str | Effect = "depth_fog",
    *,
    parameter: str | None = None,
    values: Sequence[float] = (),
    steps: int = 8,
    settings: Mapping[str, Any] | None = None,
    depth: DepthChoice | None = None,
    out: Location | None = None,
    scenes: int | None = None,
    class_map: ClassMap = (),
    classes: Sequence[str] = (),
    imgsz: int | None = None,
    device: str | None = None,
    full_precision: bool = False,
    cache: bool = True,
    allow_leaks: bool = False,
    seed: int = 0,
    progress: bool = False,
) -> Swept:
    """Score detectors on a built dataset's clear test images, as one `parameter` of an `effect` takes its `values`.

    `values` run from mild to severe, and by default are `steps` across the effect's usual range. `settings` are the
    effect's other parameters. `depth` replaces the dataset's depth maps or model, as for `load_recipe`. `scenes`
    limits the number of images. The rest is as for `evaluate`.
    """
    axis, (models, _) = Axis.of(effect, parameter, values, steps, settings or {}), named(models)
    if scenes is not None and scenes < 1:
        raise WeathersynError(f"scenes: expected 1 or more, got {scenes}")
    depth = None if depth is None else depth_keys(depth)  # now, so that a mistyped folder does not wait for the models
    out = None if out is None else Path(out).expanduser()
    test = clear_part(open_test_split(dataset, out, kind="sweep"), scenes, seed)
    evaluator = Evaluator(test, class_map, classes, allow_leaks)
    with open_models(models, Inference(imgsz, device, full_precision), test.classes, cache, progress) as predictors:
        evaluator.admit(predictors)
        results = _score_along(axis, test, evaluator, predictors, depth, seed, progress)
    step = axis.steps[0]
    facts = {
        "format_version": FORMAT_VERSION,
        "dataset": str(test.built.root),
        "images": len(test.pictures),
        "seed": seed,
    }
    if depth is not None:
        facts["depth"] = depth
    varied = {"effect": step.name, "settings": step.model_dump(mode="json", exclude={axis.parameter})}
    results = facts | varied | {"parameter": axis.parameter, "values": axis.values} | results
    swept = Swept(results, plot(results, axis))
    if out:
        with replacing(out, kind="sweep") as folder:
            (folder / "sweep.json").write_text(json.dumps(results, ensure_ascii=False, indent=1), "utf-8")
            (folder / "sweep.png").write_bytes(swept.png)
    return swept


def _score_along(
    axis: Axis,
    test: BuiltSplit,
    evaluator: Evaluator,
    predictors: list[Predictor],
    depth: DepthChoice | None,
    seed: int,
    progress: bool,
) -> Json:
    """Empties `predictors`, so that each model is freed in its turn."""
    truth, names = evaluator.truth, evaluator.classes.names
    by_condition, units = resample_scenes(evaluator, list(test.conditions), RESAMPLES, seed)
    [weights] = by_condition.values()
    weathered = weathered_images(test, axis.steps, depth, seed, progress)
    notes = notes_on_data(evaluator, dict.fromkeys(test.conditions, truth), units)
    models, findings = {}, []
    while predictors:
        predictor = predictors.pop(0)
        in_clear = evaluator.from_model(predictor)
        found = [in_clear.detections, *(evaluator.detect(predictor, images) for images in weathered)]
        clear, *scored = (score_condition(one, truth, names, weights, in_clear.confidence) for one in found)
        own = models[in_clear.name] = _describe(axis, clear, scored)
        own["threshold"] = in_clear.confidence
        chosen = "the default" if in_clear.threshold is None else f"chosen on {evaluator.val_images} val images"
        notes.append(
            f"{in_clear.name} finds {own['clear']['recall']:.0%} in clear weather "
            f"at a threshold of {in_clear.confidence:.2f}, {chosen}."
        )
        notes += notes_on_bias(in_clear)
        findings += [sentence(axis, in_clear.name, name, own["breaking_points"][name]) for name in _foremost(evaluator)]
    return {"models": models, "findings": findings, "notes": notes}


def _describe(axis: Axis, clear: Scored, scored: list[Scored]) -> Json:
    def point(name: str | None) -> Json | None:
        first, *others = (one.recalls[name] if name else one.overall["recall"] for one in (clear, *scored))
        return breaking_point(axis, first, np.array(others))

    first, *points = (summarise({key: one.overall[key] for key in _REPORTED}) for one in (clear, *scored))
    return {
        "clear": first,
        "points": [{"value": value, **scores} for value, scores in zip(axis.values, points, strict=True)],
        "breaking_point": point(None),
        "breaking_points": {name: point(name) for name in clear.classes},
    }


def _foremost(evaluator: Evaluator) -> list[str]:
    """The commonest class of people, and the commonest of all."""
    counts = np.bincount(evaluator.truth.label[~evaluator.truth.ignore])
    names = [evaluator.classes.names[label] for label in np.argsort(-counts, kind="stable") if counts[label]]
    return list(dict.fromkeys([*[name for name in names if is_people(name)][:1], names[0]]))
