"""The command line: parse, call, print."""

import sys
from typing import Annotated

import typer

import weathersyn
from weathersyn.cli import building, datasets, detectors, evaluation
from weathersyn.cli.flags import with_flags
from weathersyn.errors import WeathersynError

app = typer.Typer(
    help="Build weathered copies of a detection dataset, train detectors, and score them in each weather.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("demo")(building.demo)
app.command("list")(building.list_names)
app.command("apply")(building.apply)
app.command("inspect")(datasets.inspect)
app.command("convert")(datasets.convert)
app.command("preview")(building.preview)
app.command("build")(building.build)
app.command("verify")(building.verify)
app.command("fit")(building.fit)
app.command("train")(detectors.train)
app.command("export")(detectors.export)
app.command("eval")(evaluation.evaluate)
app.command("predict")(evaluation.predict)
app.command("sweep")(evaluation.sweep)
app.command("explain")(evaluation.explain)
app.command("run")(evaluation.run)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"weathersyn {weathersyn.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    from weathersyn._utils.parallel import keep_freed_frames

    keep_freed_frames()


def _flags() -> dict[str, str]:
    """Of the command that was typed, by the names of the arguments that they stand for."""
    command = getattr(typer.main.get_command(app), "commands", {}).get(sys.argv[1])
    return {str(one.name): one.opts[0] for one in (command.params if command else ()) if one.opts[0].startswith("--")}


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="weathersyn")
    except WeathersynError as error:
        sys.exit(f"error: {with_flags(str(error), _flags())}")
    except OSError as error:
        sys.exit(f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
