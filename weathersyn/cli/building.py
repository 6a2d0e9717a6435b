"""Commands that make weather."""

import shlex
import sys
from pathlib import Path
from time import perf_counter
from typing import Annotated

from typer import Argument, Option

import weathersyn
from weathersyn.cli.options import Depth, Format, Images, Overrides, Overwrite, RecipeName, Seed, Workers
from weathersyn.cli.printing import plain, print_built, print_results, print_table
from weathersyn.errors import WeathersynError

_FAULTS_SHOWN = 100


def demo(
    out: Annotated[Path, Option(help="A new or empty folder.")] = Path("weathersyn-demo"),
    train: Annotated[bool | None, Option(help="Go on to a report, in a few minutes. On with the train extra.")] = None,
) -> None:
    """Draw some street scenes, weather them, and compare two detectors on them."""
    start = perf_counter()
    result = weathersyn.demo(out, train=train, progress=True)
    if result.results:
        print_results(result.results, out / "study/results")
        second = f"{out / 'study/results/report.html'}: how two small detectors do in each"
    elif result.built:
        print_built(result.built)
        second = f"{result.built.out / 'README.md'}: what the dataset holds"
    print(
        f"\nThe demo took {perf_counter() - start:.0f} s. Look at:\n  {result.sheet}: two scenes in every condition\n"
        f"  {second}\n\nThen try:\n  weathersyn list\n"
        f"  weathersyn preview bgvp --source {shlex.quote(str(result.scenes))} --out sheet.png\n"
        "  weathersyn build bgvp --source YOUR_DATASET --out weathered"
    )


def list_names() -> None:
    """List what can be called by name."""
    for kind, entries in weathersyn.catalogue().items():
        print_table([kind, ""], entries.items())


def apply(
    weather: Annotated[
        str, Argument(help="An effect from `weathersyn list`, or RECIPE:CONDITION, such as dashcam:night.")
    ],
    source: Annotated[Path, Argument(metavar="INPUT", help="A photo, a video, or a folder of them.")],
    out: Annotated[Path, Argument(metavar="OUTPUT", help="The file or folder to write.")],
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Set a parameter, as in visibility_m=60. May be repeated."),
    ] = None,
    seed: Annotated[int | None, Option(help="Another seed draws other weather.")] = None,
    depth: Depth = None,
    workers: Workers = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that exist.")] = False,
) -> None:
    """Put weather on a photo, a video or a folder."""
    result = weathersyn.apply(
        weather,
        source,
        out,
        overrides=overrides or (),
        seed=seed,
        depth=depth,
        workers=workers,
        overwrite=overwrite,
        progress=True,
    )
    for note in result.notes:
        print(note)
    counts = (("image", result.images), ("video", result.videos))
    written = " and ".join(f"{count:,} {kind}{'s' * (count != 1)}" for kind, count in counts if count) or "nothing"
    print(f"Wrote {written} to {out}." if source.is_dir() else f"Wrote {result.out}.")
    if result.failed:
        raise WeathersynError(
            "\n".join([f"{len(result.failed):,} could not be weathered:", *result.failed[:_FAULTS_SHOWN]])
        )


def preview(
    recipe: RecipeName,
    source: Annotated[Path, Option(help="An image or a dataset.")],
    out: Annotated[Path, Option(help="The picture to write.")] = Path("sheet.png"),
    scenes: Annotated[int, Option(min=1, max=50, help="How many scenes of a dataset to show.")] = 4,
    boxes: Annotated[bool, Option(help="Draw the labelled boxes.")] = True,
    show_scene: Annotated[
        bool, Option("--show-scene", help="Also show the distances, sky, ground and objects that were found.")
    ] = False,
    rows: Annotated[
        str | None,
        Option(metavar="scenes|weathers", help="What gets a row. For a graded recipe, the default is weathers."),
    ] = None,
    seed: Seed = None,
    overrides: Overrides = None,
    depth: Depth = None,
    format: Format = None,
    images: Images = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw a contact sheet of a recipe's conditions."""
    weathersyn.preview(
        recipe,
        source,
        overrides=overrides or (),
        depth=depth,
        out=out,
        format=format,
        images=images,
        scenes=scenes,
        boxes=boxes,
        show_scene=show_scene,
        rows=rows,
        seed=seed,
        overwrite=overwrite,
    )
    print(f"Wrote {out}.")


def build(
    out: Annotated[Path, Option(help="A new or empty folder, or an earlier build to finish or bring up to date.")],
    recipe: Annotated[
        str | None, Argument(metavar="RECIPE", help="A YAML file, or a name from `weathersyn list`.")
    ] = None,
    source: Annotated[Path | None, Option(help="A labelled dataset: a folder, a label file or a zip.")] = None,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler whose workers share the disk.")
    ] = None,
    from_manifest: Annotated[
        Path | None, Option(help="Make another build again from its manifest.jsonl and recipe.yaml, and compare.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the plan, its size and its time, and write nothing.")
    ] = False,
    seed: Seed = None,
    overrides: Overrides = None,
    depth: Depth = None,
    format: Format = None,
    images: Images = None,
    overwrite: Overwrite = False,
) -> None:
    """Build a weathered dataset, with a test subset for each condition. The same command resumes it."""
    start = perf_counter()
    try:
        built = weathersyn.build(
            recipe,
            source,
            out=out,
            format=format,
            images=images,
            seed=seed,
            overrides=overrides or (),
            depth=depth,
            workers=workers,
            scheduler=scheduler,
            from_manifest=from_manifest,
            dry_run=dry_run,
            overwrite=overwrite,
            progress=True,
        )
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        raise
    print_built(built, perf_counter() - start)
    if built.comparison:
        if not built.comparison.is_explained:
            raise WeathersynError(plain(f"{out} is not the manifest's dataset. {built.comparison}"))
        print(plain(built.comparison))


def verify(dataset: Annotated[Path, Argument(help="A built dataset.")], workers: Workers = None) -> None:
    """Check a built dataset's files, labels and splits."""
    verified = weathersyn.verify(dataset, workers=workers, progress=True)
    faults = list(dict.fromkeys(map(str, verified.faults)))
    for fault in faults[:_FAULTS_SHOWN]:
        print(plain(fault))
    if faults:
        raise WeathersynError(
            f"{dataset} has {len(faults):,} fault(s). Building it again repairs them; --overwrite discards edits too"
        )
    print(f"All {verified.images:,} images and their labels are as built, and no scene is in two splits.")


def fit(
    photos: Annotated[Path, Argument(help="A folder of photos of bad weather. They need no labels.")],
    source: Annotated[Path, Option(help="The dataset in clear weather.")],
    out: Annotated[Path, Option(help="The recipe to write.")] = Path("fitted.yaml"),
    sheet: Annotated[Path | None, Option(help="The picture to write. Beside the recipe by default.")] = None,
    weathers: Annotated[
        list[str] | None,
        Option("--weather", help="fog, dust, rain, snow, night or glare, if you know. May be repeated."),
    ] = None,
    depth: Depth = None,
    seed: int = 0,
    format: Format = None,
    images: Images = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a recipe whose weather looks like your own photos."""
    fitted = weathersyn.fit(
        photos,
        source,
        out=out,
        sheet=sheet,
        weathers=weathers or (),
        depth=depth,
        format=format,
        images=images,
        seed=seed,
        overwrite=overwrite,
        progress=True,
    )
    print_table(
        ["weather", "photos", "gap to clear", "gap to fitted", "ranges"],
        (
            [name, match.photos, f"{match.gap_before:.1f}", f"{match.gap_after:.1f}", _ranges(match.ranges)]
            for name, match in fitted.matches.items()
        ),
    )
    if fitted.clear_photos:
        print(f"{fitted.clear_photos} photos look clear, and were left out.")
    if fitted.unreadable:
        print(f"{len(fitted.unreadable)} photos cannot be read, such as {min(fitted.unreadable)}.")
    print(f"Wrote {out}, and {sheet or out.with_suffix('.png')} to compare the two.")
    if len(fitted.matches) > 1 and not weathers:
        print("If you know what weather the photos show, name it with --weather.")


def _ranges(ranges: dict[str, list[float]]) -> str:
    return "\n".join(f"{name} {low:g} to {high:g}" for name, (low, high) in ranges.items())
