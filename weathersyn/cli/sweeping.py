"""The command that finds where a detector breaks."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import weathersyn
from weathersyn.cli.options import AllowLeaks, Classes, ClassMap, Device, Imgsz, Models, NoCache, key_values, listed
from weathersyn.cli.printing import plain, print_table
from weathersyn.errors import WeathersynError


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
