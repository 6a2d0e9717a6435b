"""Commands that score detectors."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import weathersyn
from weathersyn.cli.options import (
    AllowLeaks,
    Classes,
    ClassMap,
    Device,
    Format,
    Images,
    Imgsz,
    Models,
    NoCache,
    Overrides,
    Overwrite,
    RecipeName,
    listed,
)
from weathersyn.cli.printing import print_built, print_results, print_table

FullPrecision = Annotated[bool, Option("--full-precision", help="fp32, even where 16 bits are faster.")]


def evaluate(
    dataset: Annotated[Path, Argument(metavar="DIR", help="A built dataset.")],
    out: Annotated[Path, Option(help="A new or empty folder, or earlier results to replace.")],
    models: Models = None,
    predictions: Annotated[
        list[str] | None, Option(metavar="FILE", help="COCO results, or a folder of save_txt files. May be repeated.")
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
) -> None:
    """Score detectors in each weather, with intervals and a report."""
    results = weathersyn.evaluate(
        dataset,
        models or (),
        predictions=predictions or (),
        out=out,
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
        overwrite=overwrite,
        progress=True,
    )
    if study.built:
        print_built(study.built)
    print_results(study.results, out / "results")
