"""An explanation from start to finish."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from weathersyn._utils.extras import require
from weathersyn._utils.output import check_output, replacing
from weathersyn.datasets.discovery.reading import Location, check_outside_images
from weathersyn.detectors.inference.base import Inference
from weathersyn.detectors.inference.models import Named, named
from weathersyn.detectors.inference.predict import Predictor
from weathersyn.errors import WeathersynError, unknown
from weathersyn.evaluation.evaluator import open_models
from weathersyn.evaluation.explanation.explained_model import ExplainedModel
from weathersyn.evaluation.explanation.panels import Panel, choose_target, eigencam_panels, lime_panels
from weathersyn.evaluation.explanation.result import FORMAT_VERSION, Explanation, HeatTally, describe
from weathersyn.evaluation.explanation.scenes import (
    PICKS,
    Scene,
    TestSet,
    named_scenes,
    pick_scenes,
    pixels_of,
    read_test_set,
)
from weathersyn.evaluation.explanation.sheet import draw_sheet
from weathersyn.scoring.classes import ClassMap

SHEET, SUMMARY = "sheet.png", "explanation.json"
SAMPLES, MEASURED, LEAST_SHOWN_SCORE = 2000, 50, 0.2
_SCENES_SHOWN = {"eigencam": 2, "lime": 1}
_OWN_OPTIONS = {"eigencam": ("layer", "measure"), "lime": ("detection", "at", "samples")}
_LEAST = {"count": 1, "measure": 0, "detection": 1, "samples": 10}


@dataclass(frozen=True)
class Request:
    """The arguments of `explain` that say what to show. None stands for the default."""

    method: str = "eigencam"
    scenes: Sequence[str] = ()
    pick: str | None = None
    count: int | None = None
    layer: Sequence[str] | None = None
    measure: int | None = None
    detection: int | None = None
    at: Sequence[float] | None = None
    samples: int | None = None
    threshold: float = LEAST_SHOWN_SCORE
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in _OWN_OPTIONS:
            raise WeathersynError(unknown("method", self.method, _OWN_OPTIONS))
        if self.pick not in (None, *PICKS):
            raise WeathersynError(unknown("pick", self.pick, PICKS))
        if self.scenes and (self.pick or self.count is not None):
            raise WeathersynError("`scenes` names the scenes, so it goes with neither `pick` nor `count`")
        for method, options in _OWN_OPTIONS.items():
            if method != self.method and (given := [key for key in options if getattr(self, key) is not None]):
                raise WeathersynError(f"`{given[0]}` is for `method='{method}'`")
        for key, least in _LEAST.items():
            if (value := getattr(self, key)) is not None and value < least:
                raise WeathersynError(f"{key}: expected {least} or more, got {value}")
        if self.at is not None and len(self.at) != 2:
            raise WeathersynError(f"at: expected a pixel's x and y, got {self.at}")
        if not 0 <= self.threshold < 1:
            raise WeathersynError(f"threshold: expected a score from 0 to under 1, got {self.threshold}")


def explain(
    dataset: Location,
    models: Named,
    *,
    out: Location | None = None,
    method: str = "eigencam",
    conditions: Sequence[str] = (),
    scenes: Sequence[str] | int = (),
    pick: str | None = None,
    count: int | None = None,
    layer: str | int | Sequence[str | int] | None = None,
    measure: int | None = None,
    detection: int | None = None,
    at: Sequence[float] | None = None,
    samples: int | None = None,
    threshold: float = LEAST_SHOWN_SCORE,
    class_map: ClassMap = (),
    classes: Sequence[str] = (),
    imgsz: int | None = None,
    device: str | None = None,
    full_precision: bool = False,
    format: str | None = None,
    images: Location | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Explanation:
    """Show where models find their evidence, on the same scenes in each condition of a dataset, or on an image.

    The sheet has the named `scenes`, or `count` of them by `pick`: random, crowded or occluded. EigenCAM reads `layer`,
    and its heat share is the mean of `measure` random scenes. LIME explains the `detection`-th most confident
    detection, among those that hold the pixel `at` if that is given. With `out`, the sheet and numbers go there.
    """
    if isinstance(scenes, int):  # as in `preview` and `sweep`
        count = scenes
        scenes = ()
    layers, point = _listed(layer) or None, None if at is None else tuple(at)
    request = Request(method, _listed(scenes), pick, count, layers, measure, detection, point, samples, threshold, seed)
    models, _ = named(models)
    if method == "lime":
        require("skimage", extra="train")
    test_set = read_test_set(dataset, _listed(conditions), class_map, classes, format, images)
    folder = None if out is None else Path(out).expanduser()
    if folder:
        check_output(folder, test_set.sources, kind="explanation")
        check_outside_images(folder)
    inference = Inference(imgsz, device, full_precision)
    with open_models(models, inference, test_set.dataset_classes, cache=False, progress=progress) as loaded:
        explanation = explain_test_set(test_set, loaded, request, progress)
    if folder:
        with replacing(folder, kind="explanation") as staged:
            explanation.sheet.save(staged / SHEET, compress_level=1)
            (staged / SUMMARY).write_text(json.dumps(explanation.summary, ensure_ascii=False, allow_nan=False), "utf-8")
    return explanation


def explain_test_set(test_set: TestSet, models: list[Predictor], request: Request, progress: bool) -> Explanation:
    if request.pick not in (None, "random") and not test_set.needed:
        raise WeathersynError(f"`pick='{request.pick}'` needs labels, and {test_set.root} has none")
    count = request.count or _SCENES_SHOWN[request.method]
    shown = named_scenes(test_set.conditions, request.scenes) if request.scenes else []
    shown = shown or pick_scenes(test_set.conditions, request.pick or "random", count, request.seed)
    explained_models, notes = _admit(models, test_set, shown[0], request), list(test_set.notes)
    tally = HeatTally()
    if request.method == "lime":
        panels = _by_lime(explained_models, shown, request, notes, progress)
        for panel in panels:
            tally.add(panel)
    else:
        panels = _by_eigencam(explained_models, test_set, shown, request, tally, progress)
    summary = {
        "format_version": FORMAT_VERSION,
        "dataset": str(test_set.root),
        "method": request.method,
        "samples": (request.samples or SAMPLES) if request.method == "lime" else None,
        "threshold": request.threshold,
        "seed": request.seed,
        "conditions": {one.name: {"real": one.real} for one in test_set.conditions},
        "models": {
            explained.name: {
                "layers": explained.layers,
                "conditions": {
                    one.name: {"heat": tally.mean(explained.name, one.name, request.seed)}
                    for one in test_set.conditions
                },
            }
            for explained in explained_models
        },
        "panels": list(map(describe, panels)),
        "notes": notes,
    }
    return Explanation(draw_sheet(panels), summary, panels)


def _admit(models: list[Predictor], test_set: TestSet, scene: Scene, request: Request) -> list[ExplainedModel]:
    """Whatever can be refused is refused before the first model spends minutes on the images."""
    reads_layers = request.method == "eigencam"
    if reads_layers and (closed := [one.model.name for one in models if not one.model.has_layers]):
        raise WeathersynError(f"{closed[0]} has no layers that EigenCAM can read; use `method='lime'`")
    explained_models, needed = (
        [ExplainedModel(one.model.name, one.detector, test_set.classes) for one in models],
        test_set.needed,
    )
    for explained in explained_models:
        if test_set.classes and explained.detector.knows_classes:
            test_set.classes.require(explained.name, explained.detector.classes, needed)
        if reads_layers:
            image = pixels_of(next(iter(scene.views.values())))
            try:
                explained.layers = explained.detector.choose_layers(image, request.layer or ())
            except WeathersynError as error:
                raise WeathersynError(f"{explained.name}: {error}") from None
    return explained_models


def _by_eigencam(
    explained_models: list[ExplainedModel],
    test_set: TestSet,
    shown: list[Scene],
    request: Request,
    tally: HeatTally,
    progress: bool,
) -> list[Panel]:
    """The panels to show. Those to measure go to the `tally`, and are not kept."""
    count = MEASURED if request.measure is None else request.measure
    drawn = [s for s in pick_scenes(test_set.conditions, "random", count, request.seed) if s.objects] or shown
    to_show, to_measure = ({scene.name for scene in scenes} for scenes in (shown, drawn))
    scenes = shown + [scene for scene in drawn if scene.name not in to_show]
    panels = []
    for panel in eigencam_panels(explained_models, scenes, request.threshold, progress):
        if panel.scene in to_show:
            panels.append(panel)
        if panel.scene in to_measure:
            tally.add(panel)
    return panels


def _by_lime(
    explained_models: list[ExplainedModel], shown: list[Scene], request: Request, notes: list[str], progress: bool
) -> list[Panel]:
    rank, targets = request.detection or 1, []
    place = " at {:g},{:g}".format(*request.at) if request.at else ""
    wanted = f"{'a detection' if rank == 1 else f'{rank} detections'} over {request.threshold:g}{place}"
    for scene in shown:
        if target := choose_target(explained_models, scene, rank, request.at, request.threshold):
            targets.append((scene, target))
        else:
            notes.append(f"No model has {wanted} in {scene.name}, so it is left out.")
    if not targets:
        raise WeathersynError(
            f"no model has {wanted} in {', '.join(scene.name for scene in shown)}. Choose another scene, lower "
            f"`threshold`, or match the model's classes with `class_map`"
        )
    return list(
        lime_panels(explained_models, targets, request.threshold, request.samples or SAMPLES, request.seed, progress)
    )


def _listed(given: str | int | Sequence[str | int] | None) -> list[str]:
    return [str(given)] if isinstance(given, str | int) else list(map(str, given or ()))
