"""An evaluation from start to finish."""

import json
from collections.abc import Sequence
from pathlib import Path

from weathersyn._utils.output import check_output, replacing
from weathersyn.datasets.built import find_built
from weathersyn.datasets.discovery.reading import Location, check_outside_images, read_dataset
from weathersyn.datasets.model import Dataset
from weathersyn.detectors.inference.base import Inference
from weathersyn.detectors.inference.models import Named, named
from weathersyn.detectors.inference.predict import Predictor
from weathersyn.errors import WeathersynError
from weathersyn.evaluation.compare import compile_results
from weathersyn.evaluation.evaluator import Evaluator, open_models, open_test_split
from weathersyn.evaluation.explanation.explain import Request, explain_test_set
from weathersyn.evaluation.explanation.result import Explanation
from weathersyn.evaluation.explanation.scenes import read_test_set, scenes_of
from weathersyn.evaluation.results import Results
from weathersyn.evaluation.unbuilt import Names, UnbuiltSplit, as_names, open_unbuilt, require_images, root_of
from weathersyn.reports.files import write_reports
from weathersyn.reports.tables import Json
from weathersyn.scoring.benchmarks import check_benchmarks
from weathersyn.scoring.bootstrap import RESAMPLES
from weathersyn.scoring.classes import ClassMap
from weathersyn.scoring.ground_truth import LabelledSplit

_SHEET = "explanation.jpg"


def evaluate(
    dataset: Location | Dataset,
    models: Named = (),
    *,
    predictions: Named = (),
    out: Location | None = None,
    by: Names = (),
    baseline: str | None = None,
    split: Names | None = None,
    format: str | None = None,
    images: Location | None = None,
    frame_step: int = 1,
    class_map: ClassMap = (),
    classes: Sequence[str] = (),
    benchmarks: Sequence[str] = (),
    imgsz: int | None = None,
    device: str | None = None,
    full_precision: bool = False,
    cache: bool = True,
    resamples: int = RESAMPLES,
    explain: bool = False,
    allow_leaks: bool = False,
    seed: int = 0,
    progress: bool = False,
) -> Results:
    """Score detectors on each test condition of a dataset, with intervals.

    A built dataset has its conditions. Any other is scored as it is, as one condition or as one for each value of `by`,
    which is "folder", "subfolder" or an attribute of its images, or several of those. Its clear condition, or the one
    that `baseline` names, is what the others are compared with. `split` is "train", "val", "test", "none" for
    the images in no split, several of those, or "all". By default it is test, or else val, or else none. `format`,
    `images` and `frame_step` say how to read the dataset.

    A model is a run, a checkpoint, a name, a loaded model, a `YOLO` object or a function.
    `models` and `predictions` (COCO results files, or folders of `save_txt` files) are each one, a list, or a mapping
    from names. With `out`, the reports are written there. `class_map` goes from a model's class to the dataset's class
    or classes. `benchmarks` are those whose rules to apply besides the dataset's own: caltech, citypersons, ecp or voc.
    `explain` adds EigenCAM's share of heat inside the true boxes, and a sheet. `allow_leaks` scores a model that has
    seen test scenes.
    """
    out = None if out is None else Path(out).expanduser()
    if resamples < 1:
        raise WeathersynError(f"resamples: expected 1 or more, got {resamples}")
    benchmarks = [benchmarks] if isinstance(benchmarks, str) else benchmarks
    models, files = named(models, predictions)
    test: LabelledSplit
    if not isinstance(dataset, Dataset) and find_built(dataset):
        _check_options_of_built(as_names(by), as_names(split), baseline, format, images, frame_step)
        test = open_test_split(dataset, out, kind="results")
    else:
        data = read_dataset(dataset, format=format, images=images, frame_step=frame_step)
        if models:
            require_images(root_of(dataset, data), data)
        if out:
            check_output(out, data.locations, kind="results")
            check_outside_images(out, data.image_folders)
        test = open_unbuilt(root_of(dataset, data), data, by, split, baseline, progress)
    evaluator = Evaluator(test, class_map, classes, allow_leaks)
    check_benchmarks(benchmarks, evaluator.classes.names)
    from_files = [evaluator.from_file(name, path) for name, path in files.items()]  # first, as they may be refused
    with open_models(models, Inference(imgsz, device, full_precision), test.classes, cache, progress) as loaded:
        evaluator.admit(loaded)
        explanation = explain_models(test, loaded, class_map, classes, seed, progress) if explain else None
        from_models = [evaluator.from_model(loaded.pop(0)) for _ in models]  # which frees each model in turn
    results = compile_results(evaluator, from_models + from_files, resamples, seed, benchmarks)
    if explanation:
        add_heat(results, explanation.summary, _SHEET if out else None)
    if out:
        with replacing(out, kind="results") as folder:
            if explanation:
                explanation.sheet.save(folder / _SHEET, quality=85, subsampling=0)  # or thin boxes lose their colour
            (folder / "results.json").write_text(json.dumps(results, ensure_ascii=False, allow_nan=False), "utf-8")
            write_reports(results, folder)
    return results


def _check_options_of_built(
    by: list[str], splits: list[str], baseline: str | None, format: str | None, images: Location | None, frame_step: int
) -> None:
    given = {
        "by": by not in ([], ["folder"], ["condition"]),
        "split": splits not in ([], ["test"]),
        "baseline": baseline,
        "format": format,
        "images": images,
        "frame_step": frame_step != 1,
    }
    for name, is_given in given.items():
        if is_given:
            raise WeathersynError(
                f"`{name}` is for a dataset that was not built. A built one is scored on its test conditions; to use "
                "this, score its source"
            )


def explain_models(
    test: LabelledSplit, models: list[Predictor], class_map: ClassMap, classes: Sequence[str], seed: int, progress: bool
) -> Explanation:
    """Of those that have layers."""
    if not (readable := [one for one in models if one.model.has_layers]):
        raise WeathersynError(
            "`explain=True` needs a model whose layers can be read, such as a run's folder. For a function or an ONNX "
            "file, use the command or function explain, with the method lime"
        )
    if isinstance(test, UnbuiltSplit):
        scenes = scenes_of(test.root, test.as_dataset(), [], (), class_map, classes, has_conditions=True)
    else:
        scenes = read_test_set(test.root, (), class_map, classes)
    return explain_test_set(scenes, readable, Request(seed=seed), progress)


def add_heat(results: Json, summary: Json, sheet: str | None) -> None:
    """`sheet` is its file in the results' folder."""
    for name, model in results["models"].items():
        if name not in summary["models"]:
            results["notes"].append(f"{name} has no layers that EigenCAM can read, and so no heat share.")
            continue
        for condition, scores in model["conditions"].items():
            scores |= summary["models"][name]["conditions"][condition]
    layers = {name: model["layers"] for name, model in summary["models"].items()}
    kept = {key: summary[key] for key in ("method", "threshold", "panels")}
    results["explanation"] = kept | {"layers": layers, "sheet": sheet}
