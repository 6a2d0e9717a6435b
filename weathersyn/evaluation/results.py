"""Opening the results of an earlier evaluation."""

from pathlib import Path
from typing import Any

import msgspec

from weathersyn._utils import notebook
from weathersyn.datasets.discovery.reading import Location
from weathersyn.errors import WeathersynError
from weathersyn.evaluation.compare import FORMAT_VERSION
from weathersyn.reports.finding import finding
from weathersyn.reports.tables import LEGEND, by_weather


class Results(dict[str, Any]):
    """The content of results.json."""

    def _repr_html_(self) -> str:
        table = notebook.table(*by_weather(self, "map50").transposed("mAP50").as_text())
        return table + notebook.paragraphs(LEGEND, *self["notes"], *finding(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Or every curve's numbers would be stored in the notebook."""
        printer.text("\n".join(finding(self)))


class _Versioned(msgspec.Struct):
    format_version: int


class _Results(msgspec.Struct):
    """Enough to tell results from our other files that have a version, such as a run's record."""

    models: dict[str, dict[str, Any]]
    conditions: dict[str, dict[str, Any]]


def load_results(location: Location) -> Results:
    """What `evaluate` returned, from its results.json or the folder that holds it."""
    path = Path(location).expanduser()
    path = path / "results.json" if path.is_dir() else path
    try:
        results = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        if msgspec.convert(results, _Versioned).format_version > FORMAT_VERSION:
            raise WeathersynError(f"{path}: written by a newer weathersyn; upgrade to open it")
        msgspec.convert(results, _Results)
    except OSError as error:
        raise WeathersynError(f"{path}: cannot be read: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise WeathersynError(f"{path}: not the results of a weathersyn evaluation: {error}") from None
    return Results(results)
