"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

RecipeName = Annotated[str, Argument(metavar="RECIPE", help="A YAML file, or a name from `weathersyn list`.")]
Format = Annotated[str | None, Option(help="The label format, where it cannot be recognised.")]
Images = Annotated[Path | None, Option(help="The folder of images, where it is not beside the labels.")]
Seed = Annotated[int | None, Option(help="In place of the recipe's seed.")]
Workers = Annotated[int | None, Option(min=1, help="Defaults to every core.")]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change the recipe, as in output.quality=90. May be repeated."),
]
