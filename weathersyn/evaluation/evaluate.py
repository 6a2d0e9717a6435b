"""An evaluation from start to finish."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from weathersyn._utils.output import check_apart, check_output, replacing
from weathersyn.datasets.discovery.reading import Location, check_outside_images
from weathersyn.datasets.manifest import built_root, content_folders
from weathersyn.detectors.inference.base import Inference
from weathersyn.detectors.inference.cache import open_cache
from weathersyn.detectors.inference.models import Model, Named, named, resolve
from weathersyn.errors import WeathersynError
from weathersyn.evaluation.compare import compile_results
from weathersyn.evaluation.evaluator import Evaluator
from weathersyn.evaluation.explanation.explain import Request, explain_test_set
from weathersyn.evaluation.explanation.result import Explanation
from weathersyn.evaluation.explanation.scenes import read_test_set
from weathersyn.evaluation.results import Results
from weathersyn.reports.files import write_reports
from weathersyn.reports.tables import Json
from weathersyn.scoring.benchmarks import check_benchmarks
from weathersyn.scoring.bootstrap import RESAMPLES
from weathersyn.scoring.classes import ClassMap, ScoredClasses
from weathersyn.scoring.ground_truth import LabelledSplit, load_split

_SHEET = "explanation.jpg"


def evaluate(
    dataset: Location,
    models: Named = (),
    *,
    predictions: Named = (),
    out: Location | None = None,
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
    """Score detectors on each test condition of a built dataset, and return the content of results.json.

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
    given = named([(models, False), (predictions, True)])
    if not given:
        raise WeathersynError("nothing to score: give --model or --predictions")
    test = open_test_split(dataset, out, kind="results")
    evaluator = Evaluator(
        test, load_split(test.root, "val"), ScoredClasses(test.classes, class_map, classes), allow_leaks
    )
    check_benchmarks(benchmarks, evaluator.classes.names)

    inference = Inference(imgsz, device, full_precision, tuple(test.classes))
    with ExitStack() as caches:
        # Whatever can be refused is refused before the first model spends minutes on the images.
        ready = {
            name: evaluator.from_file(name, Path(what).expanduser())
            for name, (what, is_file) in given.items()
            if is_file
        }
        resolved = [resolve(name, what, inference) for name, (what, is_file) in given.items() if not is_file]
        predictors = [
            evaluator.admit(m, caches.enter_context(open_cache(m.identity if cache else None)), progress)
            for m in resolved
        ]
        explanation = explain_models(test.root, resolved, class_map, classes, seed, progress) if explain else None
        for model in resolved:
            ready[model.name] = evaluator.from_model(model, predictors.pop(0))
    results = compile_results(evaluator, [ready[name] for name in given], resamples, seed, benchmarks)
    if explanation:
        add_heat(results, explanation.summary, _SHEET if out else None)
    if out:
        with replacing(out, kind="results") as folder:
            if explanation:
                explanation.sheet.save(folder / _SHEET, quality=85, subsampling=0)  # or thin boxes lose their colour
            (folder / "results.json").write_text(json.dumps(results, ensure_ascii=False, allow_nan=False), "utf-8")
            write_reports(results, folder)
    return Results(results)


def open_test_split(dataset: Location, out: Path | None, *, kind: str) -> LabelledSplit:
    """Also refuses an `out` that a result of this `kind` could not be written to."""
    root = built_root(Path(dataset).expanduser())
    if not root.is_dir():
        raise WeathersynError(f"{root}: no such folder")
    if out:
        check_output(out, kind=kind)
        check_apart(out, content_folders(root))
        check_outside_images(out)
    test = load_split(root, "test")
    if test is None:
        raise WeathersynError(f"{root} has no test split")
    return test


def explain_models(
    root: Path, models: list[Model], class_map: ClassMap, classes: Sequence[str], seed: int, progress: bool
) -> Explanation:
    """Of those that have layers."""
    if not (readable := [model for model in models if model.has_layers]):
        raise WeathersynError(
            "--explain needs a model whose layers can be read, such as a run's folder. For a function or an ONNX "
            "file, use `weathersyn explain --method lime`"
        )
    return explain_test_set(read_test_set(root, (), class_map, classes), readable, Request(seed=seed), progress)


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
