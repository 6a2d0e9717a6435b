"""The command that fits a recipe to photos."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import weathersyn
from weathersyn.cli.options import Format, Images, Overwrite
from weathersyn.cli.printing import print_table


def fit(
    photos: Annotated[Path, Argument(help="A folder of photos of bad weather. They need no labels.")],
    source: Annotated[Path, Option(help="The dataset in clear weather.")],
    out: Annotated[Path, Option(help="The recipe to write.")] = Path("fitted.yaml"),
    sheet: Annotated[Path | None, Option(help="The picture to write. Beside the recipe by default.")] = None,
    weathers: Annotated[
        list[str] | None,
        Option("--weather", help="fog, dust, rain, snow, night or glare, if you know. May be repeated."),
    ] = None,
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
