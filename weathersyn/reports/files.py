"""The results as CSV, Markdown and LaTeX, and all reports together."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from weathersyn._utils import markdown
from weathersyn.reports import tables
from weathersyn.reports.finding import finding
from weathersyn.reports.page import page
from weathersyn.reports.tables import LEGEND, METRICS, NOISE_MARK, TRAINED_MARK, Cell, Grid, Json

COLUMNS = "model", "condition", "real", "trained_on", "scope", "subset", "metric", "value", "low", "high"
_INTRODUCTIONS = {
    "Real beside synthetic": [tables.COUNTERPARTS],
    "By visibility": [tables.VISIBILITY],
    "Where the models look": [tables.HEAT],
}
_SCOPES = "drop", "gap", "all_classes", "miss_rate", "voc"
_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # or at the start of a row it would be an argument of the line break before it
    "*": "{*}",
    TRAINED_MARK: r"$^\dagger$",
}


def write_reports(results: Json, folder: Path) -> None:
    with open(folder / "results.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([COLUMNS, *(map(_inert, row) for row in long_rows(results))])
    (folder / "results.md").write_text(as_markdown(results), "utf-8")
    (folder / "results.tex").write_text("\n".join(_latex(tables.by_weather(results, key)) for key in METRICS), "utf-8")
    sheet = folder / results["explanation"]["sheet"] if "explanation" in results else None
    (folder / "report.html").write_text(page(results, sheet.read_bytes() if sheet else None), "utf-8")


def long_rows(results: Json) -> Iterator[list[object]]:
    """Yield each score with its interval, under the `COLUMNS`."""
    for model, about in results["models"].items():
        parts: list[tuple[Any, ...]] = [
            (None, None, None, "mean", pool, scores) for pool, scores in about["means"].items()
        ]
        pooled = about["means"].get("synthetic", {}).get("visibility", {})
        parts += [(None, None, None, "visibility", band, scores) for band, scores in pooled.items()]
        for name, own in about["conditions"].items():
            flags = name, own["real"], own["trained_on"]
            parts += [(*flags, "all", "", own), *((*flags, key, "", own.get(key, {})) for key in _SCOPES)]
            parts.append((*flags, "heat", "", own.get("heat") or {}))
            for scope, section in (("class", "classes"), ("size", "sizes"), ("visibility", "visibility")):
                parts += [(*flags, scope, key, scores) for key, scores in own.get(section, {}).items()]
        for *where, scores in parts:
            for key in scores:
                if f"{key}_ci" in scores and scores[key] is not None:
                    yield [model, *where, key, scores[key], *(scores[f"{key}_ci"] or [None, None])]


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def as_markdown(results: Json) -> str:
    grids: dict[str, list[Grid | None]] = {
        "By weather": [tables.by_weather(results, metric) for metric in METRICS],
        "Real beside synthetic": [grid for _, grid in tables.real_beside_synthetic(results)],
        "By the benchmark's rules": [tables.by_benchmark(results)],
        "Drops from clear": [tables.drops(results)],
        "Gaps from the baseline": [tables.gaps(results)],
        "By visibility": [*tables.visibility(results)],
        "Differences between models": [tables.differences(results)],
        "Where the models look": [tables.heat(results)],
        "Models": [tables.model_facts(results)],
    }
    sections = [
        "# Results",
        markdown.text(" ".join(finding(results))),
        f"{LEGEND} {NOISE_MARK} marks a difference within noise.",
    ]
    for title, group in grids.items():
        if any(group):
            sections += [f"## {title}", *_INTRODUCTIONS.get(title, [])]
            sections += [markdown.table(*grid.as_text()) for grid in group if grid]
    sections += (
        ["## Notes", "\n".join(f"- {markdown.text(note)}" for note in results["notes"])] if results["notes"] else []
    )
    return "\n\n".join(sections) + "\n"


def _latex(grid: Grid) -> str:
    def text(value: str) -> str:
        return " ".join(value.split()).translate(str.maketrans(_LATEX))

    def entry(cell: Cell) -> str:
        return rf"\shortstack{{{text(cell.value)}\\{{\tiny {text(cell.interval)}}}}}" if cell.interval else cell.value

    lines = [
        r"% Needs \usepackage{booktabs}. Percentages with 95% intervals; a dagger marks weather that was trained on.",
        rf"\begin{{tabular}}{{l{'c' * len(grid.columns)}}}",
        r"\toprule",
        " & ".join(map(text, [grid.corner, *grid.columns])) + r" \\",
        r"\midrule",
        *(" & ".join([text(name), *map(entry, cells)]) + r" \\" for name, cells in grid.all_rows()),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
