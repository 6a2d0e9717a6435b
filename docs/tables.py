"""Write the tables that come from the code into the pages: `make docs`.

A table stands between `<!-- generated: NAME -->` and `<!-- end -->`. NAME is an effect's, or `sweep ranges`.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from pydantic.fields import FieldInfo

from weathersyn import WeathersynError
from weathersyn.effects import EFFECTS, Albumentations, Effect, Imgaug
from weathersyn.effects.published.base import LARGEST_REFERENCE
from weathersyn.effects.ranges import Colour, LogBetween, Within
from weathersyn.evaluation.sweeping.axis import Axis

DOCS = Path(__file__).parent
GENERATED = re.compile(r"<!-- generated: (.+?) -->\n.*?<!-- end -->", re.DOTALL)
OWN_EFFECTS = {name: kind for name, kind in EFFECTS.items() if kind not in (Imgaug, Albumentations)}


def shown(value: object) -> str:
    """As a recipe writes it."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(shown, value))}]"
    return f"{value:g}" if isinstance(value, float) else str(value)


def table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    first, *others = (f"| {' | '.join(cell.replace('|', '&#124;') for cell in row)} |" for row in (header, *rows))
    return "\n".join([first, "|---" * len(header) + "|", *others])


def bounds(name: str, field: FieldInfo) -> str:
    if name == "reference_size":
        return f"1 to {LARGEST_REFERENCE}, whole"
    if field.annotation == Colour:
        return "0 to 255 each"
    for mark in field.metadata:
        if isinstance(mark, Within):
            return f"{mark.low:g} to {mark.high:g}" + ", whole" * mark.whole + ", log" * isinstance(mark, LogBetween)
    raise ValueError(f"docs/tables.py cannot tell the bounds of '{name}'")


def parameters(kind: type[Effect]) -> str:
    graded = getattr(kind, "by_severity", {})
    fields = {name: field for name, field in kind.model_fields.items() if name != "probability"}
    rows = [
        [
            f"`{name}`",
            "by severity" if name in graded else shown(field.default),
            bounds(name, field),
            " ".join(field.description.split()),
        ]
        for name, field in sorted(fields.items(), key=lambda item: item[0] == "reference_size")
    ]
    tables = [table(["Parameter", "Default", "Bounds", "Meaning"], rows)]
    if graded:
        grades = ([f"`{name}`", *map(shown, values)] for name, values in graded.items())
        tables.append(table(["`severity`", *"12345"], grades))
    return "\n\n".join(tables)


def usual_axis(name: str, count: int) -> Axis | None:
    """What `sweep` varies by default, if it knows."""
    try:
        return Axis.of(name, None, (), count, {})
    except WeathersynError:
        return None


def sweep_ranges() -> str:
    rows = (
        [f"`{name}`", f"`{axis.parameter}`", *map(shown, axis.values), "equal ratios" if axis.is_log else "equal steps"]
        for name in OWN_EFFECTS
        if (axis := usual_axis(name, 2))
    )
    return table(["Effect", "Parameter", "Mildest", "Severest", "Spacing"], rows)


def updated(page: str) -> str:
    def fill(marked: re.Match[str]) -> str:
        body = sweep_ranges() if marked[1] == "sweep ranges" else parameters(OWN_EFFECTS[marked[1]])
        return f"<!-- generated: {marked[1]} -->\n\n{body}\n\n<!-- end -->"

    return GENERATED.sub(fill, page)


if __name__ == "__main__":
    for path in sorted(DOCS.glob("*.md")):
        if (new := updated(old := path.read_text("utf-8"))) != old:
            path.write_text(new, "utf-8")
            print(f"Updated {path.name}")
