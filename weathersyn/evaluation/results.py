"""The results of an evaluation: typed scores, and the content of results.json that they come from."""

from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from weathersyn._utils import notebook
from weathersyn._utils.extras import require
from weathersyn.datasets.discovery.reading import Location
from weathersyn.errors import WeathersynError
from weathersyn.reports.files import COLUMNS, long_rows
from weathersyn.reports.finding import finding
from weathersyn.reports.tables import LEGEND, by_weather

FORMAT_VERSION = 1
Interval = tuple[float | None, float | None]
"""The ends of a 95% interval."""


class Scores(Struct, frozen=True, kw_only=True):
    """Fractions from 0 to 1. A score is None where there is nothing to compute it from."""

    map50: float | None = None
    map50_ci: Interval | None = None
    map: float | None = None
    map_ci: Interval | None = None
    precision: float | None = None
    precision_ci: Interval | None = None
    recall: float | None = None
    recall_ci: Interval | None = None


class ConditionScores(Scores, frozen=True, kw_only=True):
    """One model's scores in one condition."""

    real: bool
    trained_on: bool | None = None
    """Whether the model saw this weather in training. None if that is not known."""
    lamr: float | None = None
    lamr_ci: Interval | None = None
    """The log-average miss rate of people."""
    drop: Scores | None = None
    """From clear weather. Only for synthetic weather."""
    gap: Scores | None = None
    """From a real baseline, which shows other scenes. Only for a dataset that is scored `by` something."""
    sizes: dict[str, Scores] = {}
    classes: dict[str, Scores] = {}


class ModelScores(Struct, frozen=True):
    conditions: dict[str, ConditionScores]
    means: dict[str, Scores]
    """Over the `synthetic` and the `real` conditions, and the former as `relative` to clear and as a `drop` from it.

    With a real baseline, `gap` is from that to the real mean.
    """
    threshold: float
    """The confidence at which precision and recall are taken."""


class ConditionSize(Struct, frozen=True):
    real: bool
    images: int
    boxes: int


class Results(dict[str, Any]):
    """Scores with their intervals, as in `results.models["run"].conditions["fog"].map50`.

    Indexing gives all that results.json holds, as in `results["models"]["run"]["conditions"]["fog"]["map50"]`.
    """

    @cached_property
    def models(self) -> dict[str, ModelScores]:
        return msgspec.convert(self["models"], dict[str, ModelScores])

    @cached_property
    def conditions(self) -> dict[str, ConditionSize]:
        return msgspec.convert(self["conditions"], dict[str, ConditionSize])

    @property
    def notes(self) -> list[str]:
        """What a reader must know to judge the scores."""
        return list(self["notes"])

    def to_frame(self) -> Any:
        """Make a pandas DataFrame with a row for each score and its interval, as results.csv has them."""
        require("pandas", extra="pandas")
        import pandas

        return pandas.DataFrame(long_rows(self), columns=COLUMNS)

    def _repr_html_(self) -> str:
        table = notebook.table(*by_weather(self, "map50").transposed("mAP50").as_text())
        return table + notebook.paragraphs(LEGEND, *self.notes, *finding(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Or every curve's numbers would be stored in the notebook."""
        printer.text("\n".join(finding(self)))


def load_results(location: Location) -> Results:
    """Open what `evaluate` returned, from its results.json or the folder that holds it."""
    path = Path(location).expanduser()
    path = path / "results.json" if path.is_dir() else path
    try:
        results = Results(msgspec.json.decode(path.read_bytes(), type=dict[str, Any]))
        if msgspec.convert(results["format_version"], int) > FORMAT_VERSION:
            raise WeathersynError(f"{path}: written by a newer weathersyn; upgrade to open it")
        _ = results.models, results.conditions  # which our other files with a version, such as a run's, lack
    except OSError as error:
        raise WeathersynError(f"{path}: cannot be read: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, KeyError) as error:
        raise WeathersynError(f"{path}: not the results of a weathersyn evaluation: {error}") from None
    return results
