"""Commands that score and explain detectors."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

import weathersyn
from weathersyn.cli.options import (
    MODEL_HELP,
    AllowLeaks,
    Classes,
    ClassMap,
    Depth,
    Device,
    Format,
    FrameStep,
    Images,
    Imgsz,
    Models,
    NoCache,
    Overrides,
    Overwrite,
    RecipeName,
    key_values,
    listed,
)
from weathersyn.cli.printing import plain, print_built, print_results, print_table
from weathersyn.errors import WeathersynError

_SPLITS = "train|val|test|none|all"
FullPrecision = Annotated[bool, Option("--full-precision", help="fp32, even where 16 bits are faster.")]


def evaluate(
    dataset: Annotated[Path, Argument(metavar="DATASET", help="A built dataset, or any other labelled one.")],
    out: Annotated[Path, Option(help="A new or empty folder, or earlier results to replace.")],
    models: Models = None,
    predictions: Annotated[
        list[str] | None, Option(metavar="FILE", help="COCO results, or a folder of save_txt files. May be repeated.")
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="folder|ATTRIBUTE", help="A condition for each value, as in weather or weather,timeofday."),
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="CONDITION", help="With --by: what to compare with. The clear one by default.")
    ] = None,
    split: Annotated[
        str | None, Option(metavar=_SPLITS, help="Of an unbuilt dataset. By default test, or else val.")
    ] = None,
    class_map: ClassMap = None,
    classes: Classes = None,
    benchmarks: Annotated[
        list[str] | None,
        Option("--benchmark", metavar="caltech|citypersons|ecp|voc", help="Also score by its rules. May be repeated."),
    ] = None,
    imgsz: Imgsz = None,
    device: Device = None,
    full_precision: FullPrecision = False,
    no_cache: NoCache = False,
    resamples: Annotated[int, Option(min=1, max=100_000, help="For the intervals.")] = 1000,
    explain: Annotated[bool, Option("--explain", help="Add EigenCAM's heat maps to the report.")] = False,
    allow_leaks: AllowLeaks = False,
    format: Format = None,
    images: Images = None,
    frame_step: FrameStep = 1,
) -> None:
    """Score detectors in each weather, with intervals and a report."""
    results = weathersyn.evaluate(
        dataset,
        models or (),
        predictions=predictions or (),
        out=out,
        by=by or (),
        baseline=baseline,
        split=split,
        format=format,
        images=images,
        frame_step=frame_step,
        class_map=class_map or (),
        classes=listed(classes),
        benchmarks=benchmarks or (),
        imgsz=imgsz,
        device=device,
        full_precision=full_precision,
        cache=not no_cache,
        resamples=resamples,
        explain=explain,
        allow_leaks=allow_leaks,
        progress=True,
    )
    print_heat(results)
    print_results(results, out)


def predict(
    dataset: Annotated[Path, Argument(metavar="DATASET_OR_PHOTOS", help="A dataset, a folder of photos, or one.")],
    model: Annotated[list[str], Option("--model", metavar="MODEL", help=MODEL_HELP)],
    out: Annotated[Path, Option(help="A new .json file for COCO results or, with --to, a new or empty folder.")],
    to: Annotated[str | None, Option(metavar="coco|yolo|voc", help="Write a model-labelled dataset instead.")] = None,
    confidence: Annotated[
        float | None, Option(help="Keep detections from this score. By default all, and 0.25 with --to.")
    ] = None,
    split: Annotated[
        str | None,
        Option(metavar=_SPLITS, help="Or several, as in test,val. By default what eval scores, and all with --to."),
    ] = None,
    class_map: ClassMap = None,
    classes: Annotated[str | None, Option(metavar="A,B", help="Write only these classes.")] = None,
    imgsz: Imgsz = None,
    device: Device = None,
    full_precision: FullPrecision = False,
    no_cache: NoCache = False,
    overwrite: Overwrite = False,
    format: Format = None,
    images: Images = None,
    frame_step: FrameStep = 1,
) -> None:
    """Write a model's detections as COCO results, or as a model-labelled dataset."""
    done = weathersyn.predict(
        dataset,
        model,
        out=out,
        to=to and to.lower(),
        confidence=confidence,
        split=split,
        class_map=class_map or (),
        classes=listed(classes),
        format=format,
        images=images,
        frame_step=frame_step,
        imgsz=imgsz,
        device=device,
        full_precision=full_precision,
        cache=not no_cache,
        overwrite=overwrite,
        progress=True,
    )
    what = f"{len(done.results):,} {'model-labelled boxes' if to else 'detections'}"
    print(*map(plain, done.notes), f"Wrote {what} of {len(done.dataset.samples):,} images to {out}.", sep="\n")


def print_heat(results: dict[str, Any]) -> None:
    from weathersyn.reports.tables import HEAT, heat

    if grid := heat(results):
        print()
        print_table(*grid.transposed(grid.corner).as_text())
        print(HEAT)


def run(
    recipe: RecipeName,
    out: Annotated[Path, Option(help="The study's folder. The same command again skips what is done.")],
    source: Annotated[Path | None, Option(help="A labelled dataset: a folder, a label file or a zip.")] = None,
    only: Annotated[
        list[str] | None, Option(metavar="NAME", help="Just this model of the recipe. May be repeated.")
    ] = None,
    device: Device = None,
    overrides: Overrides = None,
    depth: Depth = None,
    format: Format = None,
    images: Images = None,
    overwrite: Overwrite = False,
) -> None:
    """Build, train, evaluate and report, from one recipe."""
    study = weathersyn.run(
        recipe,
        source,
        out=out,
        format=format,
        images=images,
        only=only or (),
        device=device,
        overrides=overrides or (),
        depth=depth,
        overwrite=overwrite,
        progress=True,
    )
    if study.built:
        print_built(study.built)
    print_results(study.results, out / "results")


def sweep(
    dataset: Annotated[Path, Argument(metavar="DIR", help="A built dataset with a clear test condition.")],
    out: Annotated[Path, Option(help="A new or empty folder, or an earlier sweep to replace.")],
    models: Models = None,
    effect: Annotated[str, Option(help="A name from `weathersyn list`, or FILE.py:NAME.")] = "depth_fog",
    parameter: Annotated[str | None, Option(help="By default the one that grades the effect.")] = None,
    values: Annotated[str | None, Option(metavar="A,B,C", help="From mild to severe, as in 1000,300,100,30.")] = None,
    steps: Annotated[int, Option(min=2, max=100, help="How many values, if none are given.")] = 8,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Another parameter of the effect.")
    ] = None,
    depth: Depth = None,
    scenes: Annotated[int | None, Option(min=1, help="At most this many test images.")] = None,
    class_map: ClassMap = None,
    classes: Classes = None,
    imgsz: Imgsz = None,
    device: Device = None,
    no_cache: NoCache = False,
    allow_leaks: AllowLeaks = False,
    seed: int = 0,
) -> None:
    """Plot accuracy as one weather gets worse, and name each detector's breaking point."""
    try:
        numbers = list(map(float, listed(values)))
    except ValueError:
        raise WeathersynError(f"--values {values}: expected numbers with commas between them") from None
    swept = weathersyn.sweep(
        dataset,
        models or (),
        effect,
        parameter=parameter,
        values=numbers,
        steps=steps,
        settings=key_values("--set", settings),
        depth=depth,
        out=out,
        scenes=scenes,
        class_map=class_map or (),
        classes=listed(classes),
        imgsz=imgsz,
        device=device,
        cache=not no_cache,
        allow_leaks=allow_leaks,
        seed=seed,
        progress=True,
    )
    from weathersyn.reports.tables import cell

    results = swept.results
    columns = [[cell(point, "map50") for point in (own["clear"], *own["points"])] for own in results["models"].values()]
    labels = ["clear", *(f"{value:g}" for value in results["values"])]
    print_table([f"mAP50 by {results['parameter']}", *results["models"]], zip(labels, *columns, strict=True))
    print(*map(plain, [*results["notes"], "", *swept.findings]), f"\nThe plot is {out / 'sweep.png'}.", sep="\n")


def explain(
    dataset: Annotated[Path, Argument(help="A built dataset, any other dataset, or an image.")],
    models: Models,
    out: Annotated[Path, Option(help="A new or empty folder, or an earlier explanation to replace.")],
    method: Annotated[str, Option(help="eigencam, or lime, which is slower and works for any model.")] = "eigencam",
    conditions: Annotated[
        list[str] | None, Option("--condition", metavar="NAME", help="Only this weather. May be repeated.")
    ] = None,
    scenes: Annotated[
        list[str] | None, Option("--scene", metavar="NAME", help="Show this scene. May be repeated.")
    ] = None,
    pick: Annotated[str | None, Option(help="Which scenes to show: random (default), crowded or occluded.")] = None,
    count: Annotated[int | None, Option(help="How many to show. 2 for EigenCAM and 1 for LIME by default.")] = None,
    layer: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="EigenCAM: as in model.9, 9 or SPPF. Several are averaged."),
    ] = None,
    measure: Annotated[
        int | None, Option(help="EigenCAM: random scenes for the heat share, 50 by default. 0 takes those shown.")
    ] = None,
    detection: Annotated[
        int | None, Option(metavar="N", help="LIME: explain the N-th most confident detection, the first by default.")
    ] = None,
    at: Annotated[str | None, Option(metavar="X,Y", help="LIME: explain a detection that holds this pixel.")] = None,
    samples: Annotated[int | None, Option(help="LIME: perturbed images for each panel, 2,000 by default.")] = None,
    threshold: Annotated[float, Option(help="Detections over this score are drawn, and can be explained.")] = 0.2,
    class_map: ClassMap = None,
    classes: Classes = None,
    imgsz: Imgsz = None,
    device: Device = None,
    full_precision: FullPrecision = False,
    format: Format = None,
    images: Images = None,
    seed: Annotated[int, Option(help="For the choice of scenes, and LIME's samples.")] = 0,
) -> None:
    """Show where detectors find their evidence in each weather."""
    explanation = weathersyn.explain(
        dataset,
        models or (),
        out=out,
        method=method,
        conditions=conditions or (),
        scenes=scenes or (),
        pick=pick,
        count=count,
        layer=layer,
        measure=measure,
        detection=detection,
        at=None if at is None else _point(at),
        samples=samples,
        threshold=threshold,
        class_map=class_map or (),
        classes=listed(classes),
        imgsz=imgsz,
        device=device,
        full_precision=full_precision,
        format=format,
        images=images,
        seed=seed,
        progress=True,
    )
    _print(explanation.summary, out)


def _point(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        raise BadParameter(f"expected X,Y in pixels, as in 120,80, got {text!r}", param_hint="--at") from None
    return x, y


def _print(summary: dict[str, Any], out: Path) -> None:
    from weathersyn.evaluation.explanation.explain import SHEET, SUMMARY

    print_heat(summary)
    layers = [f"{name} was read at {', '.join(own['layers'])}." for name, own in summary["models"].items()]
    scenes = ", ".join(dict.fromkeys(panel["scene"] for panel in summary["panels"]))
    lines = [
        *(layers if summary["method"] == "eigencam" else []),
        *summary["notes"],
        f"{out / SHEET} shows {scenes}: truth in green, and detections over {summary['threshold']:g} in red.",
        f"The numbers are in {out / SUMMARY}.",
    ]
    print(*map(plain, lines), sep="\n")
