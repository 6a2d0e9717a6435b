"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from weathersyn.errors import WeathersynError

RecipeName = Annotated[str, Argument(metavar="RECIPE", help="A YAML file, or a name from `weathersyn list`.")]
Format = Annotated[str | None, Option(help="The label format, where it cannot be recognised.")]
Images = Annotated[Path | None, Option(help="The folder of images, where it is not beside the labels.")]
FrameStep = Annotated[int, Option(min=1, help="Keep every n-th frame of a labelled sequence, as in Caltech or MOT.")]
Seed = Annotated[int | None, Option(help="In place of the recipe's seed.")]
Workers = Annotated[int | None, Option(min=1, help="Defaults to every core.")]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change the recipe, as in output.quality=90. May be repeated."),
]
_DEPTH_HELP = (
    "Where the physical effects get their distances: 'model' for Depth Anything V2 Small, a folder of depth maps, "
    "another model's folder or Hugging Face name, or a recipe's keys, as in '{maps: FOLDER, units_per_metre: 256}'."
)
Depth = Annotated[str | None, Option(metavar="model|FOLDER", help=_DEPTH_HELP)]
Device = Annotated[str | None, Option(help="cpu, or a GPU's number. A GPU by default.")]
MODEL_HELP = (
    "A run's folder, a .pt or .onnx file, torchvision:NAME, a Hugging Face name or FILE.py:FUNCTION. "
    "NAME=MODEL names it, and MODEL@416 sets its size."
)
Models = Annotated[list[str] | None, Option("--model", metavar="MODEL", help=f"{MODEL_HELP} May be repeated.")]
ClassMap = Annotated[
    list[str] | None, Option(metavar="THEIRS=OURS", help="As in person=pedestrian, or person=child,adult as one.")
]
Classes = Annotated[str | None, Option(metavar="A,B", help="Score only these classes.")]
Imgsz = Annotated[int | None, Option(min=32, help="The long side. Each model's own by default.")]
NoCache = Annotated[bool, Option("--no-cache", help="Neither read nor store predictions.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Go on where a file that you made or edited would be lost.")]
AllowLeaks = Annotated[bool, Option("--allow-leaks", help="Score a model that has seen test scenes, and say so.")]


def listed(text: str | None) -> list[str]:
    return [name.strip() for name in text.split(",")] if text else []


def key_values(flag: str, given: list[str] | None) -> dict[str, Any]:
    from weathersyn._utils.yamlfile import parse_yaml

    pairs = {}
    for pair in given or ():
        key, equals, text = pair.partition("=")
        if not (key and equals):
            raise WeathersynError(f"{flag} {pair}: expected KEY=VALUE")
        pairs[key.strip()] = parse_yaml(text, f"{flag} {key}")
    return pairs
